"""The two methods that ask for the vector as it is."""

import math

from veilstat_core.means.bounds import norm_bound
from veilstat_core.means.estimator import Estimator, Mean
from veilstat_core.means.plan import Plan
from veilstat_core.norms import stretch
from veilstat_core.oracles.protocol import Oracle
from veilstat_core.queries.vectors import Vectors


class Coordinates(Estimator):
    """One scalar query for each coordinate (Theorem 3.4). Optimal in l_inf, and a factor d**(1/q) worse in l_q."""

    name = "coordinate"

    def unit_mean(self, oracle: Oracle, unit: Vectors, share: float) -> Mean:
        answer = oracle.ask(unit.within(1, self._declared_norm), share)
        return Mean(answer.value, norm_bound(answer.error, self.norm, self.confidence))

    def plan(self, error: float) -> Plan:
        return Plan(self.size, error / stretch(self.size, math.inf, self.norm))

    @property
    def _declared_norm(self) -> float:
        return math.inf


class Ball(Coordinates):
    """One query that declares the vectors' own ball.

    To STAT it is the same as `Coordinates`. A private oracle fits its noise to the ball, which no encoding improves.
    """

    name = "ball"

    @property
    def _declared_norm(self) -> float:
        return self.norm
