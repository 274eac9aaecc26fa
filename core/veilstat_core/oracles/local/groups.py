"""Counts and sums by group, as the frequencies of categories.

A row's value is rounded at random to 0 or to one of a few levels. Its category is the pair of its group and its level,
or a last, spare one if it adds nothing. A person reports `draws` of their `max_rows` places for rows.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from veilstat_core.arrays import Array, Floats, Ints
from veilstat_core.oracles.local.frequencies import Frequencies, frequency_options
from veilstat_core.oracles.local.summary import UNSEEN, Numbers, Summary, ladder
from veilstat_core.privacy.randomizers.response import Randomizer, random_words, rounded

_MOST_CATEGORIES = 2**16
"""No finer levels are tried once there are this many categories."""
_MOST_DRAWS = 64


@dataclass(frozen=True)
class Levels:
    """`steps` even steps from 0 to each end of a span within [-1, 1]."""

    low: float = 0.0
    high: float = 1.0
    steps: int = 1
    exact: bool = True
    """Whether every value is 0 or a level already."""

    @cached_property
    def values(self) -> Floats:
        rungs = np.arange(1, self.steps + 1) / self.steps
        return np.concatenate([end * rungs for end in (self.high, self.low) if end])

    def nearby(self, values: Floats) -> Ints:
        """The position in `self.values` of each value's random rounding, or -1 where that is 0."""
        if self.exact:
            return np.not_equal(values, 0).astype(np.int64) - 1
        negative = values < 0
        ends = np.where(negative, self.low or -1.0, self.high or 1.0)
        rungs = np.minimum(rounded(values / ends * self.steps, random_words(len(values))), self.steps)
        return np.where(negative & (rungs > 0), len(self.values) - self.steps + rungs - 1, rungs - 1)


@dataclass(frozen=True)
class GroupEstimator:
    """Estimates each group's sum for a person, divided by `max_rows`."""

    frequencies: Frequencies
    groups: int
    levels: Levels
    max_rows: int

    @property
    def randomizer(self) -> Randomizer:
        return self.frequencies.randomizer

    @property
    def cells(self) -> int:
        return self.randomizer.draws

    @cached_property
    def promised(self) -> Summary:
        values = self.levels.values
        noise = max(np.max(self._response_variance(values, values**2)), self._response_variance(0.0, 0.0))
        return self._summary(1.0, 0.0, noise, (self.levels.high - self.levels.low) ** 2 / 4, 1.0)

    @cached_property
    def usual_variance(self) -> float:
        values, share = self.levels.values, 1 / self.groups
        mean, square = share * float(values.mean()), share * float(np.square(values).mean())
        spread = min(square, (self.levels.high - self.levels.low) ** 2 / 4)
        return float(self._summary(1.0, 0.0, self._response_variance(mean, square), spread, share / 4).noise)

    def tally(self, symbols: Ints, coins: Array) -> Ints:
        return self.frequencies.tally(symbols, coins)

    def summary(self, tally: Ints, people: int) -> Summary:
        values, draws = self.levels.values, people * self.randomizer.draws
        shares = self.frequencies.estimate(tally, draws)[: self.groups * len(values)].reshape(self.groups, -1)
        possible = np.maximum(shares, 0.0)
        possible /= np.maximum(possible.sum(axis=1, keepdims=True), 1.0)
        mean, square, unseen = possible @ values, possible @ values**2, UNSEEN / people
        noise = self._response_variance(mean, square)
        spread = np.minimum(square - mean**2 + unseen, (self.levels.high - self.levels.low) ** 2 / 4)
        return self._summary(people, shares @ values, noise, spread, possible.sum(axis=1) + unseen)

    def _response_variance(self, mean: Numbers, square: Numbers) -> Numbers:
        """For one draw in a group whose levels have this mean and mean square, counting other groups' draws as 0."""
        values, miss, gap = self.levels.values, self.frequencies.miss, self.frequencies.gap
        total, squares = float(values.sum()), float(values @ values)
        apart = miss * (1 - miss) * squares + gap * (1 - gap - 2 * miss) * square
        together = miss**2 * (squares - total**2) + 2 * miss * gap * (square - total * mean)
        return np.maximum(apart + self.frequencies.exclusion * together, 0.0) / gap**2

    def _summary(self, people: float, mean: Numbers, response: Numbers, spread: Numbers, share: Numbers) -> Summary:
        """Rounding and the choice among a person's rows are part of `spread`, but stay when everyone is asked."""
        draws, rows = self.randomizer.draws, self.max_rows
        rounding = 0.0 if self.levels.exact else np.minimum(share, 0.25) / self.levels.steps**2
        blur = np.minimum(spread, rounding + spread * (rows - draws) / max(rows - 1, 1)) / draws
        return Summary(people, mean, response / draws + blur, spread - blur, 1 / (self.frequencies.gap * draws))


@lru_cache(maxsize=1024)
def best_for_groups(
    groups: int, epsilon: float, span: tuple[float, float] | None, max_rows: int, spare: bool
) -> GroupEstimator:
    """The estimator with the least variance for sums of values in `span`, or for counts if that is None."""
    choices = [Levels()]
    if span:
        finest = max(1, min(_MOST_CATEGORIES // (2 * groups), int(2 ** min(epsilon / 2, 12))))
        choices = [Levels(*span, steps, exact=False) for steps in ladder(finest, 2)]
    options = []
    for levels in choices:
        for draws in ladder(max(1, min(max_rows, _MOST_DRAWS, int(epsilon))), 2):
            ways = frequency_options(groups * len(levels.values) + spare, epsilon, draws)
            # The variance of a sum over many levels is known exactly only under k-ary response.
            options += [
                GroupEstimator(way, groups, levels, max_rows) for way in (ways[:1] if levels.steps > 1 else ways)
            ]
    return min(options, key=lambda option: option.usual_variance)
