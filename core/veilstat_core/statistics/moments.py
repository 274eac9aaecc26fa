"""Counts, sums and means, from noisy totals.

The work is done on variables scaled to [-1, 1]. There a mean m makes S - mN a sum of noise alone, for a noisy sum S and
count N, and the interval is the set of m for which that is plausible (Fieller's method). An interval describes the
clipped rows of the table itself: it counts the privacy noise, and no sampling error.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np

from veilstat_core.arrays import Floats, Mask
from veilstat_core.data.expressions import Expression
from veilstat_core.statistics.intervals import Interval, Noisy, Weight, combined
from veilstat_core.statistics.totals import Measured, Needs, Total, Variable

TYPICAL_MEAN = 0.6
"""How far from the centre a scaled mean is taken to be when the budget is split. Any mean then has a standard error
within 27% of the best split's, and one at an end of its range within 4%."""
NEARLY_SURE = 0.998
"""The confidence of the intervals on which only second-order terms depend."""
TINY = 1e-9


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
        return {self._total(*self.variables): 1.0, self._total(): TYPICAL_MEAN}

    def estimate(self, measured: Measured, confidence: float) -> Interval:
        (x,) = self.variables
        mean = ratio(measured.totals[self._total(x)], measured.totals[self._total()], confidence)
        return mean.scaled(x.half, x.centre).clipped(x.low, x.high)

    def promise(self, forecast: Measured, rows: float | None) -> float | None:
        (x,) = self.variables
        total, count = forecast.totals[self._total(x)], forecast.totals[self._total()]
        return None if rows is None else x.half * min(worst_radius([(total, 1.0), (count, 1.0)], count, rows), 1.0)


def ratio(total: Noisy, count: Noisy, confidence: float) -> Interval:
    """The mean of values in [-1, 1], from their noisy total and count."""
    rows = np.maximum(count.value, TINY)

    def radius(mean: Floats) -> Floats:
        return combined([(total, 1.0), (count, mean)]).error.radius(confidence) / rows

    found = vague_unless(count.value > TINY, narrowed(total.value / rows, radius, -1.0), -1.0)
    # Where the count is lost in the noise, the middle of the range is a better guess than the ratio.
    guess = total.value * rows / (rows**2 + total.error.deviation**2)
    return found._replace(value=np.minimum(np.maximum(guess, found.low), found.high))


def narrowed(value: Floats, radius: Callable[[Floats], Floats], least: float) -> Interval:
    """The t in [least, 1] with |t - value| <= radius(t), for a convex radius. Each pass keeps all of them."""
    ends = np.array([[least], [1.0]])
    for _ in range(3):
        found = Interval.around(value, radius(ends).max(axis=0)).clipped(least, 1.0)
        ends = np.array(found[1:])
    return found


def vague_unless(informed: Mask, found: Interval, least: float) -> Interval:
    """The whole range, for the groups of which nothing is known."""
    return Interval(*(np.where(informed, part, vague) for part, vague in zip(found, (0.0, least, 1.0), strict=True)))


def worst_radius(terms: list[tuple[Noisy, Weight]], count: Noisy, rows: float, confidence: float = 0.95) -> float:
    """The radius of a weighted sum of totals, over the least that `rows` rows are likely to be counted as."""
    counted = max(rows - float(count.error.radius(NEARLY_SURE).max()), TINY)
    return float(combined(terms).error.radius(confidence).max()) / counted
