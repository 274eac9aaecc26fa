"""How one column is cut: into fine cells that hold its shape, and into a few bins for marginals of several columns."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from veilstat_core.arrays import Array, Floats, Ints
from veilstat_core.data.expressions.positions import positions
from veilstat_core.data.rows import Rows
from veilstat_core.data.schema import Column
from veilstat_core.oracles.pmw.marginals import PIECES

SMALL_RANGE = 128
"""A column with no more values than this gets a cell for each."""
MAX_BINS = 256
MAX_SPLIT = 48


def powers_of_ten(column: Column) -> list[int]:
    """The powers of ten that a column's values might all be multiples of, finest first."""
    if column.type == "category" or (column.type != "float" and column.high - column.low < SMALL_RANGE):
        return [0]
    size = math.ceil(math.log10(max(abs(column.low), abs(column.high), 1e-30)))
    finest = size - 12 if column.type == "float" else 0
    span = math.floor(math.log10(max(column.high - column.low, 1e-300)))
    return list(range(finest, max(finest, span) + 1))


def roundness(name: str, column: Column, rows: Rows) -> Ints:
    """For each row, the place in `powers_of_ten` of the largest that divides its value.

    NULL, zero and the bounds say nothing of the other values, and get a last place of their own.
    """
    values = rows.numbers(name, column)
    places, dividing = np.zeros(len(rows), np.int64), np.ones(len(rows), bool)
    for power in powers_of_ten(column)[1:]:
        dividing &= _scaled(np.rint(_scaled(values, -power)), power) == values
        places += dividing
    telling = (values > column.low) & (values < column.high) & (values != 0)
    return np.where(telling, places, len(powers_of_ten(column)))


@dataclass(frozen=True, eq=False)
class Axis:
    """A column's values as whole multiples of 10**power, in cells. A nullable column has a last cell for NULL."""

    name: str
    column: Column
    power: int
    edges: Ints
    """Cell i holds the multiples from edges[i] up to, but not including, edges[i + 1]."""
    counts: Floats
    """The estimated rows in each cell. Positive."""

    @classmethod
    def first(cls, name: str, column: Column, power: int) -> "Axis":
        """Cuts that suit a column of which nothing is known: even ones, and ones that close in on zero."""
        low, high = (round(float(_scaled(np.array(end), -power))) for end in (column.low, column.high))
        if column.type == "category" or high - low < SMALL_RANGE:
            edges = np.arange(low, high + 2)
        else:
            zero, steps = min(max(0, low), high), (high - low) // 4 ** np.arange(3, 9)
            even = np.linspace(low, high, 17).round().astype(np.int64)
            cuts = np.r_[even, zero + steps, zero - steps, low + 1, zero, zero + 1, high + 1]
            edges = np.unique(cuts.clip(low, high + 1))
        return cls(name, column, power, edges, np.ones(len(edges) - 1 + column.nullable))

    @property
    def ordered(self) -> bool:
        return self.column.type not in ("category", "bool")

    @property
    def widths(self) -> Ints:
        """How many values each cell holds."""
        return np.diff(self.edges, append=[self.edges[-1] + 1] * self.column.nullable).astype(np.int64)

    def cell(self, rows: Rows) -> Array:
        stored = rows[self.name]
        if stored.itemsize <= 2:
            return np.take(self._cell_by_value, stored.view(f"u{stored.itemsize}"))
        return self._search(rows.numbers(self.name, self.column))

    def split(self, rows_in_a_cell: float) -> tuple["Axis", Ints]:
        """The axis with its heavy cells cut into pieces of about that many rows, and each new cell's old one."""
        pieces = np.minimum(np.ceil(self.counts / rows_in_a_cell).clip(1, MAX_SPLIT), self.widths).astype(np.int64)
        parents = np.repeat(np.arange(len(pieces)), pieces)
        rank = np.arange(len(parents)) - (np.cumsum(pieces) - pieces)[parents]
        starts = self.edges[parents] + self.widths[parents] * rank // pieces[parents]
        edges = starts if self.column.nullable else np.append(starts, self.edges[-1])
        return dataclasses.replace(self, edges=edges, counts=(self.counts / pieces)[parents]), parents

    def bins(self, resolution: int) -> Ints:
        """Each cell's bin. A bin at one power of two is a union of bins at the next.

        An ordered axis has about `resolution` bins. Of categories, four times as many keep their own, the commonest.
        """
        if self.ordered:
            labels = np.floor(self.positions * resolution)
        else:
            ranks = np.argsort(np.argsort(-self.counts))
            labels = np.minimum(ranks, min(4 * resolution, MAX_BINS - 1))
        return np.unique(labels, return_inverse=True)[1]

    @cached_property
    def positions(self) -> Floats:
        """Where each ordered cell lies in [0, 1), on a scale between rank and value. NULL lies far off."""
        return np.append(np.cumsum(self._lengths) - self._lengths / 2, [9.0] * self.column.nullable)

    @cached_property
    def _lengths(self) -> Floats:
        known = slice(len(self.edges) - 1)
        counts, spread = self.counts[known], np.sqrt(self.counts * self.widths)[known]
        lengths: Floats = (counts / counts.sum() + spread / spread.sum()) / 2
        return lengths

    def knots(self, bins: Ints, resolution: int) -> Ints:
        """How to share each of these bins between about `resolution` knots, in proportion to its mean value."""
        # The outer knots stand a little inside the ends, where there are rows enough to measure.
        marks = np.linspace(0.3 / resolution, 1 - 0.3 / resolution, resolution)
        ends = np.cumsum(np.bincount(bins[: len(self._lengths)], self._lengths))
        chosen, repeats = np.unique(np.searchsorted(ends[:-1], marks), return_counts=True)
        # A spike, such as zero in a column of gains, need not resemble its neighbours, so they get knots of their own.
        spikes = chosen[repeats > 1]
        return self._between(bins, np.concatenate([chosen, spikes - 1, spikes + 1]))

    def knots_at(self, bins: Ints, quantiles: Sequence[float]) -> Ints:
        """The same, with knots at these quantiles of the rows."""
        known = len(self.edges) - 1
        ends = np.cumsum(np.bincount(bins[:known], self.counts[:known]))
        return self._between(bins, np.searchsorted(ends[:-1] / ends[-1], quantiles))

    def _between(self, bins: Ints, chosen: Ints) -> Ints:
        known = len(self.edges) - 1
        counts, middles = self.counts[:known], self.edges[:-1] + self.edges[1:] - 2 * self.edges[0]
        centres = np.bincount(bins[:known], counts * middles) / np.bincount(bins[:known], counts)
        each = np.arange(len(centres))
        chosen = np.intersect1d(chosen, each)
        along = np.interp(centres, centres[chosen], np.arange(len(chosen)))
        lower, past = np.divmod(np.rint(along * PIECES).astype(np.int64), PIECES)
        pieces = np.zeros((len(chosen) + 1, len(centres) + self.column.nullable), np.int64)
        pieces[lower, each], pieces[lower + 1, each] = PIECES - past, past
        pieces[-1, len(centres) :] = PIECES
        return pieces[: len(chosen) + self.column.nullable]

    def draw(self, bins: Ints, wanted: Ints, rng: np.random.Generator) -> Array:
        """A stored value in each wanted bin, drawn by the counts of that bin's cells."""
        order = np.argsort(bins, kind="stable")
        # Bin b's cells divide the stretch from b to b + 1 among them.
        ends = np.cumsum((self.counts / np.bincount(bins, self.counts)[bins])[order])
        cells = order[positions(ends, wanted + rng.uniform(1e-9, 1 - 1e-9, len(wanted)))]
        multiples = self.edges[cells] + rng.integers(self.widths[cells])
        values = _scaled(multiples, self.power).clip(self.column.low, self.column.high)
        return np.where(cells == len(self.edges) - 1, self.column.null, values).astype(self.column.dtype)

    def _search(self, values: Floats) -> Array:
        cells = positions(np.nextafter(_scaled(self.edges[1:-1] - 0.5, self.power), -np.inf), values)
        return np.where(np.isnan(values), len(self.counts) - 1, cells).astype(np.uint16)

    @cached_property
    def _cell_by_value(self) -> Array:
        """For a narrow column, the cell of every bit pattern."""
        size = self.column.dtype.itemsize
        patterns = Rows({self.name: np.arange(256**size, dtype=f"u{size}").view(self.column.dtype)})
        return self._search(patterns.numbers(self.name, self.column))


def _scaled(values: Array, power: int) -> Floats:
    """values * 10**power. Dividing by a whole number gives the float nearest to a decimal, as reading it would."""
    scaled: Floats = values * 10.0**power if power >= 0 else values / 10.0**-power
    return scaled
