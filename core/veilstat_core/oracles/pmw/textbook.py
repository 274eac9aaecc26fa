"""Section 6.4: STAT(tolerance) from Hardt and Rothblum's private multiplicative weights, as the theory has it.

The hypothesis starts uniform over a finite universe W that holds every row. While all noise stays within a quarter of
the tolerance t, a pass is within t, and a miss is at least t / 2 off in a known direction. A step of t / 2 then cuts
the relative entropy from the table, at first at most ln |W|, by t**2 / 8. So there are at most 8 ln |W| / t**2 misses.
The people needed grow with only the logarithm of the number of queries, which gives Corollary 6.14.
"""

import math
from dataclasses import dataclass

import numpy as np

from veilstat_core.data.rows import Rows
from veilstat_core.data.table import Table
from veilstat_core.oracles.pmw.hypothesis import Hypothesis
from veilstat_core.oracles.pmw.oracle import MemoryState, PmwOracle
from veilstat_core.oracles.pmw.terms import Terms
from veilstat_core.oracles.pmw.update import point_values
from veilstat_core.oracles.protocol import Estimate, Population
from veilstat_core.privacy.costs import Cost
from veilstat_core.queries.base import Query


def update_limit(universe: int, tolerance: float) -> int:
    return math.floor(8 * math.log(universe) / tolerance**2) + 1


def people_needed(universe: int, tolerance: float, cost: Cost, queries: int, risk: float) -> int:
    """With this many people, all of `queries` adaptive answers are within tolerance, but for a chance of `risk`."""
    scale = Terms(cost, update_limit(universe, tolerance), 0, 0).sparse_vector.scale
    return math.ceil(8 * (scale * math.log(3 * (queries + 1) / risk) + 1) / tolerance)


@dataclass
class TextbookSession:
    """A session for a table of `people` rows, one for each person. `updates` replaces the theorem's limit."""

    table: Table
    people: int
    universe: Rows
    tolerance: float
    """For a query whose values lie in [-1, 1]."""
    cost: Cost
    updates: int | None = None

    def __post_init__(self) -> None:
        threshold = 0.75 * self.tolerance * self.people
        terms = Terms(self.cost, self.updates or update_limit(len(self.universe), self.tolerance), threshold, threshold)
        self.state = MemoryState(terms, Hypothesis(self.universe, np.ones(len(self.universe)), self.people))

    def oracle(self) -> PmwOracle:
        """An oracle for one more algorithm."""
        return PmwOracle(self.table, Population(self.people), self.state, self._step)

    def _step(self, hypothesis: Hypothesis, query: Query, measured: Estimate, population: Population) -> Hypothesis:
        gap = (measured.value - hypothesis.mean(query, population)) / np.maximum(query.reach, 1e-100)
        values, worst = point_values(query, hypothesis.points, np.argmax(abs(gap), keepdims=True))
        return hypothesis.tilted(values @ (np.sign(gap[worst]) * self.tolerance / 2))
