"""A model's design matrix, in which a category stays a code and never becomes one-hot columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from veilstat_core.arrays import Array, Floats
from veilstat_core.data import design_kernels
from veilstat_core.data.remembered import Remembered
from veilstat_core.data.rows import Rows
from veilstat_core.errors import Invalid
from veilstat_core.queries.base import RowFunction, check_bound

MAX_SIZE = 1_000


@dataclass(frozen=True, eq=False)
class Number:
    """One coordinate: `function`, clamped to [low, high], with NaN as `low`."""

    function: RowFunction
    low: float = 0.0
    high: float = 1.0
    binary: bool = False
    """Whether it takes no value between its bounds."""

    size = 1

    def clamped(self, rows: Rows, out: Floats) -> None:
        values = np.ascontiguousarray(np.broadcast_to(self.function(rows), len(rows)), np.float64)
        design_kernels.clamp(values, self.low, self.high, out)


@dataclass(frozen=True, eq=False)
class Levels:
    """`size` coordinates, of which the one that `function` numbers is 1. A number out of range counts as the last."""

    function: RowFunction
    size: int

    low, high = 0.0, 1.0


Term = Number | Levels
INTERCEPT = Number(lambda rows: np.ones(1), 1.0, 1.0)


class Block(NamedTuple):
    """A batch of design rows, as `design_kernels` describes it. Each number is divided by its `Design.spans`."""

    numbers: Floats
    places: Array
    codes: Array

    @property
    def nbytes(self) -> int:
        return self.numbers.nbytes + self.codes.nbytes


class Design:
    """The coordinates of `terms`, in order. Whatever their functions return, each row keeps to the terms' bounds."""

    def __init__(self, terms: Sequence[Term]) -> None:
        sizes = [term.size for term in terms]
        self.terms, self.size = tuple(terms), sum(sizes)
        if not 1 <= self.size <= MAX_SIZE:
            raise Invalid(f"A model has from 1 to {MAX_SIZE:,} coefficients, not {self.size:,}.")
        self.starts = np.cumsum([0, *sizes[:-1]])
        """Each term's first coordinate."""
        self.low = np.repeat([float(term.low) for term in terms], sizes)
        self.high = np.repeat([float(term.high) for term in terms], sizes)
        largest = np.maximum(abs(self.low), abs(self.high))
        check_bound(float(largest.max()) ** 3)
        self.spans: Floats = np.where(largest > 1e-30, largest, 1.0)
        """At least each coordinate's magnitude."""
        self.intercept = terms[-1] is INTERCEPT
        self.numeric = np.repeat([isinstance(term, Number) for term in terms], sizes)
        self._known_blocks: Remembered[Block] = Remembered()
        self._known_columns: Remembered[Floats] = Remembered()

    def block(self, rows: Rows) -> Block:
        return self._known_blocks.result(self._block, rows)

    def columns(self, rows: Rows) -> Floats:
        """The transpose of `dense`, for a narrow design that is read on every scan."""
        return self._known_columns.result(self._columns, rows)

    def scores(self, rows: Rows, x: Floats) -> Floats:
        """Each row's product with each row of the matrix x, shaped (len(x), rows)."""
        block, out = self.block(rows), np.zeros((len(x), len(rows)))
        for weights, scores in zip(np.ascontiguousarray(x * self.spans), out, strict=True):
            design_kernels.add_products(*block, weights, scores)
        return out

    def dense(self, rows: Rows) -> Floats:
        """The design matrix written out, shaped (rows, size)."""
        return self._columns(rows).T

    def row_norm(self, p: float) -> float:
        """The largest l_p norm of a row."""
        peaks = self.spans[self.starts]
        return float(peaks.max() * np.linalg.norm(peaks / peaks.max(), p))

    def score_range(self, x: Floats) -> tuple[Floats, Floats]:
        """The least and the most that a row can score, for each row of the matrix x."""
        at_high = x * self.high
        at_low = np.where(self.numeric, x * self.low, at_high)
        least = np.minimum.reduceat(np.minimum(at_low, at_high), self.starts, axis=1)
        most = np.maximum.reduceat(np.maximum(at_low, at_high), self.starts, axis=1)
        return least.sum(axis=1), most.sum(axis=1)

    def _columns(self, rows: Rows) -> Floats:
        numbers, places, codes = self._block(rows)
        out = np.zeros((self.size, len(rows)))
        out[places] = numbers * self.spans[places, None]
        out[codes, np.arange(len(rows))] = 1
        return out

    def _block(self, rows: Rows) -> Block:
        places = np.flatnonzero(self.numeric).astype(np.uint16)
        numbers = np.empty((len(places), len(rows)))
        codes = np.empty((len(self.terms) - len(places), len(rows)), np.uint16)
        next_number, next_code = iter(numbers), iter(codes)
        for term, start in zip(self.terms, self.starts.tolist(), strict=True):
            if isinstance(term, Number):
                term.clamped(rows, out := next(next_number))
                out /= self.spans[start]
            else:
                np.add(np.minimum(term.function(rows).astype(np.uint16), term.size - 1), start, out=next(next_code))
        return Block(numbers, places, codes)
