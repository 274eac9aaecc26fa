"""Losses as functions of a row's scores and its target, in plain numpy.

Arrays have a column for each row: scores are (outputs, rows) and targets (targets, rows). Most losses have one of each.
A loss with a kink takes a `width`, over which it rounds the kink off. At width 0 its slope is a subgradient.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import reduce
from typing import ClassVar, NamedTuple

import numpy as np

from veilstat_core.arrays import Floats

Span = tuple[Floats, Floats]
"""The least and the most of each score, or of each target."""


class Bounds(NamedTuple):
    """What holds for every row whose scores and targets keep to their spans. Any of them may be infinite."""

    least: float
    most: float
    slope: float
    """The l2 norm of the slopes."""
    curvature: float


class Loss(ABC):
    outputs: int = 1
    smooth: ClassVar[bool] = True
    """Whether the slopes are continuous."""
    saturates: ClassVar[bool] = False
    """Whether the slopes have a bound that rows often come near."""
    natural: ClassVar[bool] = False
    """Whether scores have a scale of their own, as log odds do. Otherwise they have the target's."""

    @abstractmethod
    def values(self, scores: Floats, targets: Floats) -> Floats:
        """The loss of each row."""

    @abstractmethod
    def slopes(self, scores: Floats, targets: Floats, width: float = 0.0) -> Floats:
        """The derivatives by the scores."""

    @abstractmethod
    def bounds(self, scores: Span, targets: Span) -> Bounds: ...

    def steepest(self, scores: Floats) -> Floats:
        """If `saturates`, the norm of each row's slopes for the worst target."""
        return np.ones(scores.shape[1])

    def start(self, mean: Floats) -> Floats:
        """Good scores for everyone, given the mean of the targets."""
        return mean


class Curved(Loss):
    """A loss that knows its second derivatives."""

    @abstractmethod
    def curvatures(self, scores: Floats, targets: Floats, width: float = 0.0) -> Floats:
        """The upper triangle of each row's matrix, row by row, with entries off the diagonal times sqrt(2)."""


class _Scalar(Curved):
    """One score and one target. It is never negative, and its extremes lie at the corners of their spans."""

    def bounds(self, scores: Span, targets: Span) -> Bounds:
        at = np.repeat(np.clip(scores, -1e150, 1e150), 2)[None], np.tile(np.ravel(targets), 2)[None]
        with np.errstate(over="ignore"):
            most, slope = self.values(*at).max(), abs(self.slopes(*at)).max()
        most, slope = (math.inf if value > 1e100 else float(value) for value in (most, slope))
        return Bounds(0.0, most, slope, self._sharpest(slope + float(targets[1][0])))

    def _sharpest(self, mean: float) -> float:
        """The largest curvature, when no prediction is above `mean`."""
        return 1.0 if self.smooth else math.inf


def sigmoid(values: Floats) -> Floats:
    odds: Floats = np.clip(values, -300, 300)
    np.exp(odds, out=odds)
    odds /= 1 + odds
    return odds


@dataclass(frozen=True)
class Logistic(_Scalar):
    """The negative log likelihood of a target of 0 or 1, whose log odds are the score."""

    natural = saturates = True

    def values(self, scores: Floats, targets: Floats) -> Floats:
        score: Floats = scores[0]
        result: Floats = (
            np.maximum(score, 0) - np.multiply(targets[0], score) + np.log1p(np.exp(-np.minimum(abs(score), 300)))
        )
        return result

    def slopes(self, scores: Floats, targets: Floats, width: float = 0.0) -> Floats:
        return sigmoid(scores) - targets

    def curvatures(self, scores: Floats, targets: Floats, width: float = 0.0) -> Floats:
        chance = sigmoid(scores)
        return chance * (1 - chance)

    def steepest(self, scores: Floats) -> Floats:
        return sigmoid(abs(scores[0]))

    def start(self, mean: Floats) -> Floats:
        return np.log(mean / (1 - mean))

    def _sharpest(self, mean: float) -> float:
        return 0.25


@dataclass(frozen=True)
class Squared(_Scalar):
    """Half the squared residual."""

    def values(self, scores: Floats, targets: Floats) -> Floats:
        result: Floats = np.square((scores - targets)[0], dtype=np.float64) / 2
        return result

    def slopes(self, scores: Floats, targets: Floats, width: float = 0.0) -> Floats:
        return scores - targets

    def curvatures(self, scores: Floats, targets: Floats, width: float = 0.0) -> Floats:
        return np.ones_like(scores)


@dataclass(frozen=True)
class Poisson(_Scalar):
    """Half the deviance of a count whose mean is exp(score)."""

    natural = True

    def values(self, scores: Floats, targets: Floats) -> Floats:
        values: Floats = (self.slopes(scores, targets) + targets * (np.log(np.maximum(targets, 1e-300)) - scores))[0]
        return values

    def slopes(self, scores: Floats, targets: Floats, width: float = 0.0) -> Floats:
        return self.curvatures(scores, targets) - targets

    def curvatures(self, scores: Floats, targets: Floats, width: float = 0.0) -> Floats:
        return np.exp(np.clip(scores, -300, 300))

    def start(self, mean: Floats) -> Floats:
        return np.log(mean)

    def _sharpest(self, mean: float) -> float:
        return mean


class Kinked(_Scalar):
    """A loss whose curvature is gathered where `gaps` is near 0."""

    def gaps(self, scores: Floats, targets: Floats) -> Floats:
        return scores - targets


@dataclass(frozen=True)
class Huber(Kinked):
    """Half the squared residual up to `delta`, and linear beyond."""

    delta: float

    def values(self, scores: Floats, targets: Floats) -> Floats:
        slopes = self.slopes(scores, targets)
        values: Floats = (slopes * (scores - targets - slopes / 2))[0]
        return values

    def slopes(self, scores: Floats, targets: Floats, width: float = 0.0) -> Floats:
        reach = max(self.delta, width)
        result: Floats = np.clip(scores - targets, -reach, reach) * (self.delta / reach)
        return result

    def curvatures(self, scores: Floats, targets: Floats, width: float = 0.0) -> Floats:
        reach = max(self.delta, width)
        result: Floats = np.where(abs(scores - targets) <= reach, self.delta / reach, 0.0)
        return result


class _TwoSlopes(Kinked):
    """Linear on each side of its kink. Rounded off, its slope climbs from one to the other within `width` of it."""

    smooth, saturates = False, True

    @abstractmethod
    def _sides(self, targets: Floats) -> tuple[Floats | float, float]:
        """The slope where the gap is negative, and how much it rises at the kink."""

    def values(self, scores: Floats, targets: Floats) -> Floats:
        values: Floats = (self.slopes(scores, targets) * self.gaps(scores, targets))[0]
        return values

    def slopes(self, scores: Floats, targets: Floats, width: float = 0.0) -> Floats:
        (first, rise), gaps = self._sides(targets), self.gaps(scores, targets)
        result: Floats = first + rise / 2 * (1 + (np.clip(gaps / width, -1, 1) if width else np.sign(gaps)))
        return result

    def curvatures(self, scores: Floats, targets: Floats, width: float = 0.0) -> Floats:
        result: Floats = np.where(abs(self.gaps(scores, targets)) <= width, self._sides(targets)[1] / 2 / width, 0.0)
        return result


@dataclass(frozen=True)
class Quantile(_TwoSlopes):
    """The pinball loss, times `factor`. Its minimum has the share `level` of the targets below their scores."""

    level: float
    factor: float = 1.0

    def _sides(self, targets: Floats) -> tuple[float, float]:
        return -self.level * self.factor, self.factor

    def steepest(self, scores: Floats) -> Floats:
        return np.full(scores.shape[1], self.factor * max(self.level, 1 - self.level))


ABSOLUTE = Quantile(0.5, 2.0)


@dataclass(frozen=True)
class Hinge(_TwoSlopes):
    """How far a score falls short of 1 for a target of 1, or of -1 for a target of 0."""

    natural = True

    def gaps(self, scores: Floats, targets: Floats) -> Floats:
        return scores - self.start(targets)

    def _sides(self, targets: Floats) -> tuple[Floats, float]:
        return -targets, 1.0

    def start(self, mean: Floats) -> Floats:
        return 2 * mean - 1


@dataclass(frozen=True)
class Linear(Loss):
    """The score itself. It has no target."""

    def values(self, scores: Floats, targets: Floats) -> Floats:
        return np.ravel(scores)

    def slopes(self, scores: Floats, targets: Floats, width: float = 0.0) -> Floats:
        return np.ones_like(scores)

    def bounds(self, scores: Span, targets: Span) -> Bounds:
        return Bounds(float(scores[0][0]), float(scores[1][0]), 1.0, 0.0)


@dataclass(frozen=True)
class Multinomial(Curved):
    """The negative log likelihood of a class under the softmax of the scores. The targets are one-hot."""

    outputs: int
    natural = saturates = True

    def values(self, scores: Floats, targets: Floats) -> Floats:
        lowered = scores - scores.max(axis=0)
        return np.log(total(np.exp(np.maximum(lowered, -300)))) - total(targets * lowered)

    def slopes(self, scores: Floats, targets: Floats, width: float = 0.0) -> Floats:
        return self._chances(scores) - targets

    def curvatures(self, scores: Floats, targets: Floats, width: float = 0.0) -> Floats:
        chances, (first, second) = self._chances(scores), np.triu_indices(self.outputs)
        return chances[first] * np.where((first == second)[:, None], 1 - chances[first], -(2**0.5) * chances[second])

    def steepest(self, scores: Floats) -> Floats:
        chances = self._chances(scores)
        result: Floats = np.sqrt(1 + total(chances**2) - 2 * chances.min(axis=0), dtype=np.float64)
        return result

    def start(self, mean: Floats) -> Floats:
        return np.log(mean) - float(np.log(mean).mean())

    def bounds(self, scores: Span, targets: Span) -> Bounds:
        return Bounds(0.0, float(scores[1].max() - scores[0].min()) + math.log(self.outputs), math.sqrt(2), 0.5)

    def _chances(self, scores: Floats) -> Floats:
        odds: Floats = np.exp(np.maximum(scores - scores.max(axis=0), -300))
        return odds / total(odds)


@dataclass(frozen=True)
class Distance(Loss):
    """The l2 distance from the scores to the targets. Its minimum is their geometric median."""

    outputs: int
    smooth, saturates = False, True

    def values(self, scores: Floats, targets: Floats) -> Floats:
        return np.sqrt(total((scores - targets) ** 2))

    def slopes(self, scores: Floats, targets: Floats, width: float = 0.0) -> Floats:
        result: Floats = (scores - targets) / np.maximum(self.values(scores, targets), 1e-100)
        return result

    def bounds(self, scores: Span, targets: Span) -> Bounds:
        farthest = np.maximum(scores[1] - targets[0], targets[1] - scores[0])
        return Bounds(0.0, float(np.linalg.norm(farthest)), 1.0, math.inf)


def total(values: Floats) -> Floats:
    """The sum over the first axis, in an order that does not depend on the number of rows."""
    result: Floats = reduce(np.add, values)
    return result
