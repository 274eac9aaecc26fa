"""Fitting a region to the rows: its centre, then its shape, then its size.

Nothing here bears on privacy or on the truth of an error bound. A badly fitted region only costs accuracy.
"""

import math
from dataclasses import dataclass

import numpy as np

from veilstat_core.arrays import Floats
from veilstat_core.means.matching import Matching
from veilstat_core.means.regions import Region, Support, shaped_axes
from veilstat_core.means.survey import Survey
from veilstat_core.means.tails import likely_tails
from veilstat_core.norms import length, stretch
from veilstat_core.queries.totals import Count, TotalsQuery

_TAIL_SHARE = 0.06
_EXTENT = 0.7
"""Rows are expected as far out as this many spreads, over the cube root of the share that noise hides."""
_COHERENCE = 0.5
"""How much of what is cut from single rows is left in their mean."""
_LUMP = 1.7
"""The harm to fear from a lump, in multiples of the noise that it would take to cover it."""
_HIDING = 20_000
"""A lump may hide as far out as this many times the region's size, times the share that noise hides."""
_PROMISE = 0.85
"""A region is looked into further only if it could bring the error down to this fraction."""
_SMALLEST = 0.8
"""The least size that is tried, as a multiple of the typical row's distance."""


@dataclass(frozen=True)
class Fitting:
    survey: Survey
    support: Support

    @property
    def matching(self) -> Matching:
        return self.survey.matching

    def fit(self, safe: Region, mean: Floats, blur: float) -> Region | None:
        """A region that promises less error than `safe`, if one is found.

        `mean` is a rough mean, and `blur` its error as a multiple of `safe`.
        """
        mean, bulk = self._located(safe, mean, blur)
        # Spreads that cannot be measured follow the declared ranges, with the typical row halfway out.
        ranges = np.maximum(self.support.high - self.support.low, 1e-30)
        guess = None, ranges / length(ranges / bulk.axes, bulk.ball) / 2
        basis, spreads = self.survey.spreads(bulk, rotate=self.support.norm == 2) or guess
        region = self._shaped(mean, basis, spreads, bulk.ball)
        if not self._promising(region, safe, mean):
            return None
        region, error = self._sized(region)
        return region if self._outlook(region, error, mean) < self._outlook(safe, self.noise(safe), mean) else None

    def noise(self, region: Region) -> float:
        """The error of a mean that is asked in `region` with all that is left."""
        return region.noise(self.matching.oracle, self.survey.vectors, self.support.norm, self.matching.left)

    def _located(self, safe: Region, mean: Floats, blur: float) -> tuple[Floats, Region]:
        """The mean, and a region about it that holds most rows. While its own error fills that, it is refined."""
        ball = 1 if self.matching.oracle.kind == "pure" else 2
        region = Region(mean, safe.axes * stretch(len(mean), safe.ball, ball), ball)
        for last in (False, False, True):
            multiple = self.survey.bulk(region, min(blur, 0.1))
            region = region.scaled(multiple)
            if last or multiple > min(3 * blur, 0.2) or self.matching.left < 0.8:
                break
            region = region.scaled(1.5)
            answer = self.survey.centre(region)
            region = Region(self.support.clamp(region.centre + region.offset(answer.value)), region.axes, ball)
            blur = length(answer.error.deviation, ball)
        return region.centre, region

    def _shaped(self, mean: Floats, basis: Floats | None, spreads: Floats, ball: float) -> Region:
        """The best shape for rows with these spreads, with the typical row on its edge.

        Where a bound cuts one tail short, the other is likely to be long, and the centre leans towards it.
        """
        extent = spreads * _EXTENT * max(self._count_noise, 1e-9) ** (-1 / 3)
        ahead, behind = self.support.room(mean, basis)
        lean = (np.minimum(ahead, extent) - np.minimum(behind, extent)) / 2
        axes = shaped_axes(np.hypot(spreads, lean), ball, self.support.norm)
        return Region(mean + (lean if basis is None else basis @ lean), axes, ball, basis)

    def _promising(self, region: Region, safe: Region, mean: Floats) -> bool:
        """Whether some multiple of `region` would clearly beat `safe`, if the rows had no tail that can be seen."""
        best = float(self._unseen_errors(region, np.geomspace(1, 30, 60)).min())
        return self._outlook(region, best, mean) < _PROMISE * self._outlook(safe, self.noise(safe), mean)

    def _sized(self, region: Region) -> tuple[Region, float]:
        """The multiple of `region` that best trades clipping against noise, and the error to expect of it."""
        support, norm = self.support, self.support.norm
        reach = length(np.maximum(*support.room(region.centre, region.basis)) / region.axes, region.ball)
        span = min(max(reach / _SMALLEST, 1.5), 1e6)
        # Bins widen outwards, because rows crowd near the edge and thin out beyond it.
        edges = _SMALLEST * span ** (np.linspace(0, 1, 10 + int(2 * math.log(span))) ** 1.7)
        sizes, shares, weights = likely_tails(self.survey.distances(region, edges, _TAIL_SHARE), edges)
        typical_axis = length(region.axes**2, norm) / length(region.axes, norm)
        offsets = np.minimum(sizes * typical_axis, support.farthest(region.centre))
        cut = np.maximum(1 - sizes / sizes[:, None], 0) * offsets[:, None]
        bias = np.sqrt(weights @ (_COHERENCE * shares @ cut) ** 2)
        best = np.hypot(bias, sizes * self.noise(region)).argmin()
        return region.scaled(float(sizes[best])), math.hypot(bias[best], self._unseen_errors(region, sizes)[best])

    def _unseen_errors(self, region: Region, sizes: Floats) -> Floats:
        """For each multiple of `region`, its noise together with the risk of a lump of rows too small to be seen.

        Such lumps sit at a declared bound, and are less likely the further that is from the other rows.
        """
        main = region.axes.argmax()
        room = max(float(np.maximum(*self.support.room(region.centre, region.basis))[main]), 1e-100)
        held = sizes * region.axes[main]
        likelihood = np.minimum(1, _HIDING * self._count_noise * held / room)
        deviation = self.survey.noise(region.query(self.survey.vectors), self.matching.left)
        lump = _LUMP * deviation * np.maximum(room - held, 0) * likelihood
        errors: Floats = np.hypot(sizes * self.noise(region), lump)
        return errors

    def _outlook(self, region: Region, error: float, mean: Floats) -> float:
        return self.matching.outlook(error, length(mean - region.centre, self.support.norm))[0]

    @property
    def _count_noise(self) -> float:
        """The noise of a share of the rows, at the whole allowance: how much of a tail stays unseen."""
        return self.survey.noise(TotalsQuery([Count()]), 1)
