"""Oracles with no privacy, for tests and library users. The service cannot import this file."""

import numpy as np

from veilstat_core.arrays import Array, Floats
from veilstat_core.data.rows import Rows
from veilstat_core.oracles.protocol import Allowance, Estimate, Kind, Population, Uncertainty
from veilstat_core.queries.base import BLOCK_CELLS, Query


class ExactOracle:
    """The true expectation under a distribution on finitely many rows: uniform, or in proportion to `weights`."""

    kind: Kind = "exact"

    def __init__(self, rows: Rows, weights: Array | None = None) -> None:
        self._rows, self._allowance = rows, Allowance()
        self._weights = np.full(len(rows), 1 / len(rows)) if weights is None else weights / weights.sum()
        self.population = Population(len(rows))
        self.queries = 0
        """Scalar queries answered so far."""

    def forecast(self, query: Query, share: float) -> Uncertainty:
        return Uncertainty(np.zeros(query.size), np.zeros(query.size))

    def ask(self, query: Query, share: float) -> Estimate:
        return Estimate(self._expectation(query, share), self.forecast(query, share))

    def _expectation(self, query: Query, share: float) -> Floats:
        self._allowance.take(share)
        self.queries += query.size
        mean, start = np.zeros(query.size), 0
        for block in self._rows.split(max(1, BLOCK_CELLS // query.size)):
            mean += self._weights[start : start + len(block)] @ query.dense(block)
            start += len(block)
        return mean
