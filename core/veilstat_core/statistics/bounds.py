"""Finding, at a price, where values lie within bounds that are far too wide.

A histogram on a logarithmic scale finds the orders of magnitude that hold people, and an even one refines them. A tail
that is too thin to see through the noise is then extrapolated from the part of it that can be seen: a little for values
that stop short, and up to sixteen times as far for heavy tails. Only noisy counts are used.
"""

import math

import numpy as np

from veilstat_core.arrays import Floats
from veilstat_core.oracles.protocol import Oracle
from veilstat_core.queries.base import Predicate, RowFunction
from veilstat_core.statistics.histograms import UNGROUPED, counted, histogram
from veilstat_core.statistics.intervals import Noisy

_FALSE_ALARM = 1e-4
"""The chance that noise alone makes any empty order of magnitude look inhabited."""
_FINEST_OCTAVE = -40
_EVEN_BINS = 24


def find_bounds(
    oracle: Oracle, function: RowFunction, low: float, high: float, share: float, where: Predicate | None = None
) -> tuple[float, float] | None:
    """A range within [low, high] that holds nearly all values, or None if too few people have one to tell.

    `function` gives floats, with NaN for NULL. The ends are round numbers.
    """

    def count(edges: Floats) -> Noisy:
        return counted(oracle, histogram(function, edges[None, 1:-1], where, UNGROUPED), share / 2)[0]

    powers = 2.0 ** np.arange(_FINEST_OCTAVE, math.frexp(max(-low, high, 1.0))[1])
    edges = np.unique(np.clip([*-powers, 0, *powers, low, (low + high) / 2, high], low, high))
    if len(edges) < 3:
        return low, high
    octaves = count(edges)
    (inhabited,) = np.nonzero(octaves.value > octaves.error.radius(1 - 2 * _FALSE_ALARM / len(edges)))
    if not len(inhabited):
        return None

    edges = np.linspace(edges[inhabited[0]], edges[inhabited[-1] + 1], _EVEN_BINS + 1)
    # A tail is not carried across zero. Zero itself is in the bin just below it.
    if edges[0] >= -powers[0]:
        low = min(max(low, 0.0), high)
    if edges[-1] <= 0:
        high = max(min(high, 0.0), low)
    even = count(edges)
    visible = max(2.5 * math.sqrt(_EVEN_BINS / 3) * float(even.error.deviation.max()), 0.25)
    bottom, top = -_far_end(-edges[::-1], even.value[::-1], visible), _far_end(edges, even.value, visible)
    places = 1 - math.floor(math.log10(max(top - bottom, 1e-100)))
    step = 10.0**-places
    bottom, top = round(math.floor(bottom / step) * step, places), round(math.ceil(top / step) * step, places)
    return min(max(bottom, low), high), max(min(top, high), low)


def _far_end(edges: Floats, counts: Floats, visible: float) -> float:
    """Where the upper tail ends, judging by how far it runs while it thins from 4 * `visible` rows to `visible`."""
    beyond = np.maximum.accumulate(np.append(0.0, np.cumsum(counts[::-1])))
    half = beyond[-1] / 2
    middle, inner, outer = np.interp([half, min(4 * visible, half), min(visible, half)], beyond, edges[::-1])
    width = edges[1] - edges[0]
    stretch = np.clip((outer - middle + width) / (inner - middle + width), 1.0, 4.0)
    return (
        float(middle + (outer - middle + width) * stretch**2) if visible < half / 4 else float(2 * edges[-1] - edges[0])
    )
