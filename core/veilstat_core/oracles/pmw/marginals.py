"""The warm start's queries: several marginals in one scan, and how far each is from a public guess.

Sensitivity: a row spreads at most one whole, in exact and perhaps signed fractions, over the cells of a marginal. So a
person with m rows moves it by at most m, in l1 and so in l2. By the triangle inequality, its l1 distance from a fixed
guess also moves by at most m. Every marginal and every distance is paid for in full, so choosing among them afterwards
needs no mechanism of its own.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from veilstat_core.arrays import Array, Floats, Ints
from veilstat_core.compiled import kernel, reads, writes
from veilstat_core.data.rows import Rows
from veilstat_core.oracles.protocol import Oracle
from veilstat_core.queries.base import Part, Query, RowFunction

MAX_ORDER = 3
MAX_PLACES = 2**16
PIECES = 2**8
"""A row is shared between two knots in this many pieces."""


@kernel(*[reads("uint16"), reads("int64")] * MAX_ORDER, writes("uint16"))
def _place(a: Array, by_a: Ints, b: Array, by_b: Ints, c: Array, by_c: Ints, places: Array) -> None:
    for i in range(len(places)):
        places[i] = by_a[a[i]] + by_b[b[i]] + by_c[c[i]]


@kernel(reads("uint16"), reads("float64"), writes("float64"))
def _tally(places: Array, weights: Floats, table: Floats) -> None:
    for i in range(len(places)):
        table[places[i]] += weights[i]


@dataclass(frozen=True, eq=False)
class Grid:
    """The bins of up to three columns, crossed. It has at most `MAX_PLACES` places."""

    bins: Mapping[int, Ints]
    """For each of its axes, by number: the bin of each of that axis's cells."""

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(int(bins.max()) + 1 for bins in self.bins.values())

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def places(self, cells: Mapping[int, Array] | Array) -> Array:
        """Each row's place in the flat grid, from its cell on each axis."""
        arguments: list[Array] = []
        for order, (axis, bins) in enumerate(self.bins.items()):
            arguments += [cells[axis], bins * math.prod(self.shape[order + 1 :])]
        places = np.empty_like(arguments[0])
        arguments += [arguments[0], arguments[1] * 0] * (MAX_ORDER - len(self.bins)) + [places]
        _place(*arguments)
        return places

    def tally(self, places: Array, weights: Floats) -> Floats:
        table = np.zeros(self.size)
        _tally(places, weights, table)
        return table


@dataclass(frozen=True, eq=False)
class Marginal:
    """A grid's counts, where along an ordered axis each bin's rows are shared between the two nearest knots.

    Unlike coarse bins, knots keep a column's trend: the means and covariances of the columns can be read from them.
    """

    grid: Grid
    knots: Mapping[int, Ints] = field(default_factory=dict)
    """For some of the axes, a matrix of pieces, shaped (knots, bins). A bin has `PIECES` at most, in magnitude."""
    weight: float = 1.0

    def __post_init__(self) -> None:
        if not all(np.abs(pieces, dtype=float).sum(axis=0).max() <= PIECES for pieces in self.knots.values()):
            raise ValueError("knots may not count a row more than once")

    @cached_property
    def shape(self) -> tuple[int, ...]:
        sizes = zip(self.grid.bins, self.grid.shape, strict=True)
        return tuple(len(self.knots[axis]) if axis in self.knots else size for axis, size in sizes)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def whole(self) -> int:
        """The pieces that make one row."""
        return math.prod(PIECES for _ in self.knots)

    @cached_property
    def unsigned(self) -> "Marginal":
        """The marginal that counts the rows behind each of this one's cells."""
        return Marginal(self.grid, {axis: abs(pieces) for axis, pieces in self.knots.items()})

    def reduce(self, table: Floats) -> Floats:
        """From a flat table on the grid to the marginal's flat cells. On counts of one partition it is exact."""
        return self._along(table, self.grid.shape, self._shares)

    def expand(self, values: Floats) -> Floats:
        """From the marginal's cells to the grid, by interpolation. The transpose of `reduce`."""
        return self._along(values, self.shape, [None if shares is None else shares.T for shares in self._shares])

    @cached_property
    def _shares(self) -> list[Floats | None]:
        return [self.knots[axis] / PIECES if axis in self.knots else None for axis in self.grid.bins]

    @staticmethod
    def _along(flat: Floats, shape: Sequence[int], matrices: Sequence[Floats | None]) -> Floats:
        # Each step works on the first axis and moves it to the end.
        for size, matrix in zip(shape, matrices, strict=True):
            turned = flat.reshape(size, -1).T
            flat = (turned if matrix is None else turned @ matrix.T).ravel()
        return flat


def tabulate(marginals: Sequence[Marginal], cells: Mapping[int, Array] | Array, weights: Floats) -> list[Floats]:
    """Each marginal of weighted rows, with one pass over them for each grid."""
    by_grid = defaultdict(list)
    for marginal in marginals:
        by_grid[marginal.grid].append(marginal)
    found: dict[Marginal, Floats] = {}
    for grid, sharing in by_grid.items():
        table = grid.tally(grid.places(cells), weights)
        found |= {marginal: marginal.reduce(table) for marginal in sharing}
    return [found[marginal] for marginal in marginals]


@dataclass(frozen=True, eq=False)
class Marginals(Query):
    """The marginals' cells, end to end. It serves the central oracle alone, and takes no weights or condition."""

    cells: Sequence[RowFunction]
    """For each axis, a row's cell."""
    marginals: Sequence[Marginal]

    @property
    def size(self) -> int:
        return sum(part.size for part in self.parts(1))

    @property
    def ball(self) -> tuple[float, float]:
        return 1, len(self.marginals)

    def parts(self, max_rows: int) -> Sequence[Part]:
        return [Part(m.size, 1 / m.whole, max_rows * m.whole, max_rows * m.whole, m.weight) for m in self.marginals]

    def dense(self, rows: Rows) -> Floats:
        return np.array([self.finish(self.sums(row)) * self.units() for row in Rows(rows.columns).split(1)])

    def sums(self, rows: Rows, weights: Floats | None = None) -> Ints:
        if weights is not None or self.where is not None:
            raise ValueError("marginals count every row once")
        lengths = {axis: len(bins) for marginal in self.marginals for axis, bins in marginal.grid.bins.items()}
        cells = {axis: np.minimum(self.cells[axis](rows).astype(np.uint16), n - 1) for axis, n in lengths.items()}
        tables = zip(self.marginals, tabulate(self.marginals, cells, np.ones(len(rows))), strict=True)
        return np.concatenate([table * marginal.whole for marginal, table in tables]).astype(np.int64)


@dataclass(frozen=True, eq=False)
class Misfits(Marginals):
    """For each marginal, the l1 distance in whole rows between its cells and its guess."""

    guesses: Sequence[Floats]

    def parts(self, max_rows: int) -> Sequence[Part]:
        count = len(self.marginals)
        return [Part(count, 1.0, max_rows * count, max_rows * math.sqrt(count))]

    def finish(self, total: Ints) -> Ints:
        tables = np.split(total, np.cumsum([marginal.size for marginal in self.marginals[:-1]], dtype=int))
        distances = []
        for marginal, table, guess in zip(self.marginals, tables, self.guesses, strict=True):
            # No table has 2**32 rows, and a guess of no more keeps the sum within 64 bits.
            finite = np.nan_to_num(guess).clip(-(2**32), 2**32)
            pieces = np.rint(finite * marginal.whole * min(1.0, 2**32 / (abs(finite).sum() + 1))).astype(np.int64)
            distances.append(abs(table - pieces).sum() // marginal.whole)
        return np.array(distances)


def measure(oracle: Oracle, query: Marginals, share: float) -> list[tuple[Floats, float]]:
    """For each part, its noisy values in rows, and their noise's deviation."""
    answer, people = oracle.ask(query, share), oracle.population.people
    ends = np.cumsum([part.size for part in query.parts(1)])
    values = np.split(answer.value * people, ends[:-1])
    return list(zip(values, answer.error.deviation[ends - 1] * people, strict=True))
