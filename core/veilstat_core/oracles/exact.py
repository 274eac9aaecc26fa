"""Oracles with no privacy, for tests and library users. The service cannot import this file.

`StatOracle` and `VstatOracle` are those of the paper's Definition 2.1. Each coordinate of a query is one of its scalar
queries, scaled from the coordinate's own range. An *adversary* names the answer that it would like to give, and the
oracle gives the legal answer nearest to that.
"""

import dataclasses
from collections.abc import Callable

import numpy as np

from veilstat_core.arrays import Array, Floats
from veilstat_core.data.rows import Rows
from veilstat_core.oracles.protocol import Allowance, Estimate, Kind, Population, Uncertainty
from veilstat_core.queries.base import BLOCK_CELLS, Query
from veilstat_core.queries.totals import Sum, TotalsQuery
from veilstat_core.queries.vectors import BallQuery, Vectors

Adversary = Callable[[Query], Floats]
_ROUNDING = 1e-9


class OutOfRange(ValueError):
    """A query took a value outside the range that it declared."""


class ExactOracle:
    """The true expectation under a distribution on finitely many rows: uniform, or in proportion to `weights`.

    Like every oracle it clips a query to its declared range. A `strict` one raises `OutOfRange` instead.
    """

    kind: Kind = "exact"

    def __init__(self, rows: Rows, weights: Array | None = None, *, strict: bool = False) -> None:
        self._rows, self._allowance, self._strict = rows, Allowance(), strict
        self._weights = np.full(len(rows), 1 / len(rows)) if weights is None else weights / weights.sum()
        self.population = Population(len(rows))
        self.queries = 0
        """Scalar queries answered so far."""

    def forecast(self, query: Query, share: float) -> Uncertainty:
        return Uncertainty(np.zeros(query.size), np.zeros(query.size))

    def ask(self, query: Query, share: float) -> Estimate:
        self._allowance.take(share)
        self.queries += query.size
        return self._answer(query, self.expectation(query))

    def expectation(self, query: Query) -> Floats:
        """The truth, which no algorithm sees. It is not counted as a query."""
        mean, start = np.zeros(query.size), 0
        for block in self._rows.split(max(1, BLOCK_CELLS // query.size)):
            values = _checked(query, block) if self._strict else query.dense(block)
            mean += self._weights[start : start + len(block)] @ values
            start += len(block)
        return mean

    def _answer(self, query: Query, truth: Floats) -> Estimate:
        return Estimate(truth, self.forecast(query, 1))


class _Adversarial(ExactOracle):
    def __init__(self, rows: Rows, weights: Array | None, adversary: Adversary | None, strict: bool) -> None:
        super().__init__(rows, weights, strict=strict)
        self._adversary = adversary

    def forecast(self, query: Query, share: float) -> Uncertainty:
        low, high = _ranges(query)
        return Uncertainty(np.zeros(query.size), self._leeway(query, (low + high) / 2))

    def _answer(self, query: Query, truth: Floats) -> Estimate:
        leeway = self._leeway(query, truth)
        wish = truth if self._adversary is None else self._adversary(query)
        return Estimate(np.clip(wish, truth - leeway, truth + leeway), Uncertainty(np.zeros(query.size), leeway))

    def _leeway(self, query: Query, truth: Floats) -> Floats:
        raise NotImplementedError


class StatOracle(_Adversarial):
    """STAT(tolerance): a coordinate with values in [-r, r] is answered to within `tolerance` * r."""

    def __init__(
        self,
        rows: Rows,
        tolerance: float,
        adversary: Adversary | None = None,
        *,
        weights: Array | None = None,
        strict: bool = True,
    ) -> None:
        super().__init__(rows, weights, adversary, strict)
        self.tolerance = tolerance

    def _leeway(self, query: Query, truth: Floats) -> Floats:
        return self.tolerance * query.reach


class VstatOracle(_Adversarial):
    """VSTAT(n): a coordinate with values in [0, 1] and mean p is answered to within max(1/n, sqrt(p(1 - p)/n))."""

    def __init__(
        self,
        rows: Rows,
        samples: float,
        adversary: Adversary | None = None,
        *,
        weights: Array | None = None,
        strict: bool = True,
    ) -> None:
        super().__init__(rows, weights, adversary, strict)
        self.vstat_samples = samples

    def _leeway(self, query: Query, truth: Floats) -> Floats:
        low, high = _ranges(query)
        variance = np.maximum((truth - low) * (high - truth), 0)
        return np.maximum((high - low) / self.vstat_samples, np.sqrt(variance / self.vstat_samples))


def upward(query: Query) -> Floats:
    """Every answer is as high as it may be."""
    return np.full(query.size, np.inf)


def towards_zero(query: Query) -> Floats:
    """Every answer is as near to zero as it may be."""
    return np.zeros(query.size)


def random_signs(seed: int | None = None) -> Adversary:
    """Every answer is as wrong as it may be, in a random direction."""
    rng = np.random.default_rng(seed)
    return lambda query: np.where(rng.random(query.size) < 0.5, -np.inf, np.inf)


def bent(query: Query) -> Floats:
    """Errors signed by a bent function, whose Hadamard transform is flat: the worst case for a Hadamard decoder."""
    index = np.arange(query.size)
    return np.where(np.bitwise_count(index & (index >> 1) & 0x55555555) % 2, -np.inf, np.inf)


def hiding(rows: Rows, weights: Array | None = None) -> Adversary:
    """Answers as near as they may be to those of another distribution, such as one whose optimum lies elsewhere."""
    return ExactOracle(rows, weights).expectation


def adversaries(seed: int | None = None) -> dict[str, Adversary]:
    """The four that need to know nothing of the problem."""
    return {"upward": upward, "random": random_signs(seed), "towards_zero": towards_zero, "bent": bent}


def _ranges(query: Query) -> tuple[Floats, Floats]:
    if isinstance(query, TotalsQuery):
        low, high = np.repeat([measure.span for measure in query.measures], query.groups, axis=0).T
        return low, high
    return -query.reach, query.reach


def _checked(query: Query, rows: Rows) -> Floats:
    """`query.dense(rows)`, provided that nothing had to be clipped."""
    kept = np.broadcast_to(True if query.where is None else query.where(rows), len(rows))
    if isinstance(query, BallQuery):
        raw = query.vectors.function(rows).reshape(len(rows), query.size)
        values = dataclasses.replace(query, vectors=Vectors(lambda _: raw, query.size)).dense(rows)
        if np.any(abs(raw - values)[kept] > _ROUNDING * query.bound):
            raise OutOfRange(f"a vector is longer than {query.bound:g} in l_{query.norm:g}")
        return values
    for measure in query.measures if isinstance(query, TotalsQuery) else ():
        if isinstance(measure, Sum):
            raw, room = measure.function(rows), _ROUNDING * (measure.high - measure.low)
            counted = kept if measure.where is None else kept & measure.where(rows)
            if np.any(counted & ((raw < measure.low - room) | (raw > measure.high + room))):
                raise OutOfRange(f"a value lies outside [{measure.low:g}, {measure.high:g}]")
    return query.dense(rows)
