"""Counts, sums, means, variances and correlations, from noisy totals.

The work is done on variables scaled to [-1, 1]. There a mean m makes S - mN a sum of noise alone, for a noisy sum S and
count N, and the interval is the set of m for which that is plausible (Fieller's method). A covariance is treated
likewise, with the product of its two means' errors added. An interval describes the clipped rows of the table itself:
it counts the privacy noise, and no sampling error.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

import numpy as np

from veilstat_core.arrays import Floats, Mask
from veilstat_core.data.expressions import Expression
from veilstat_core.statistics.intervals import Interval, Noisy, Weight, combined
from veilstat_core.statistics.totals import Measured, Needs, Total, Variable

_TYPICAL_MEAN = 0.6
"""How far from the centre a scaled mean is taken to be when the budget is split. Any mean then has a standard error
within 27% of the best split's, and one at an end of its range within 4%."""
_NEARLY_SURE = 0.998
"""The confidence of the intervals on which only second-order terms depend."""
_TINY = 1e-9


@dataclass(frozen=True)
class Moment(ABC):
    """A statistic of the rows where `where` holds, which must rule out NULL in the variables."""

    where: Expression
    variables: tuple[Variable, ...] = ()

    @abstractmethod
    def needs(self) -> Needs: ...

    @abstractmethod
    def estimate(self, measured: Measured, confidence: float) -> Interval: ...

    def promise(self, forecast: Measured, rows: float | None) -> float | None:
        """The most that the 95% half-width can be in a group of at least `rows` rows, if that is bounded."""
        return None

    def _total(self, *factors: Variable) -> Total:
        return Total(self.where, factors)


@dataclass(frozen=True)
class RowCount(Moment):
    distinct: bool = False
    """Count people, not rows."""

    def needs(self) -> Needs:
        return {Total(self.where, distinct=self.distinct): 1.0}

    def estimate(self, measured: Measured, confidence: float) -> Interval:
        most = measured.most_people * (1 if self.distinct else measured.max_rows)
        return self._count(measured).interval(confidence).clipped(0, most).whole()

    def promise(self, forecast: Measured, rows: float | None) -> float:
        return float(self._count(forecast).error.radius().max())

    def _count(self, measured: Measured) -> Noisy:
        return measured.totals[Total(self.where, distinct=self.distinct)]


@dataclass(frozen=True)
class ValueSum(Moment):
    """Alone it is summed as it is. Beside its count, a centred sum is as good and the count serves twice."""

    def needs(self) -> Needs:
        return {Total(self.where, self.variables, plain=True): 1.0}

    def needs_beside(self, at_hand: Collection[Total], local: bool) -> Needs:
        """Local noise goes by the width of a range and not by its reach, so there centring alone gains nothing."""
        (x,) = self.variables
        if (self._total(x) if local else self._total()) in at_hand:
            return {self._total(x): x.half, self._total(): abs(x.centre)}
        return self.needs()

    def estimate(self, measured: Measured, confidence: float) -> Interval:
        (x,) = self.variables
        most = min(measured.most_people * measured.max_rows, 1e100)
        found = self._sum(measured).interval(confidence).clipped(min(x.low, 0) * most, max(x.high, 0) * most)
        return found.whole() if x.expression.range.whole else found

    def promise(self, forecast: Measured, rows: float | None) -> float:
        return float(self._sum(forecast).error.radius().max())

    def _sum(self, measured: Measured) -> Noisy:
        (x,), totals = self.variables, measured.totals
        if (plain := Total(self.where, (x,), plain=True)) in totals:
            return combined([(totals[plain], x.reach)])
        return combined([(totals[self._total(x)], x.half), (totals[self._total()], x.centre)])


@dataclass(frozen=True)
class Mean(Moment):
    def needs(self) -> Needs:
        return {self._total(*self.variables): 1.0, self._total(): _TYPICAL_MEAN}

    def estimate(self, measured: Measured, confidence: float) -> Interval:
        (x,) = self.variables
        mean = ratio(measured.totals[self._total(x)], measured.totals[self._total()], confidence)
        return mean.scaled(x.half, x.centre).clipped(x.low, x.high)

    def promise(self, forecast: Measured, rows: float | None) -> float | None:
        (x,) = self.variables
        total, count = forecast.totals[self._total(x)], forecast.totals[self._total()]
        return None if rows is None else x.half * min(_worst([(total, 1.0), (count, 1.0)], count, rows), 1.0)


@dataclass(frozen=True)
class Covariance(Moment):
    """Of two variables. Of one variable given twice, it is the variance."""

    sample: bool = False
    """Divide by one less than the number of rows."""
    root: bool = False
    """Take the square root, which makes a variance a standard deviation."""

    def needs(self) -> Needs:
        return {total: float(np.abs(slope)) for total, slope in self.slopes(_TYPICAL_MEAN, _TYPICAL_MEAN, 0.1).items()}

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
            count = measured.totals[self._total()].interval(_NEARLY_SURE).clipped(2, np.inf)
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
            _worst([(forecast.totals[self._total(v)], 1.0), (count, 1.0)], count, rows, _NEARLY_SURE) for v in (x, y)
        ]
        linear = _worst([(forecast.totals[total], slope) for total, slope in steepest.items()], count, rows)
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
        sd_x, sd_y = (np.sqrt(np.maximum(part.value, _TINY**2)) for part in (of_x, of_y))
        least = np.sqrt(of_x.interval(confidence).low * of_y.interval(confidence).low)

        def radius(r: Floats) -> Floats:
            slopes: dict[Total, Weight] = {}
            remainder: Weight = 0.0
            weights = np.ones_like(r), -r * sd_y / sd_x / 2, -r * sd_x / sd_y / 2
            for part, weight in zip(parts, weights, strict=True):
                remainder = remainder + np.abs(weight) * part.remainder
                for total, slope in part.slopes(part.value).items():
                    slopes[total] = slopes.get(total, 0.0) + weight * slope
            return (_radius(measured, slopes, confidence) / both.rows + remainder) / np.maximum(least, _TINY**2)

        found = _narrowed(np.clip(both.value / (sd_x * sd_y), -1, 1), radius, -1.0)
        return _vague_unless(both.counted & (of_x.value > 0) & (of_y.value > 0), found, -1.0)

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
            mean, (_, low, high) = total.value / self.rows, ratio(total, count, _NEARLY_SURE)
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

        return _vague_unless(self.counted, _narrowed(self.value, radius, self._least), self._least)


def ratio(total: Noisy, count: Noisy, confidence: float) -> Interval:
    """The mean of values in [-1, 1], from their noisy total and count."""
    rows = np.maximum(count.value, _TINY)

    def radius(mean: Floats) -> Floats:
        return combined([(total, 1.0), (count, mean)]).error.radius(confidence) / rows

    found = _vague_unless(count.value > _TINY, _narrowed(total.value / rows, radius, -1.0), -1.0)
    # Where the count is lost in the noise, the middle of the range is a better guess than the ratio.
    guess = total.value * rows / (rows**2 + total.error.deviation**2)
    return found._replace(value=np.minimum(np.maximum(guess, found.low), found.high))


def _narrowed(value: Floats, radius: Callable[[Floats], Floats], least: float) -> Interval:
    """The t in [least, 1] with |t - value| <= radius(t), for a convex radius. Each pass keeps all of them."""
    ends = np.array([[least], [1.0]])
    for _ in range(3):
        found = Interval.around(value, radius(ends).max(axis=0)).clipped(least, 1.0)
        ends = np.array(found[1:])
    return found


def _vague_unless(informed: Mask, found: Interval, least: float) -> Interval:
    """The whole range, for the groups of which nothing is known."""
    return Interval(*(np.where(informed, part, vague) for part, vague in zip(found, (0.0, least, 1.0), strict=True)))


def _radius(measured: Measured, slopes: Mapping[Total, Weight], confidence: float) -> Floats:
    return combined((measured.totals[total], slope) for total, slope in slopes.items()).error.radius(confidence)


def _worst(terms: list[tuple[Noisy, Weight]], count: Noisy, rows: float, confidence: float = 0.95) -> float:
    """The radius of a weighted sum of totals, over the least that `rows` rows are likely to be counted as."""
    counted = max(rows - float(count.error.radius(_NEARLY_SURE).max()), _TINY)
    return float(combined(terms).error.radius(confidence).max()) / counted
