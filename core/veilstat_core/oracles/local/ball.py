"""Means of vectors in the unit l2 ball."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from scipy.special import expit, ndtri

from veilstat_core.arrays import Array, Floats, Ints
from veilstat_core.oracles.local.rotation import CompiledCap
from veilstat_core.oracles.local.summary import Summary, ladder
from veilstat_core.privacy.randomizers.cap import Cap, fewest_axes

_MOST_AXES = 512
_MOST_WORK = 4096
"""The most axes, and axes times draws, unless the vectors themselves are longer."""
_WORK_EXPONENT = 0.1
"""Twice the work must take 7% off the variance."""


@dataclass(frozen=True)
class BallEstimator:
    randomizer: Cap

    @property
    def cells(self) -> int:
        return self.randomizer.axes * self.randomizer.draws

    @cached_property
    def _alignment(self) -> float:
        """A reported direction's mean is this multiple of the input."""
        cap = self.randomizer
        return cap.response.signal * _nearness(cap.axes, cap.width)

    @cached_property
    def promised(self) -> Summary:
        """The noise bound holds for each coordinate. The spread is the coordinates' average."""
        noise = 1 / (self.cells * self._alignment**2)
        return Summary(1.0, 0.0, noise, 1 / self.randomizer.size, math.sqrt(noise))

    @property
    def usual_variance(self) -> float:
        return float(self.promised.noise)

    def tally(self, symbols: Ints, coins: Array) -> Ints:
        directions = self.randomizer.directions(symbols, coins)
        directions = np.einsum("ijk->ik", directions, dtype=np.int64)
        return np.concatenate([directions.sum(axis=0), np.einsum("ik,ik->k", directions, directions)])

    def summary(self, tally: Ints, people: int) -> Summary:
        cap = self.randomizer
        unit = 1 / (cap.draws * cap.direction_length * self._alignment)
        sums, squares = tally.reshape(2, -1)
        return self.promised.measured(people, sums * unit / people, squares * unit**2 / people)


@lru_cache(maxsize=1024)
def best_for_ball(size: int, epsilon: float) -> BallEstimator:
    """The cap with the least variance for its work."""

    def best_width(axes: int, draws: int) -> BallEstimator:
        widths, nearness = _widths(axes)
        odds = widths * math.expm1(min(epsilon / draws, 40))
        width = int(widths[np.argmax(nearness * odds / (odds + 2 * axes))])
        return BallEstimator(CompiledCap(epsilon=epsilon, draws=draws, size=size, axes=axes, width=width))

    fewest = fewest_axes(size)
    doublings = max(1, _MOST_AXES // fewest).bit_length()
    options = [
        best_width(axes, draws)
        for axes in (fewest << doubling for doubling in range(doublings))
        for draws in ladder(max(1, min(_MOST_WORK // axes, int(epsilon / 2))))
    ]
    return min(options, key=lambda option: option.usual_variance * option.cells**_WORK_EXPONENT)


@lru_cache(maxsize=32)
def _widths(axes: int) -> tuple[Ints, Floats]:
    widths = ladder(axes - 1, 1.1)
    return np.array(widths), np.array([_nearness(axes, width) for width in widths])


@lru_cache(maxsize=4096)
def _nearness(axes: int, width: int) -> float:
    """The mean of the `width` largest magnitudes among a uniform unit vector's coordinates.

    For a normal vector, the tail probability of the next largest has a beta distribution, and those above it are
    independent draws from that tail. A normal vector's length is independent of its direction, and is divided out.
    """
    above, below = width + 1, axes - width
    log_odds = math.log(above / below) + math.sqrt(1 / above + 1 / below) * np.linspace(-20, 20, 161)
    tail = expit(log_odds)
    log_density = above * np.log(tail) + below * np.log(expit(-log_odds))
    tail_mean = math.sqrt(2 / math.pi) * np.exp(-(ndtri(tail / 2) ** 2) / 2) / tail
    length = math.sqrt(2) * math.exp(math.lgamma((axes + 1) / 2) - math.lgamma(axes / 2))
    return float(np.average(tail_mean, weights=np.exp(log_density - log_density.max()))) / length
