"""A session's guess at the table: made-up rows with weights. It is built from paid answers alone, and so is public."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from veilstat_core.arrays import Floats, Mask
from veilstat_core.data.rows import Rows
from veilstat_core.data.table import MemoryTable
from veilstat_core.oracles.protocol import Allowance, Estimate, Kind, Population, Uncertainty
from veilstat_core.queries.base import Query
from veilstat_core.queries.totals import Count, TotalsQuery

MAX_POINTS = 2**20
_FINE = 2**11
"""Totals are scaled up by this before `finish` rounds counts down. With `MAX_POINTS` points they still fit 64 bits."""


@dataclass(frozen=True, eq=False)
class Hypothesis:
    points: Rows
    weights: Floats
    """Relative, with the largest at 1."""
    rows: float
    """How many real rows the points stand for together."""

    def sums(self, query: Query, population: Population) -> Floats:
        """The guess at the query's sums over the real rows, in the units of its parts.

        Points have no owners, so a count of distinct people takes each row for an average fraction of a person.
        """
        total = self._table.total(query.sums, self._weights_by_partition)
        fine = _FINE if isinstance(query, TotalsQuery) else 1
        sums = query.finish(total * fine) * (self.rows / self._mass / fine)
        return np.where(counts_people(query, population), sums * min(1.0, population.people / self.rows), sums)

    def mean(self, query: Query, population: Population) -> Floats:
        """The guess at an oracle's answer."""
        return self.sums(query, population) * query.units() / population.people

    @cached_property
    def shares(self) -> Floats:
        """Each point's part of the whole."""
        return self.weights / self._mass

    def tilted(self, exponents: Floats) -> "Hypothesis":
        """The multiplicative update: each point's weight times e to its exponent."""
        weights = self.weights * np.exp(exponents - exponents.max())
        return Hypothesis(self.points, np.maximum(weights / weights.max(), 1e-30), self.rows)

    def sample(self, count: int) -> Rows:
        """`count` points, each about as often as its weight asks, in a fixed shuffled order."""
        marks = (np.arange(count) + 0.5) / count
        chosen = np.random.default_rng(0).permutation(np.searchsorted(np.cumsum(self.shares)[:-1], marks))
        return Rows({name: values[chosen] for name, values in self.points.columns.items()})

    @cached_property
    def _mass(self) -> float:
        return float(self.weights.sum())

    @cached_property
    def _table(self) -> MemoryTable:
        return MemoryTable(self.points)

    @cached_property
    def _weights_by_partition(self) -> list[Floats]:
        return np.split(self.weights, np.cumsum(self._table.headcounts)[:-1])


def counts_people(query: Query, population: Population) -> Mask:
    """Which coordinates count people who may have several rows."""
    if population.max_rows == 1 or not isinstance(query, TotalsQuery):
        return np.zeros(query.size, bool)
    return np.repeat([isinstance(measure, Count) and measure.distinct for measure in query.measures], query.groups)


class HypothesisOracle:
    """Answers from a hypothesis alone, as if it were the table. It reads no real row and costs nothing."""

    kind: Kind = "exact"

    def __init__(self, hypothesis: Hypothesis, population: Population) -> None:
        self._hypothesis, self._allowance = hypothesis, Allowance()
        self.population = population

    def forecast(self, query: Query, share: float) -> Uncertainty:
        return Uncertainty(np.zeros(query.size), np.zeros(query.size))

    def ask(self, query: Query, share: float) -> Estimate:
        self._allowance.take(share)
        return Estimate(self._hypothesis.mean(query, self.population), self.forecast(query, share))
