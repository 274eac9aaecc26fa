"""Estimates with their intervals, and noisy totals from which they are made."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from veilstat_core.arrays import Floats
from veilstat_core.oracles.protocol import Estimate, Uncertainty

Weight: TypeAlias = Floats | float


class Interval(NamedTuple):
    """For each group, an estimate and the ends of its confidence interval."""

    value: Floats
    low: Floats
    high: Floats

    @classmethod
    def around(cls, value: Floats, radius: Floats) -> "Interval":
        return cls(value, value - radius, value + radius)

    def clipped(self, least: float | Floats, most: float | Floats) -> "Interval":
        return Interval(*(np.minimum(np.maximum(part, least), most) for part in self))

    def scaled(self, factor: float, offset: float = 0.0) -> "Interval":
        return Interval(*(part * factor + offset for part in self))

    def whole(self) -> "Interval":
        """For a quantity that is known to be a whole number."""
        value = np.rint(self.value)
        return Interval(value, np.minimum(np.ceil(self.low), value), np.maximum(np.floor(self.high), value))


@dataclass(frozen=True)
class Noisy:
    """Totals over rows, with errors that are independent of one another but for their slack."""

    value: Floats
    error: Uncertainty

    @classmethod
    def totals(cls, answer: Estimate, people: float, shape: tuple[int, int]) -> "Noisy":
        """An oracle's answer, which is for each person, as totals."""
        parts = answer.value, answer.error.deviation, answer.error.slack
        value, deviation, slack = (part.reshape(shape) * people for part in parts)
        return cls(value, Uncertainty(deviation, slack, answer.error.laplace))

    def __getitem__(self, row: int) -> "Noisy":
        return Noisy(self.value[row], self.error[row])

    def interval(self, confidence: float) -> Interval:
        return Interval.around(self.value, self.error.radius(confidence))

    def as_counts(self) -> "Noisy":
        """The same, knowing that they are whole numbers: where only one of those is within reach, it is exact."""
        nearest = np.rint(self.value)
        unsure = self.error.radius(1 - 1e-9) + abs(self.value - nearest) >= 1
        return Noisy(np.where(unsure, self.value, nearest), self.error.scaled(unsure))


def combined(terms: Iterable[tuple[Noisy, Weight]]) -> Noisy:
    """A weighted sum. Laplace's quantiles still serve, since a sum of its draws has lighter tails than one draw."""
    (first, weight), *others = terms
    size = np.abs(weight)
    value, deviation, slack = first.value * weight, first.error.deviation * size, first.error.slack * size
    for term, weight in others:
        value, slack = value + term.value * weight, slack + term.error.slack * np.abs(weight)
        deviation = np.hypot(deviation, term.error.deviation * weight)
    return Noisy(value, Uncertainty(deviation, slack, first.error.laplace))
