"""The row functions that fitting a model asks about. They are plain records, so a device can be told of one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from veilstat_core.arrays import Floats, Ints
from veilstat_core.convex.losses import Curved, Kinked, Loss, total
from veilstat_core.data.design import Design, Number
from veilstat_core.data.rows import Rows
from veilstat_core.queries.base import RowFunction
from veilstat_core.queries.linear import Whitening


@dataclass(frozen=True, eq=False)
class Scored:
    """A loss at the weights x, which are shaped (outputs, design.size), with any kink rounded off over `width`."""

    loss: Loss
    design: Design
    targets: Design
    x: Floats
    width: float = 0.0

    def __call__(self, rows: Rows) -> tuple[Floats, Floats]:
        return self.design.scores(rows, self.x), self.targets.columns(rows)


@dataclass(frozen=True, eq=False)
class Evaluated:
    """One of the loss's functions, shaped (count, rows)."""

    scored: Scored
    what: Literal["values", "gaps", "curvatures"]

    def __call__(self, rows: Rows) -> Floats:
        loss, (scores, targets) = self.scored.loss, self.scored(rows)
        if self.what == "curvatures" and isinstance(loss, Curved):
            return loss.curvatures(scores, targets, self.scored.width)
        if self.what == "gaps" and isinstance(loss, Kinked):
            return loss.gaps(scores, targets)
        return loss.values(scores, targets)[None]


@dataclass(frozen=True, eq=False)
class Slopes:
    """The loss's slopes times `gain`, shaped (outputs, rows)."""

    scored: Scored
    gain: float | Floats = 1.0

    def __call__(self, rows: Rows) -> Floats:
        return self.scored.loss.slopes(*self.scored(rows), self.scored.width) * self.gain


@dataclass(frozen=True, eq=False)
class Gradients:
    """The gradient by x, shaped (rows, x.size)."""

    scored: Scored

    def __call__(self, rows: Rows) -> Floats:
        products = Slopes(self.scored)(rows).T[:, :, None] * self.scored.design.dense(rows)[:, None]
        return products.reshape(len(rows), self.scored.x.size)


@dataclass(frozen=True, eq=False)
class Values:
    """The loss at each of several weights, shaped (rows, weights)."""

    each: Sequence[Scored]

    def __call__(self, rows: Rows) -> Floats:
        return np.stack([scored.loss.values(*scored(rows)) for scored in self.each], axis=1)


class Ones:
    """The factor that leaves a row as it is, shaped (1, rows)."""

    def __call__(self, rows: Rows) -> Floats:
        return np.ones((1, len(rows)))


@dataclass(frozen=True, eq=False)
class Sizes:
    """The l2 norm of `factors`, times the whitened length to `power`: what a linear query compares with its bound."""

    factors: Evaluated | Slopes | Ones
    whitening: Whitening | None = None
    power: int = 1

    def __call__(self, rows: Rows) -> Floats:
        factors = self.factors(rows)
        norms = abs(factors[0]) if len(factors) == 1 else np.sqrt(total(factors * factors))
        return norms if self.whitening is None else norms * self.whitening.lengths(rows) ** self.power


@dataclass(frozen=True, eq=False)
class HalfOctaves:
    """The bin of a size: twice log2(size / least), rounded down, within [0, count - 1]. NaN is in bin 0."""

    sizes: RowFunction
    least: float
    count: int

    def __call__(self, rows: Rows) -> Floats:
        ratios = np.fmin(np.fmax(self.sizes(rows) / self.least, 1), 2 ** (self.count / 2 - 0.25))
        bins: Floats = np.log2(ratios, dtype=np.float32) * 2
        return bins


@dataclass(frozen=True, eq=False)
class Standardized:
    """(value - centre) / scale for some numeric coordinates, followed if `folded` by the magnitudes of the same.

    `places` counts through the coordinates of the designs in turn. The result is shaped (rows, count).
    """

    designs: Sequence[Design]
    places: Ints
    centre: Floats
    scale: Floats
    folded: bool

    def __call__(self, rows: Rows) -> Floats:
        terms = [term for design in self.designs for term in design.terms for _ in range(term.size)]
        out = np.empty((1 + self.folded, len(self.places), len(rows)))
        for values, place in zip(out[0], self.places, strict=True):
            if isinstance(term := terms[place], Number):
                term.clamped(rows, values)
        out[0] -= self.centre[:, None]
        out[0] /= self.scale[:, None]
        np.abs(out[:1], out=out[1:])
        return out.reshape(len(out) * len(self.places), len(rows)).T
