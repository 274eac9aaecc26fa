"""Dense vectors, clipped to a ball.

Sensitivity: a row's vector is divided by the bound and clipped to the unit l_q ball, where its computed norm is off by
less than one part in 2**30 (at most 2**20 coordinates, each rounding by 2**-53). It is then scaled by `GRID` and
rounded towards zero, which shrinks every norm. So a person with m rows moves the sums by at most
m * GRID * (1 + 2**-20) in l_q, and Hölder's inequality gives the l1 and l2 figures.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from veilstat_core.arrays import Array, Floats, Ints
from veilstat_core.compiled import kernel, reads, writes
from veilstat_core.data.rows import Rows
from veilstat_core.data.schema import Column
from veilstat_core.errors import Invalid
from veilstat_core.queries.base import BLOCK_CELLS, GRID, Part, Query, RowFunction, check_bound

MAX_SIZE = 2**20


@dataclass(frozen=True, eq=False)
class Vectors:
    """A vector for each row, not yet bounded. Algorithms transform it and ask about it, without seeing a row."""

    function: RowFunction
    size: int

    @classmethod
    def of_matrix(cls, name: str, size: int) -> "Vectors":
        """The rows of a matrix that is stored as one column."""
        return cls(lambda rows: rows[name], size)

    @classmethod
    def of_columns(cls, columns: Mapping[str, Column]) -> "Vectors":
        """Declared columns side by side, with NaN for NULL."""
        return cls(lambda rows: np.stack([rows.numbers(*item) for item in columns.items()], axis=1), len(columns))

    def map(self, transform: Callable[[Floats], Array], size: int | None = None) -> "Vectors":
        """The image under a row-wise map from (rows, self.size) to (rows, size)."""
        return Vectors(lambda rows: transform(self.function(rows)), self.size if size is None else size)

    def within(self, bound: float, norm: float) -> "BallQuery":
        """The query that clips these vectors to l_norm radius `bound`."""
        return BallQuery(self, bound, norm)


@kernel(reads("float64", 2), "float64", "float64", writes("float64", 2))
def _clip(values: Floats, inverse_bound: float, norm: float, out: Floats) -> None:
    limit = 1.0 if norm == math.inf else 1e100
    for i in range(len(values)):
        row = out[i]
        for j in range(len(row)):
            value = values[i, j] * inverse_bound
            row[j] = min(max(value, -limit), limit) if value == value else 0.0
        if norm == math.inf:
            continue
        length = 0.0
        if norm == 2:
            for j in range(len(row)):
                length += row[j] * row[j]
            length = math.sqrt(length)
        elif norm == 1:
            for j in range(len(row)):
                length += abs(row[j])
        else:
            peak = 1e-300
            for j in range(len(row)):
                peak = max(peak, abs(row[j]))
            for j in range(len(row)):
                length += (abs(row[j]) / peak) ** norm
            length = peak * length ** (1 / norm)
        shrink = 1 / max(length, 1.0)
        for j in range(len(row)):
            row[j] *= shrink


@kernel(reads("float64", 2), reads("float64"), writes("int64"))
def _accumulate(clipped: Floats, weights: Floats, sums: Ints) -> None:
    for i in range(len(clipped)):
        scale = weights[i] * GRID
        for j in range(len(sums)):
            sums[j] += int(clipped[i, j] * scale)


def clip_to_unit_ball(values: Array, bound: float, norm: float) -> Floats:
    """Each row over `bound`, with NaN as 0, brought into the unit ball: by coordinate in l_inf, else by scaling."""
    out = np.empty(values.shape)
    _clip(np.ascontiguousarray(values, np.float64), 1 / max(bound, 1e-100), norm, out)
    return out


@dataclass(frozen=True, eq=False)
class BallQuery(Query):
    """`vectors`, clipped to radius `bound` in l_norm. In l_inf it is a batch of the paper's scalar queries."""

    vectors: Vectors
    bound: float
    norm: float

    def __post_init__(self) -> None:
        check_bound(self.bound)
        if not (self.norm >= 1 and 1 <= self.size <= MAX_SIZE):
            raise Invalid(f"A vector query needs a norm of at least 1, and from 1 to {MAX_SIZE} coordinates.")

    @property
    def size(self) -> int:
        return self.vectors.size

    @property
    def ball(self) -> tuple[float, float]:
        return self.norm, self.bound

    def parts(self, max_rows: int) -> Sequence[Part]:
        moved, unit = max_rows * GRID * (1 + 2**-20), self.bound / GRID
        l1, l2 = (moved * self.size ** max(0.0, 1 / p - 1 / self.norm) for p in (1, 2))
        return [Part(self.size, unit, l1, l2, rounding=unit * max_rows)]

    def dense(self, rows: Rows) -> Floats:
        return self._clipped(rows) * (self._kept(rows) * self.bound)[:, None]

    def sums(self, rows: Rows, weights: Floats | None = None) -> Ints:
        sums, start = np.zeros(self.size, np.int64), 0
        kept = self._kept(rows) if weights is None else self._kept(rows) * weights
        for block in rows.split(max(1, BLOCK_CELLS // self.size)):
            _accumulate(self._clipped(block), kept[start : start + len(block)], sums)
            start += len(block)
        return sums

    def _clipped(self, rows: Rows) -> Floats:
        return clip_to_unit_ball(self.vectors.function(rows).reshape(len(rows), self.size), self.bound, self.norm)

    def _kept(self, rows: Rows) -> Floats:
        if self.where is None:
            return np.ones(len(rows))
        return np.broadcast_to(self.where(rows), len(rows)).astype(bool, copy=False).astype(np.float64)
