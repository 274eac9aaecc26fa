"""An oracle's allowance, spent a little at a time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from veilstat_core.arrays import Floats
from veilstat_core.oracles.protocol import Estimate, Oracle
from veilstat_core.queries.base import Query, RowFunction
from veilstat_core.queries.model_rows import HalfOctaves
from veilstat_core.queries.totals import Count, TotalsQuery
from veilstat_core.queries.vectors import Vectors

_LEAST_NOISE = 1e-6
"""The precision to aim for when an oracle is exact, or nearly so."""
_EDGES = 2 ** (np.arange(-28, 20) / 2)
_TALLY_SHARES = 0.003, 0.02
_WIDEST_GAP = 3
_SURE = 1 - 1e-5
_USELESS = 0.08
"""A histogram with more noise than this, as a share of the rows, tells less than a guess does."""
_BIT_NOISE = 0.16
"""In a mean of signs, for one step of a bisection. It is skipped if noise would be twice this."""
_LEAST_BISECTED = 0.15
_MEDIAN_NOISE = 0.25
_SLOWEST_DECAY = 1.5
_FARTHEST = 2
"""How many times its own clip a tail is trusted to reach."""


@dataclass(frozen=True)
class Tail:
    """A `clip` that the share `beyond` of some sizes exceed, and the mean square of the sizes once clipped to it."""

    clip: float
    beyond: float
    mean_square: float
    heft: float
    """A high estimate of `beyond`, which counts the sizes that are too thinly spread to stand out of the noise."""
    decay: float = _SLOWEST_DECAY
    """Near the clip, the share that exceed a value falls as this power of it."""

    def excess(self, clip: float) -> float:
        """The mean of what a clip at least as high cuts off, if the tail goes on falling by the same power."""
        return float(self.heft * clip * (self.clip / clip) ** self.decay / (self.decay - 1))

    def balanced(self, noise: float) -> float:
        """The clip with the least sum of squares of `excess` and of `noise` times itself, not too far from ours."""
        odds = math.sqrt(self.decay - 1) * self.excess(self.clip) / (noise * self.clip)
        return self.clip * min(float(odds ** (1 / self.decay)), _FARTHEST)

    def extended(self, fraction: float) -> float:
        """The value that the smaller share `fraction` exceed, if the tail is exponential."""
        return self.clip * max(1.0, math.log(fraction) / math.log(min(self.beyond, 0.5)))


class Purse:
    def __init__(self, oracle: Oracle, left: float = 1.0) -> None:
        self.oracle, self.left = oracle, left

    def ask(self, query: Query, share: float) -> Estimate:
        self.left -= share
        return self.oracle.ask(query, share)

    def noise(self, size: int, share: float) -> float:
        """The deviation of each coordinate of a mean of vectors that are clipped to length 1."""
        query = Vectors.of_matrix("", size).within(1, 2)
        return max(float(self.oracle.forecast(query, share).deviation.max()), _LEAST_NOISE)

    def share_for(self, size: int, noise: float, limits: tuple[float, float]) -> float:
        """The share, within `limits`, at which `noise` gives that deviation."""
        least, most = limits
        return min(
            max(most * (self.noise(size, most) / noise) ** (1 if self.oracle.kind == "pure" else 2), least), most
        )

    def tail(self, sizes: RowFunction, fraction: float, guess: float) -> Tail | None:
        """The value that `fraction` of the rows exceed, from a histogram of logarithms that is laid around `guess`.

        If noise hides so small a fraction, it is the value for the least that shows. If noise hides all, it is None.
        """
        if (found := self._histogram(sizes, fraction, guess)) is None:
            return None
        edges, answer, counts = found
        noise, sure = float(answer.error.deviation.min()), answer.error.multiplier(_SURE)
        above = np.cumsum(counts[::-1])[::-1]
        allowed = min(max(fraction, noise * sure), above[0] * 0.9)
        last = int(np.flatnonzero(above > allowed)[-1])
        clip = float(edges[last] * 2 ** ((above[last] - allowed) / counts[last] / 2))
        mean_square = float(counts @ np.minimum(edges * 2**0.25, clip) ** 2 / above[0])
        # The octave that ends with the clip's bin, and the next one.
        near, far = answer.value[max(last - 1, 0) : last + 1].sum(), answer.value[last + 1 : last + 3].sum()
        far = max(far, 0) + noise + 1e-12
        decay = math.log2(max(near / far, 2**_SLOWEST_DECAY))
        heft = float(far / (1 - 2**-decay) * (2**0.5 * edges[last] / clip) ** decay)
        return Tail(clip, allowed, mean_square, heft, decay)

    def head(self, sizes: RowFunction, fraction: float, guess: float) -> tuple[float, float] | None:
        """A value with at least `fraction` of the rows under it, and how many are. None if noise hides all."""
        if (found := self._histogram(sizes, 1, guess)) is None:
            return None
        edges, _, counts = found
        below = np.cumsum(counts) / counts.sum()
        first = np.argmax(below >= fraction)
        return float(edges[first] * 2**0.5), float(below[first])

    def _histogram(self, sizes: RowFunction, fraction: float, guess: float) -> tuple[Floats, Estimate, Floats] | None:
        """The bins' lower edges, the answer and its believable counts, at a share that should show `fraction`."""
        edges = min(max(guess, 1e-40), 1e40) * _EDGES
        query = TotalsQuery([Count()], HalfOctaves(sizes, edges[0], len(edges)), len(edges))
        least, most = _TALLY_SHARES
        error = self.oracle.forecast(query, most)
        if (noise := float(error.deviation.max())) > _USELESS:
            return None
        share = most * (noise * error.multiplier(_SURE) / min(fraction, 0.04)) ** (1 if error.laplace else 2)
        answer = self.ask(query, min(max(share, least), most))
        counts = _believable(answer)
        return (edges, answer, counts) if counts.sum() >= 0.3 else None

    def bisect(self, sizes: RowFunction, fraction: float, guess: float) -> Tail | None:
        """Roughly the value that `fraction` of the rows exceed, sought from a tenth of `guess` upwards.

        Each step asks for one bit, which a small cohort can answer where a histogram would be all noise.
        """
        share, seen = self.share_for(1, _BIT_NOISE, _TALLY_SHARES), max(fraction, _LEAST_BISECTED)
        if self.noise(1, share) > 2 * _BIT_NOISE:
            return None
        value = min(max(guess, 1e-40), 1e40) / 2**1.5
        for step in (2, 2**0.5, 2**0.25):
            value *= step if self._lean(sizes, value, share) > 2 * seen - 1 else 1 / step
        return Tail(value, seen, value**2, seen)

    def median(self, sizes: RowFunction, guess: float, octaves: Sequence[float]) -> float:
        """Roughly the median, from one bit for each step. A step moves `guess` by at most so many `octaves`."""
        share = self.share_for(1, _MEDIAN_NOISE, (0.001, _TALLY_SHARES[1]))
        for step in octaves:
            guess *= 2 ** (step * min(max(1.5 * self._lean(sizes, guess, share), -1), 1))
        return guess

    def _lean(self, sizes: RowFunction, value: float, share: float) -> float:
        """The share of rows above `value`, less the share below."""
        below, above = self.ask(TotalsQuery([Count()], HalfOctaves(sizes, value / 2**0.5, 2), 2), share).value
        return float(above - below)


def _believable(histogram: Estimate) -> Floats:
    """The counts that stand out of the noise. Past the last that is beyond doubt, they end at the first wide gap.

    Otherwise two chance counts far out would now and then set a clip, and so a noise, hundreds of times too large.
    """
    likely, certain = (
        histogram.value > histogram.error.deviation * histogram.error.multiplier(1 - risk) for risk in (3e-3, 1e-9)
    )
    end = int(np.flatnonzero(certain)[-1] if certain.any() else histogram.value.argmax()) + 1
    while likely[end : end + _WIDEST_GAP].any():
        end += 1
    counts: Floats = np.where(likely & (np.arange(len(likely)) < end), histogram.value, 0)
    return counts
