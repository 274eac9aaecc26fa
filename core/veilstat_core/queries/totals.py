"""Counts and sums by group: histograms, marginals and SQL aggregates.

Sensitivity: a row falls in at most one group, where it adds one clamped integer to each measure. So a person with m
rows moves a measure's sums by at most m times its clamp, in l1 and in l2, however the rows are spread over the groups.
A distinct count takes at most 1 from a person in each group, and so moves at most min(m, groups) sums by 1.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from veilstat_core.arrays import Array, Floats, Ints, Mask
from veilstat_core.data.rows import Rows
from veilstat_core.errors import Invalid
from veilstat_core.queries.base import GRID, Part, Predicate, Query, RowFunction, check_bound
from veilstat_core.queries.tallies import counts, sums_and_counts

MAX_CELLS = 2**22
_ONES = np.ones(1), np.array([0, GRID, 0, GRID], np.float64)
"""The values and the grid whose weighted sum is a weighted count."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Count:
    """1 for each row that satisfies `where` or, if `distinct`, for each person who has such a row in the group."""

    where: Predicate | None = None
    distinct: bool = False
    weight: float = 1.0

    @property
    def span(self) -> tuple[float, float]:
        """The least and the most that a row can contribute."""
        return 0.0, 1.0


@dataclass(frozen=True, eq=False)
class Sum:
    """`function` clamped to [low, high], less `centre`. NaN, and a row that fails `where`, contribute 0."""

    function: RowFunction
    low: float
    high: float
    centre: float = 0.0
    where: Predicate | None = None
    weight: float = 1.0

    def __post_init__(self) -> None:
        check_bound(self.high - self.low)
        check_bound(abs(self.low - self.centre) + abs(self.high - self.centre))

    @property
    def span(self) -> tuple[float, float]:
        """The least and the most that a row can contribute."""
        return min(0.0, self.low - self.centre), max(0.0, self.high - self.centre)

    @property
    def unit(self) -> float:
        """The grid's step: a power of two, so that whole numbers are summed without rounding."""
        return math.ldexp(1.0, math.frexp(max(-self.span[0], self.span[1], 1e-100))[1]) / GRID

    @cached_property
    def grid(self) -> Floats:
        """The centre, the steps in 1, and the least and most steps that a row can contribute."""
        scale = 1 / self.unit
        return np.array([self.centre, scale, (self.low - self.centre) * scale, (self.high - self.centre) * scale])

    def clamped(self, rows: Rows) -> Floats:
        values: Floats = np.clip(_per_row(self.function(rows), rows, np.float64), self.low, self.high) - self.centre
        return np.nan_to_num(values, copy=False)


Measure = Count | Sum


@dataclass(frozen=True, eq=False)
class TotalsQuery(Query):
    """Each measure in each group, laid out as (measures, groups).

    `group` gives a row's group as an integer in [0, groups). A row with any other number is in no group.
    """

    measures: Sequence[Measure]
    group: RowFunction | None = None
    groups: int = 1

    def __post_init__(self) -> None:
        if not 1 <= self.size <= MAX_CELLS or not all(0 < measure.weight < math.inf for measure in self.measures):
            raise Invalid(f"A query has from 1 to {MAX_CELLS} cells, and positive weights.")

    @property
    def size(self) -> int:
        return len(self.measures) * self.groups

    @property
    def ball(self) -> tuple[float, float]:
        return 1, sum(map(_largest, self.measures))

    @property
    def reach(self) -> Floats:
        return np.repeat([_largest(measure) for measure in self.measures], self.groups)

    def parts(self, max_rows: int) -> Sequence[Part]:
        def part(measure: Measure) -> Part:
            if isinstance(measure, Sum):
                moved = max_rows * (math.ceil(_largest(measure) / measure.unit) + 1)
                return Part(self.groups, measure.unit, moved, moved, measure.weight, measure.unit * max_rows)
            if measure.distinct:
                touched = min(max_rows, self.groups)
                return Part(self.groups, 1.0, touched, math.sqrt(touched), measure.weight)
            return Part(self.groups, 1.0, max_rows, max_rows, measure.weight)

        return [part(measure) for measure in self.measures]

    def cells(self, rows: Rows) -> tuple[Ints, Floats]:
        """Each row's group, and its clamped contribution to each measure, shaped (rows, measures)."""
        groups, masks = self._select(rows)
        placed = np.zeros(len(rows), np.int64) if groups is None else groups.astype(np.int64)
        inside = placed < self.groups
        values = [
            (kept & inside) * (measure.clamped(rows) if isinstance(measure, Sum) else 1.0)
            for measure, kept in zip(self.measures, masks, strict=True)
        ]
        return placed * inside, np.stack(values, axis=1)

    def dense(self, rows: Rows) -> Floats:
        groups, values = self.cells(rows)
        out = np.zeros((len(rows), len(self.measures), self.groups))
        out[np.arange(len(rows)), :, groups] = values
        return out.reshape(len(rows), self.size)

    def sums(self, rows: Rows, weights: Floats | None = None) -> Ints:
        groups, masks = self._select(rows)
        weights = None if weights is None else _per_row(weights, rows, np.float64)
        sums = np.empty((len(self.measures), self.groups), np.int64)
        counted: dict[int, Ints] = {}
        """A sum counts its rows as it goes, and a count with the same mask takes that."""
        for place, (measure, kept) in enumerate(zip(self.measures, masks, strict=True)):
            if isinstance(measure, Sum) or weights is not None:
                values, grid = (measure.function(rows), measure.grid) if isinstance(measure, Sum) else _ONES
                values = _per_row(values, rows, np.float64)
                sums[place], counted[id(kept)] = sums_and_counts(groups, self.groups, kept, values, weights, grid)
        for place, (measure, kept) in enumerate(zip(self.measures, masks, strict=True)):
            if isinstance(measure, Count) and weights is None:
                sums[place] = GRID * (counted[id(kept)] if id(kept) in counted else counts(groups, self.groups, kept))
        return sums.ravel()

    def finish(self, total: Ints) -> Ints:
        """Counts return to whole numbers, where discrete noise is at its smallest."""
        steps = [GRID if isinstance(measure, Count) else 1 for measure in self.measures]
        return total // np.array(steps, np.int64).repeat(self.groups)

    def _select(self, rows: Rows) -> tuple[Array | None, list[Mask]]:
        """Each row's group, and for each measure the rows that count."""
        groups = None if self.group is None else np.asarray(self.group(rows))
        if groups is not None:
            groups = _per_row(groups, rows, np.uint8 if groups.dtype == np.uint8 else np.uint32)
        shared = np.ones(len(rows), bool) if self.where is None else _per_row(self.where(rows), rows, np.bool_)
        masks = []
        for measure in self.measures:
            kept = shared if measure.where is None else shared & _per_row(measure.where(rows), rows, np.bool_)
            if isinstance(measure, Count) and measure.distinct and rows.people is not None:
                kept = _first_of_each(rows.people.astype(np.int64) << 32 | (0 if groups is None else groups), kept)
            masks.append(kept)
        return groups, masks


def _largest(measure: Measure) -> float:
    return max(-measure.span[0], measure.span[1])


def _per_row(values: Array, rows: Rows, dtype: type[np.generic]) -> Array:
    """A row function's result as the kernels need it. A constant is repeated, and any other shape is an error."""
    shaped = values if np.shape(values) == (len(rows),) else np.broadcast_to(values, len(rows))
    return np.ascontiguousarray(shaped, dtype)


def _first_of_each(keys: Ints, kept: Mask) -> Mask:
    """`kept`, with only the first kept row left for each key."""
    first = np.zeros(len(keys), bool)
    first[np.unique(np.where(kept, keys, ~keys), return_index=True)[1]] = True
    return first & kept
