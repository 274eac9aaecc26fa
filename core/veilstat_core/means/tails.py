"""What a noisy histogram of distances says about the rows that a clip would cut.

The best clip cuts fewer rows than a bin's noise, so the tail has to be extrapolated. A family of tails, from Pareto to
lighter than Gaussian, is weighed by how well each explains the bins.
"""

import numpy as np

from veilstat_core.arrays import Floats
from veilstat_core.oracles.protocol import Estimate

_STEPS = 6
"""Points within each bin."""
_CLEAR = 4
"""A bin stands out of its noise by this many deviations."""
_MISFIT = 0.3
"""How far, relative to its mass, a real bin may stray from a smooth tail."""
_SLOPES, _BENDS, _MASSES = (
    grid.reshape(-1, 1)
    for grid in np.meshgrid(np.geomspace(0.4, 60, 20), [0, 0.1, 0.3, 1, 3, 10, 30, 100], np.geomspace(0.4, 1.3, 6))
)
"""A tail has mass * exp(-slope * t - bend * t**2) of its rows beyond the log-distance t from where it starts."""


def clear_bins(histogram: Estimate) -> Floats:
    """The bins that stand out of their noise, and zeros for the others."""
    return histogram.value * (histogram.value > _CLEAR * histogram.error.deviation)


def likely_tails(histogram: Estimate, edges: Floats) -> tuple[Floats, Floats, Floats]:
    """(distances, the share of rows at each under each tail, each tail's probability). Bin i ends at edges[i]."""
    counted, noise, clear = histogram.value[1:], histogram.error.deviation[1:], clear_bins(histogram)[1:]
    fine = np.interp(np.arange(len(counted) * _STEPS + 1) / _STEPS, np.arange(len(edges)), edges)
    # The tail starts at the last edge beyond which rows are still plain to see.
    beyond = np.cumsum((counted * (counted > 2 * noise))[::-1])[::-1]
    first = max(0, int(np.count_nonzero(beyond > min(12 * noise.max(), 0.3))) - 1)
    past = np.maximum(np.log(fine / edges[first]), 0)
    surviving = max(beyond[first], noise.max()) * _MASSES * np.exp(-_SLOPES * past - _BENDS * past**2)
    surviving[:, -1] = 0
    shares = -np.diff(surviving).reshape(len(_MASSES), -1, _STEPS)
    binned = shares.sum(axis=2)
    variance = noise**2 + (_MISFIT * binned) ** 2
    surprise = ((counted - binned) ** 2 / variance + np.log(variance))[:, first:].sum(axis=1) / 2
    weights = np.exp(surprise.min() - surprise)
    shares += np.maximum(clear - binned, 0)[..., None] / _STEPS
    return fine[1:], shares.reshape(len(_MASSES), -1), weights / weights.sum()
