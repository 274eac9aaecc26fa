"""Running a method without asking anything, to learn its error bound for free."""

import numpy as np

from veilstat_core.oracles.protocol import Estimate, Oracle, Uncertainty
from veilstat_core.queries.base import Query
from veilstat_core.queries.vectors import Vectors


class Rehearsal:
    """Answers zeros, with the error that `base` forecasts."""

    def __init__(self, base: Oracle) -> None:
        self._base, self.kind, self.population = base, base.kind, base.population

    def forecast(self, query: Query, share: float) -> Uncertainty:
        return self._base.forecast(query, share)

    def ask(self, query: Query, share: float) -> Estimate:
        return Estimate(np.zeros(query.size), self.forecast(query, share))


def placeholder(size: int) -> Vectors:
    """Vectors for forecasts, which depend on a query's shape and bound alone."""
    return Vectors(lambda rows: np.zeros((len(rows), size)), size)
