"""Paid looks at where the rows really lie.

Each look is an ordinary question to the oracle, with a share chosen from forecasts and earlier answers. A look takes
only the share that its purpose needs, so on a long table all of them together cost almost nothing.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from veilstat_core.arrays import Array, Floats
from veilstat_core.compiled import kernel, reads, writes
from veilstat_core.data.expressions.positions import positions
from veilstat_core.means.matching import Matching
from veilstat_core.means.regions import Region, row_lengths
from veilstat_core.means.tails import clear_bins
from veilstat_core.oracles.protocol import Estimate
from veilstat_core.queries.base import BLOCK_CELLS, Query
from veilstat_core.queries.linear import Triangle
from veilstat_core.queries.totals import Count, TotalsQuery
from veilstat_core.queries.vectors import Vectors, clip_to_unit_ball

_LEAST_SHARE = 0.004
CENTRE_SHARE, _CENTRE_NOISE = 0.1, 0.04
"""The most that a look may cost, and the error, relative to the region, that is sharp enough for its purpose."""
_BULK_SHARE, _BULK_NOISE = 0.03, 0.005
_SHAPE_SHARE, _SHAPE_NOISE = 0.04, 0.13
"""For second moments, the noise is that of an eigenvalue, times the dimension."""
_MOST_ROTATED = 24
"""Beyond this dimension all second moments cost too much time, and only the diagonal is asked."""


@dataclass(frozen=True)
class Survey:
    matching: Matching
    vectors: Vectors

    def noise(self, query: Query, share: float) -> float:
        return float(self.matching.oracle.forecast(query, share).deviation[0])

    def centre(self, region: Region) -> Estimate:
        """A rough mean, in the region's coordinates."""
        query = region.query(self.vectors)
        return self._ask(query, min(self._needed(query, _CENTRE_NOISE / math.sqrt(query.size)), CENTRE_SHARE))

    def distances(self, region: Region, edges: Floats, share: float) -> Estimate:
        """The share of rows at each distance from the region's centre, in multiples of it. Bin i ends at edges[i]."""
        return self._ask(self._histogram(region, edges), share)

    def bulk(self, region: Region, least: float) -> float:
        """The multiple of `region`, from `least` to 2, that holds about 95% of the rows."""
        edges = np.geomspace(least, 2, 14)
        share = min(self._needed(self._histogram(region, edges), _BULK_NOISE), _BULK_SHARE)
        within = np.cumsum(clear_bins(self.distances(region, edges, share)))
        return float(edges[np.searchsorted(within, 0.95 * within[-1])]) if within[-1] else 1.0

    def spreads(self, region: Region, *, rotate: bool) -> tuple[Floats | None, Floats] | None:
        """The principal axes of the rows within `region`, and their root-mean-square offset along each.

        The axes are None where they are the coordinates. The whole is None where the budget is too small to see it.
        """
        size = self.vectors.size
        for full in (True, False) if rotate and size <= _MOST_ROTATED else (False,):
            count, spectral = (size * (size + 1) // 2, math.sqrt(2 * size)) if full else (size, 1)
            query = self._moments(region, count)
            needed = self._needed(query, _SHAPE_NOISE / size / spectral)
            if size > 1 and needed <= 3 * _SHAPE_SHARE:
                break
        else:
            return None
        answer = self._ask(query, min(needed, _SHAPE_SHARE))
        # A direction that noise hides is given room: its spread may be small and its tail still long.
        floor = 3 * spectral * float(answer.error.deviation.max()) + 1e-4 / size
        if not full:
            return None, region.axes * np.sqrt(np.maximum(answer.value, floor))
        values, vectors = np.linalg.eigh(Triangle(size).unpack(answer.value))
        basis, spreads, _ = np.linalg.svd(region.axes[:, None] * vectors * np.sqrt(np.maximum(values, floor)))
        return basis, spreads

    def _ask(self, query: Query, share: float) -> Estimate:
        return self.matching.oracle.ask(query, self.matching.spend(share))

    def _needed(self, query: Query, deviation: float) -> float:
        """The share at which each coordinate of `query` has that much noise."""
        return max(_LEAST_SHARE, float(min(self.noise(query, 1) / deviation, 1) ** (1 / self.matching.rate)))

    def _histogram(self, region: Region, edges: Floats) -> TotalsQuery:
        vectors = self.vectors

        def group(rows: Any) -> Array:
            blocks = rows.split(max(1, BLOCK_CELLS // vectors.size))
            radii = [row_lengths(region.inward(vectors.function(block)), region.ball) for block in blocks]
            return positions(edges[:-1], np.concatenate(radii))

        return TotalsQuery([Count()], group, len(edges))

    def _moments(self, region: Region, count: int) -> Query:
        """Products of pairs of a row's coordinates in the region, after it is clipped to the region."""
        diagonal = count == self.vectors.size

        def products(values: Floats) -> Floats:
            unit = clip_to_unit_ball(region.inward(values), 1, region.ball)
            _pair_products(unit, diagonal, out := np.empty((len(unit), count)))
            return out

        return self.vectors.map(products, count).within(1, 1 if diagonal else region.ball)


@kernel(reads("float64", 2), "boolean", writes("float64", 2))
def _pair_products(values: Floats, diagonal: bool, out: Floats) -> None:
    """Each row's squares, or the upper triangle of its outer product, as `Triangle` lays it out."""
    size = np.uint64(values.shape[1])
    for i in range(len(values)):
        place = np.uint64(0)
        for j in range(size):
            out[i, place] = values[i, j] * values[i, j]
            place += np.uint64(1)
            scaled, after = values[i, j] * math.sqrt(2), j + np.uint64(1)
            for k in range(np.uint64(0) if diagonal else size - after):
                out[i, place + k] = scaled * values[i, after + k]
            place += np.uint64(0) if diagonal else size - after
