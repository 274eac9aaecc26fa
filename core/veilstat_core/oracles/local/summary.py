"""From reports to estimates. All of this is post-processing, and privacy does not rest on it."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from veilstat_core.arrays import Array, Floats, Ints
from veilstat_core.oracles.protocol import Uncertainty
from veilstat_core.privacy.randomizers.response import Randomizer

UNSEEN = 2.0
"""A variance is measured as if this many extreme reports had been missed, so that rare values are allowed for."""
_CHEBYSHEV = 2.52
"""With this many deviations added to a normal 95% interval, it holds for every distribution."""

Numbers = Floats | float


@dataclass(frozen=True)
class Summary:
    """What a cohort's reports say of each coordinate's mean. A plain number stands for every coordinate."""

    reports: Numbers
    """How many people reported on the coordinate."""
    mean: Numbers
    noise: Numbers
    """The variance that randomizing adds to one person's value."""
    spread: Numbers
    """The variance of the values between people, which matters only if some people were not asked."""
    jump: float
    """How far one unlucky draw can move a person's estimate."""

    def variance(self, everyone: float) -> Numbers:
        """Of the estimate, about the mean of `everyone` people from whom the cohort was drawn at random."""
        return (self.noise + self.spread * np.maximum(1 - self.reports / everyone, 0.0)) / self.reports

    def uncertainty(self, everyone: float, scale: Floats) -> Uncertainty:
        """The error of `scale * mean`. The slack covers a sum of few or rare jumps, which is not yet normal."""
        deviation = np.sqrt(self.variance(everyone))
        return Uncertainty(scale * deviation, scale * np.minimum(self.jump / 2 / self.reports, _CHEBYSHEV * deviation))

    def among(self, people: float) -> "Summary":
        """This forecast for one person, as the forecast for a cohort."""
        return replace(self, reports=self.reports * people)

    def measured(self, reports: Numbers, mean: Floats, mean_square: Floats) -> "Summary":
        """This forecast, with its variances lowered to what the reports show. Values lie in [-1, 1]."""
        seen = np.maximum(mean_square - mean**2, 0.0) + UNSEEN * (self.jump + 1) ** 2 / reports
        noise = np.minimum(self.noise, seen)
        return Summary(reports, mean, noise, np.minimum(seen - noise, 1.0), self.jump)


class Estimator(Protocol):
    """A randomizer, and the way to read its reports."""

    @property
    def randomizer(self) -> Randomizer: ...

    @property
    def cells(self) -> int:
        """About how many numbers are in memory for each person while reports are made or tallied."""

    @property
    def promised(self) -> Summary:
        """The forecast for one person, whatever the values are."""

    @property
    def usual_variance(self) -> float:
        """A coordinate's variance for one person, on average over the coordinates, when everyone is asked."""

    def tally(self, symbols: Ints, coins: Array) -> Ints:
        """Whole numbers that add up over batches of reports, in any order. Their count does not grow with reports."""

    def summary(self, tally: Ints, people: int) -> Summary:
        """The estimate from the tally of that many reports."""


def ladder(top: int, ratio: float = 1.4) -> list[int]:
    """Whole numbers from 1 to `top`, both included, each about `ratio` times the last."""
    rungs = [1]
    while rungs[-1] < top:
        rungs.append(min(top, max(rungs[-1] + 1, round(rungs[-1] * ratio))))
    return rungs
