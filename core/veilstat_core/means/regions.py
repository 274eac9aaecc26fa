"""Where the rows are known to lie, and the shapes that noise can be fitted to."""

import dataclasses
import math
from dataclasses import dataclass

import numpy as np

from veilstat_core.arrays import Floats
from veilstat_core.norms import length, lengths
from veilstat_core.oracles.protocol import Oracle, Uncertainty
from veilstat_core.queries.rowwise import product, standardized
from veilstat_core.queries.vectors import BallQuery, Vectors


@dataclass(frozen=True)
class Region:
    """An l_`ball` ball about `centre`, stretched by `axes` along the columns of `basis` or else the coordinates.

    A private oracle adds round noise to a round query. Asked in a region's own coordinates, it takes that shape.
    """

    centre: Floats
    axes: Floats
    ball: float
    basis: Floats | None = None

    def scaled(self, factor: float) -> "Region":
        return dataclasses.replace(self, axes=self.axes * factor)

    def inward(self, values: Floats) -> Floats:
        """Rows in the coordinates in which the region is the unit ball."""
        if self.basis is None:
            return standardized(values, self.centre, self.axes)
        return product(standardized(values, self.centre, np.ones(len(self.centre))), self.basis / self.axes)

    def offset(self, point: Floats) -> Floats:
        """From the centre to a point that is given in the region's coordinates."""
        return point * self.axes if self.basis is None else self.basis @ (point * self.axes)

    def query(self, vectors: Vectors) -> BallQuery:
        return vectors.map(self.inward).within(1, self.ball)

    def stretched(self, error: Uncertainty) -> Uncertainty:
        """An answer's error along each axis, in the columns' units."""
        return error.scaled(self.axes)

    def noise(self, oracle: Oracle, vectors: Vectors, norm: float, share: float) -> float:
        """The typical l_norm error of a mean that is asked in this region."""
        error = self.stretched(oracle.forecast(self.query(vectors), share))
        return length(error.deviation + error.slack, norm)


@dataclass(frozen=True)
class Support:
    """Every row lies between `low` and `high`, and within `radius` of the origin in l_`norm`."""

    low: Floats
    high: Floats
    norm: float
    radius: float = math.inf

    @property
    def middle(self) -> Floats:
        return (self.low + self.high) / 2

    def clipped(self, radius: float) -> "Support":
        """The support after rows are clipped to `radius`."""
        if self.farthest(np.zeros_like(self.low)) <= radius:
            return self
        low, high = self.low, self.high
        if self.norm < math.inf:
            low, high = np.minimum(low, 0), np.maximum(high, 0)
        return Support(np.clip(low, -radius, radius), np.clip(high, -radius, radius), self.norm, radius)

    def clamp(self, point: Floats) -> Floats:
        """The nearest point between the bounds, which is no further from any mean, in any l_q norm."""
        return np.clip(point, self.low, self.high)

    def farthest(self, point: Floats) -> float:
        """No row, and so no mean, is further than this from `point`."""
        corner = length(np.maximum(*self.room(point, None)), self.norm)
        return min(corner, self.radius + length(point, self.norm))

    def room(self, point: Floats, basis: Floats | None) -> tuple[Floats, Floats]:
        """How far the bounds reach ahead of `point` and behind it, along each column of `basis` or each coordinate."""
        above, below = self.high - point, point - self.low
        if basis is None:
            return above, below
        rising, falling = np.maximum(basis, 0), np.maximum(-basis, 0)
        return above @ rising + below @ falling, below @ rising + above @ falling

    def around(self, centre: Floats, ball: float) -> Region:
        """A region with this centre that holds every row."""
        return Region(centre, shaped_axes(np.maximum(*self.room(centre, None)), ball, self.norm), ball)

    def regions(self) -> list[Region]:
        """Regions that hold every row."""
        halves = (self.high - self.low) / 2
        around_box = [Region(self.middle, shaped_axes(halves, ball, self.norm), ball) for ball in (2, 1, math.inf)]
        if math.isinf(self.radius):
            return around_box
        return [Region(np.zeros_like(halves), np.full_like(halves, self.radius), self.norm), *around_box]


def shaped_axes(halves: Floats, ball: float, norm: float) -> Floats:
    """The axes of least l_norm length for an l_ball region that holds a box with these half-widths."""
    widest = max(float(halves.max()), 1e-30)
    relative = np.maximum(halves / widest, 1e-12)
    power = 0.0 if math.isinf(ball) else 1 / (1 + ball / norm)
    axes: Floats = widest * relative ** (1 - power) * length(relative**power, ball)
    return axes


def row_lengths(values: Floats, norm: float) -> Floats:
    """`lengths`, quicker for the usual norms, for rows whose squares cannot overflow."""
    if norm in (1, 2):
        return product(values * values if norm == 2 else abs(values), np.ones(values.shape[1])) ** (1 / norm)
    return lengths(values, norm)
