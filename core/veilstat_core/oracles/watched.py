"""An oracle that tells someone before each question."""

from collections.abc import Callable

from veilstat_core.oracles.protocol import Estimate, Oracle, Uncertainty
from veilstat_core.queries.base import Query


class Watched:
    """Passes each question's share to `watch`, which may raise to stop the algorithm. It learns nothing of the rows."""

    def __init__(self, base: Oracle, watch: Callable[[float], None]) -> None:
        self._base, self._watch = base, watch
        self.kind, self.population = base.kind, base.population

    def forecast(self, query: Query, share: float) -> Uncertainty:
        return self._base.forecast(query, share)

    def ask(self, query: Query, share: float) -> Estimate:
        self._watch(share)
        return self._base.ask(query, share)
