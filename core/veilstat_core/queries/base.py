"""What every kind of query provides.

A query wraps a *row function*, which maps a batch of rows to one value or vector for each row. The query clips whatever
comes out, so a row function may return anything, NaN and infinity included. Its one duty is to be row-wise: a row's
result depends on that row alone, to the last bit. BLAS rounds a row by its position in the batch, so row functions
multiply by a matrix with `veilstat_core.queries.rowwise.product`, never with `@`.
"""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from veilstat_core.arrays import Array, Floats, Ints, Mask
from veilstat_core.data.rows import Rows
from veilstat_core.errors import Invalid

RowFunction = Callable[[Rows], Array]
Predicate = Callable[[Rows], Mask]

GRID = 2**30
"""A row's clipped contribution is rounded to an integer of at most this size. Integers add exactly, in any order."""
BLOCK_CELLS = 2**17
"""Vectors are evaluated about this many numbers at a time, so that memory does not grow with rows times queries."""


@dataclass(frozen=True)
class Part:
    """A run of a query's coordinates that gets one noise scale."""

    size: int
    unit: float
    """What the integer 1 stands for."""
    l1: float
    l2: float
    """The most that adding or removing a person can move the integer sums, in each norm."""
    weight: float = 1.0
    """This part's claim on the query's share of the budget, relative to the other parts'."""
    rounding: float = 0.0
    """The most that the grid can shift a coordinate of one person's contribution, in the query's own units."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Query(ABC):
    """A bounded vector function of a row. Rows that fail `where` contribute zeros."""

    where: Predicate | None = None
    direct: bool = False
    """Whether it only compares and adds stored cells. This changes how fast it is scanned, and never a sum."""

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of coordinates."""

    @property
    @abstractmethod
    def ball(self) -> tuple[float, float]:
        """(q, r) such that each row's clipped vector has l_q norm at most r."""

    @property
    def reach(self) -> Floats:
        """The largest magnitude of each coordinate, for one row."""
        return np.full(self.size, float(self.ball[1]))

    @abstractmethod
    def parts(self, max_rows: int) -> Sequence[Part]:
        """The coordinates, in order, with their sensitivity to a person who has up to `max_rows` rows."""

    @abstractmethod
    def dense(self, rows: Rows) -> Floats:
        """The clipped vector of each row, shaped (rows, size). Split long batches first."""

    @abstractmethod
    def sums(self, rows: Rows, weights: Floats | None = None) -> Ints:
        """The exact sum of the clipped, rounded vectors, each first scaled by its weight in [0, 1].

        The results for several partitions add up, and `finish` then turns their total into the parts' units.
        """

    def finish(self, total: Ints) -> Ints:
        """The total of `sums`, as the integers that `parts` describes."""
        return total

    def units(self) -> Floats:
        """What the integer 1 from `finish` stands for, in each coordinate."""
        parts = self.parts(1)
        return np.repeat([part.unit for part in parts], [part.size for part in parts])

    def restricted(self, where: Predicate | None) -> Self:
        """The same query, on the rows that also satisfy `where`."""
        return self if where is None else dataclasses.replace(self, where=both(self.where, where))


def both(first: Predicate | None, second: Predicate | None) -> Predicate | None:
    """The conjunction of two predicates, where None holds everywhere."""
    if first is None or second is None:
        return first or second
    return lambda rows: first(rows) & second(rows)


def check_bound(bound: float) -> None:
    """Refuse a bound whose sums, squares or noise could overflow."""
    if not 0 <= bound <= 1e100:
        raise Invalid("The values have no finite bound, or one above 1e100. Limit them, as LEAST and GREATEST do.")
