"""Local privacy on a held table."""

from veilstat_core.data.table import Table
from veilstat_core.oracles.protocol import Estimate, Kind, Population, Uncertainty
from veilstat_core.queries.base import Query


class LocalOracle:
    kind: Kind = "local"

    def __init__(self, table: Table, population: Population, epsilon: float) -> None:
        self.population = population

    def forecast(self, query: Query, share: float) -> Uncertainty:
        raise NotImplementedError

    def ask(self, query: Query, share: float) -> Estimate:
        raise NotImplementedError
