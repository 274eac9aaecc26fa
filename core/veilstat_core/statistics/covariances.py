"""Variances, covariances and correlations, from noisy totals of variables that are scaled to [-1, 1].

The true moments make a weighted sum of the totals vanish but for noise, as for a mean. The interval allows for that
noise, and for the product of the two means' errors, which is all that the linear part leaves out.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from veilstat_core.arrays import Floats
from veilstat_core.statistics.intervals import Interval, Weight, combined
from veilstat_core.statistics.moments import (
    NEARLY_SURE,
    TINY,
    TYPICAL_MEAN,
    Moment,
    narrowed,
    ratio,
    vague_unless,
    worst_radius,
)
from veilstat_core.statistics.totals import Measured, Needs, Total


@dataclass(frozen=True)
class Covariance(Moment):
    """Of two variables. Of one variable given twice, it is the variance."""

    sample: bool = False
    """Divide by one less than the number of rows."""
    root: bool = False
    """Take the square root, which makes a variance a standard deviation."""

    def needs(self) -> Needs:
        return {total: float(np.abs(slope)) for total, slope in self.slopes(TYPICAL_MEAN, TYPICAL_MEAN, 0.1).items()}

    def slopes(self, mean_x: Weight, mean_y: Weight, covariance: Weight) -> dict[Total, Weight]:
        """The weights on the totals whose sum is 0, but for noise, if these are the true scaled moments."""
        x, y = self.variables
        constant = mean_x * mean_y - covariance
        if x == y:
            return {self._total(x, x): 0.5, self._total(x): -2 * mean_x, self._total(): 0.5 + constant}
        return {self._total(x, y): 1.0, self._total(x): -mean_y, self._total(y): -mean_x, self._total(): constant}

    def estimate(self, measured: Measured, confidence: float) -> Interval:
        x, y = self.variables
        found = _Scaled(self, measured).interval(confidence).scaled(x.half * y.half)
        if self.sample:
            count = measured.totals[self._total()].interval(NEARLY_SURE).clipped(2, np.inf)
            usual, most, least = (rows / (rows - 1) for rows in count)
            low, high = (
                np.minimum(found.low * most, found.low * least),
                np.maximum(found.high * most, found.high * least),
            )
            found = Interval(found.value * usual, low, high)
        return Interval(*map(np.sqrt, found)) if self.root else found

    def promise(self, forecast: Measured, rows: float | None) -> float | None:
        if rows is None:
            return None
        x, y = self.variables
        count = forecast.totals[self._total()]
        steepest = self.slopes(1.0, 1.0, 0.0)
        means = [
            worst_radius([(forecast.totals[self._total(v)], 1.0), (count, 1.0)], count, rows, NEARLY_SURE)
            for v in (x, y)
        ]
        linear = worst_radius([(forecast.totals[total], slope) for total, slope in steepest.items()], count, rows)
        half_width = min(linear + means[0] * means[1], 1.0) * x.half * y.half
        half_width *= 1 + self.sample / max(rows - 1, 1)
        return half_width**0.5 if self.root else half_width


@dataclass(frozen=True)
class Correlation(Moment):
    def needs(self) -> Needs:
        needs: dict[Total, float] = {}
        for part, weight in zip(self._parts(), (1.0, 0.3, 0.3), strict=True):
            for total, slope in part.needs().items():
                needs[total] = needs.get(total, 0.0) + weight * slope
        return needs

    def estimate(self, measured: Measured, confidence: float) -> Interval:
        """A correlation r makes cov - r * (var_x * sd_y / sd_x + var_y * sd_x / sd_y) / 2 vanish."""
        both, of_x, of_y = parts = [_Scaled(part, measured) for part in self._parts()]
        sd_x, sd_y = (np.sqrt(np.maximum(part.value, TINY**2)) for part in (of_x, of_y))
        least = np.sqrt(of_x.interval(confidence).low * of_y.interval(confidence).low)

        def radius(r: Floats) -> Floats:
            slopes: dict[Total, Weight] = {}
            remainder: Weight = 0.0
            weights = np.ones_like(r), -r * sd_y / sd_x / 2, -r * sd_x / sd_y / 2
            for part, weight in zip(parts, weights, strict=True):
                remainder = remainder + np.abs(weight) * part.remainder
                for total, slope in part.slopes(part.value).items():
                    slopes[total] = slopes.get(total, 0.0) + weight * slope
            return (_radius(measured, slopes, confidence) / both.rows + remainder) / np.maximum(least, TINY**2)

        found = narrowed(np.clip(both.value / (sd_x * sd_y), -1, 1), radius, -1.0)
        return vague_unless(both.counted & (of_x.value > 0) & (of_y.value > 0), found, -1.0)

    def _parts(self) -> list[Covariance]:
        x, y = self.variables
        return [Covariance(self.where, pair) for pair in ((x, y), (x, x), (y, y))]


class _Scaled:
    """The covariance of two scaled variables."""

    def __init__(self, statistic: Covariance, measured: Measured) -> None:
        self._statistic, self._measured, totals = statistic, measured, measured.totals
        x, y = statistic.variables
        count = totals[Total(statistic.where)]
        self._least = 0.0 if x == y else -1.0
        self.counted = count.value > 0.5
        self.rows: Floats = np.maximum(count.value, 0.5)
        self._means, errors = [], []
        for variable in x, y:
            total = totals[Total(statistic.where, (variable,))]
            mean, (_, low, high) = total.value / self.rows, ratio(total, count, NEARLY_SURE)
            self._means.append(mean)
            errors.append(np.maximum(high - mean, mean - low))
        self.remainder: Floats = errors[0] * errors[1]
        """The most that the error has beyond the part that is linear in the noise."""
        self.value = combined((totals[total], slope) for total, slope in self.slopes(0.0).items()).value / self.rows

    def slopes(self, covariance: Weight) -> dict[Total, Weight]:
        return self._statistic.slopes(self._means[0], self._means[1], covariance)

    def interval(self, confidence: float) -> Interval:
        def radius(covariance: Floats) -> Floats:
            return _radius(self._measured, self.slopes(covariance), confidence) / self.rows + self.remainder

        return vague_unless(self.counted, narrowed(self.value, radius, self._least), self._least)


def _radius(measured: Measured, slopes: Mapping[Total, Weight], confidence: float) -> Floats:
    return combined((measured.totals[total], slope) for total, slope in slopes.items()).error.radius(confidence)
