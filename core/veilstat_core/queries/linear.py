"""Gradients and curvatures of linear models, at the cost of a row's terms and not of the model's coordinates.

For a design row v, a public matrix M and a row function's factors r, a row contributes r (x) Mv to a gradient query,
and r (x) (Mv)(Mv)' to a curvature query. Their l2 norms are |r| |Mv| and |r| |Mv|^2, so clipping needs only scale r.
The scan sums r (x) v or r (x) vv' as integers, and M is applied once, to the total.

Sensitivity, for one row, with p = 1 for a gradient and 2 for a curvature:

1. M is first rounded to integers times a power of two. That rounded matrix is the M of everything below.
2. `Whitening.lengths` is at least |Mv|, since it adds a bound on its own rounding error, and at least 1/2. The factors
   are scaled until |r| lengths^p <= bound, to within one part in 2**30. So each is at most 2^p bound.
3. Each entry of r (x) v, or r (x) vv', is rounded to a grid of 2^p bound / 2**42, which moves it by less than one step.
   A row has one entry for each term, or pair of terms. So after M, rounding has moved the row's vector by at most
   sqrt(len(r)) reach^p steps, where `reach` is the sum over terms of their longest column of M.
4. The integers are summed, and multiplied by M, exactly. The product is turned into floats, scaled and rounded, which
   moves each coordinate of a total below 2**61 by less than 2**13 units, on each of two neighbouring tables.

`parts` adds up 2, 3 and 4. A person with m rows moves the sums by at most m times as much.
"""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from veilstat_core.arrays import Floats, Ints
from veilstat_core.compiled import kernel, reads, writes
from veilstat_core.data import design_kernels
from veilstat_core.data.design import Block, Design
from veilstat_core.data.remembered import Remembered
from veilstat_core.data.rows import Rows
from veilstat_core.queries import limbs, rowwise
from veilstat_core.queries.base import GRID, Part, Query, RowFunction, check_bound

_SHORTEST = 0.5
_STEPS = 2**42
_BATCH_ROWS = 2**20
"""This many entries of at most `_STEPS` add up within 64 bits."""


class Whitening:
    """A public matrix for a design's rows. Rounding is least when it makes a typical row at least 1 long."""

    def __init__(self, design: Design, matrix: Floats) -> None:
        on_block = matrix * design.spans
        peak = float(abs(on_block).max())
        check_bound(peak**2)
        self.design, self.size = design, len(matrix)
        self.step = math.ldexp(1.0, math.frexp(max(peak, 1e-50))[1] - 39)
        whole = np.rint(on_block / self.step)
        self.whole = limbs.split(whole.astype(np.int64), 2)
        """The matrix for rows as a `Block` holds them, in multiples of `step`."""
        self.matrix: Floats = whole * self.step / design.spans
        gram = (whole.T @ whole) * self.step**2
        self.reach = float(np.maximum.reduceat(np.sqrt(np.diag(gram)), design.starts).sum())
        self._form = 2 * gram - np.diag(np.diag(gram))
        # No product behind a squared length, and no partial sum of them, is larger than reach**2.
        self._rounding = self.reach**2 * (self.size + len(design.terms) ** 2 + 8) * 2**-52
        self._known_lengths: Remembered[Floats] = Remembered()

    def lengths(self, rows: Rows) -> Floats:
        return self._known_lengths.result(self._lengths, rows)

    def dense(self, rows: Rows) -> Floats:
        """Each row's image, shaped (rows, size)."""
        if self.design.numeric.all():
            return rowwise.product(self.design.dense(rows), self.matrix.T)
        return self.design.scores(rows, self.matrix).T

    def _lengths(self, rows: Rows) -> Floats:
        squares = np.full(len(rows), self._rounding)
        design_kernels.add_quadratic_forms(*self.design.block(rows), self._form, squares)
        result: Floats = np.sqrt(np.maximum(squares, _SHORTEST**2, out=squares), out=squares)
        return result


@kernel(reads("float64", 2), reads("float64"), reads("float64"), "float64", writes("float64", 2))
def _clip(factors: Floats, lengths: Floats, gains: Floats, inverse_bound: float, out: Floats) -> None:
    """The factors over the bound, with NaN as 0, scaled so that their norm times the length is at most 1, by gain."""
    scales = np.zeros(len(lengths))
    for k in range(len(factors)):
        for i in range(len(lengths)):
            value = factors[k, i] * inverse_bound
            out[k, i] = min(max(value, -1e100), 1e100) if value == value else 0.0
            scales[i] += out[k, i] * out[k, i]
    for i in range(len(lengths)):
        scales[i] = gains[i] / max(math.sqrt(scales[i]) * lengths[i], 1.0)
    for k in range(len(factors)):
        for i in range(len(lengths)):
            out[k, i] *= scales[i]


@dataclass(frozen=True, eq=False)
class _LinearQuery(Query):
    """`factors` gives r, shaped (outputs, rows). The answer has a run of coordinates for each output."""

    whitening: Whitening
    factors: RowFunction
    bound: float
    outputs: int = 1

    power: ClassVar[int]

    def __post_init__(self) -> None:
        check_bound(self.bound)
        check_bound(1 / self.bound if self.bound else math.inf)

    @property
    def ball(self) -> tuple[float, float]:
        return 2, self.bound

    def parts(self, max_rows: int) -> Sequence[Part]:
        moved = max_rows * GRID * (1 + 2**-20) + 2**14 * math.sqrt(self.size)
        rounding = max_rows * self._slop + self._unit
        return [Part(self.size, self._unit, moved * math.sqrt(self.size), moved, rounding=rounding)]

    def dense(self, rows: Rows) -> Floats:
        factors = self._clipped(rows, np.full(len(rows), self.bound))
        return (factors.T[:, :, None] * self._expand(self.whitening.dense(rows))[:, None]).reshape(len(rows), self.size)

    def sums(self, rows: Rows, weights: Floats | None = None) -> Ints:
        steps = _STEPS * _SHORTEST**self.power
        gains = np.full(len(rows), steps) if weights is None else weights * steps
        shape = (self.outputs, *[self.whitening.design.size] * self.power)
        total, start = np.zeros((4, *shape), np.int64), 0
        for batch in rows.split(_BATCH_ROWS):
            block, sums = self.whitening.design.block(batch), np.zeros(shape, np.int64)
            for factors, out in zip(self._clipped(batch, gains[start : start + len(batch)]), sums, strict=True):
                self._add(block, factors, out)
            total += limbs.split(sums, 4)
            start += len(batch)
        return total

    def finish(self, total: Ints) -> Ints:
        scale = self._step * self.whitening.step**self.power / self._unit
        return np.rint(self._whitened(total) * scale).astype(np.int64).ravel()

    @property
    def _step(self) -> float:
        return self.bound / _SHORTEST**self.power / _STEPS

    @property
    def _slop(self) -> float:
        """The most that the grid moves one row's vector."""
        return math.sqrt(self.outputs) * self.whitening.reach**self.power * self._step

    @property
    def _unit(self) -> float:
        return (self.bound + self._slop) / GRID

    def _clipped(self, rows: Rows, gains: Floats) -> Floats:
        out = np.empty((self.outputs, len(rows)))
        if self.where is not None:
            gains = gains * np.asarray(self.where(rows), bool)
        factors = np.ascontiguousarray(np.broadcast_to(self.factors(rows), out.shape), np.float64)
        _clip(factors, self.whitening.lengths(rows) ** self.power, gains, 1 / self.bound, out)
        return out

    @abstractmethod
    def _expand(self, images: Floats) -> Floats:
        """What a factor multiplies, for each row's image under the whitening."""

    @abstractmethod
    def _add(self, block: Block, factors: Floats, sums: Ints) -> None: ...

    @abstractmethod
    def _whitened(self, total: Ints) -> Floats:
        """The limbs of the sums, multiplied by the whitening's integers."""


class GradientQuery(_LinearQuery):
    """r (x) Mv, clipped to `bound` in l2."""

    power = 1

    @property
    def size(self) -> int:
        return self.outputs * self.whitening.size

    def _expand(self, images: Floats) -> Floats:
        return images

    def _add(self, block: Block, factors: Floats, sums: Ints) -> None:
        design_kernels.add_rows(*block, factors, sums)

    def _whitened(self, total: Ints) -> Floats:
        return limbs.nearest(limbs.product(total, self.whitening.whole.transpose(0, 2, 1)))


class CurvatureQuery(_LinearQuery):
    """r (x) (Mv)(Mv)', clipped to `bound` in l2. Each symmetric matrix is laid out by `Triangle`."""

    power = 2

    @cached_property
    def triangle(self) -> "Triangle":
        return Triangle(self.whitening.size)

    @property
    def size(self) -> int:
        return self.outputs * self.whitening.size * (self.whitening.size + 1) // 2

    def _expand(self, images: Floats) -> Floats:
        return images[:, self.triangle.rows] * images[:, self.triangle.columns] * self.triangle.weights

    def _add(self, block: Block, factors: Floats, sums: Ints) -> None:
        design_kernels.add_outer_products(*block, factors, sums)

    def _whitened(self, total: Ints) -> Floats:
        whole, diagonal = self.whitening.whole, np.eye(total.shape[-1], dtype=np.int64)
        symmetric = (total + total.swapaxes(2, 3) - total * diagonal).swapaxes(0, 1)
        images = [limbs.product(limbs.product(whole, sums), whole.swapaxes(1, 2)) for sums in symmetric]
        return self.triangle.pack(np.array([limbs.nearest(image) for image in images]))


class Triangle:
    """A symmetric matrix as the vector of its upper triangle, weighted so that the two have the same l2 norm."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.rows, self.columns = np.triu_indices(size)
        self.weights = np.where(self.rows == self.columns, 1.0, math.sqrt(2))

    def pack(self, matrices: Floats) -> Floats:
        """Along the last two axes."""
        return matrices[..., self.rows, self.columns] * self.weights

    def unpack(self, vectors: Floats) -> Floats:
        """Along the last axis."""
        out = np.empty((*vectors.shape[:-1], self.size, self.size))
        out[..., self.rows, self.columns] = out[..., self.columns, self.rows] = vectors / self.weights
        return out
