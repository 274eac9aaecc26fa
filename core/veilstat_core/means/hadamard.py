"""Means in l1, through the Hadamard matrix (Theorem 3.5)."""

import math

from veilstat_core.means.bounds import projected_bound
from veilstat_core.means.estimator import Estimator, Mean
from veilstat_core.means.plan import Plan
from veilstat_core.means.walsh import as_columns, padded_size, walsh
from veilstat_core.oracles.protocol import Oracle
from veilstat_core.queries.vectors import Vectors


class Hadamard(Estimator):
    """Asks for Sw, where S has entries of 1 and -1, so that |Sw|_inf <= |w|_1 <= sqrt(d) |Sw|_inf."""

    name = "hadamard"
    norms = "of 1"

    @staticmethod
    def serves(norm: float) -> bool:
        return norm == 1

    def unit_mean(self, oracle: Oracle, unit: Vectors, share: float) -> Mean:
        padded = padded_size(self.size)
        answer = oracle.ask(unit.map(lambda values: walsh(as_columns(values)).T, padded).within(1, math.inf), share)
        value = walsh(as_columns(answer.value[None]))[: self.size, 0] / padded
        return Mean(value, projected_bound(answer.error, self.size, self.confidence) * math.sqrt(self.size / padded))

    def plan(self, error: float) -> Plan:
        return Plan(padded_size(self.size), error / math.sqrt(self.size))
