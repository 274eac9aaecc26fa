"""Columns that the others nearly determine, and measurements of what is left of them.

Such rows lie in a thin band, which cuts across the cells of every marginal. A regression turns on where they lie within
it, and on the few that lie outside. So the residual of a linear fit to the hypothesis is taken as one more column. It
is a function of one row and of paid answers, and its marginals are priced like any others.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from veilstat_core.arrays import Array, Floats, Mask
from veilstat_core.data.expressions.positions import positions
from veilstat_core.data.rows import Rows
from veilstat_core.oracles.pmw.axes import Axis
from veilstat_core.oracles.pmw.marginals import PIECES, Grid, Marginal, Marginals, measure
from veilstat_core.oracles.pmw.step import Measurement
from veilstat_core.oracles.protocol import Oracle

UNEXPLAINED = 1 / 3
"""The most of a column's variance that its residual may have."""
CLIP = 3
"""In deviations of the residual."""
TRUST = 30
"""Marginals are fitted over many updates and residuals in only one, so their variances are divided by this."""
_KNOTS = (0.001, 0.5, 0.95, 0.995, 0.9998)
"""As quantiles. They reach far into the tails, whose few rows weigh much in a slope."""
_LEVELS = 8
"""The resolution at which categories enter a fit."""
_OUTER = CLIP * 1.5 ** np.arange(7)
_EDGES = np.union1d(np.r_[-_OUTER, _OUTER], np.arange(-CLIP, CLIP, 0.25))
_BANDS = np.append(np.searchsorted(np.r_[-_OUTER[::-1], 1 - CLIP : CLIP, _OUTER], [*_EDGES, np.inf]), 0)
"""Each cell's band: one deviation wide in the middle, and ever wider outside. NULL has the last cell and band."""
_BANDS[-1] = _BANDS.max() + 1
_CLIPPED = np.r_[-1, ((_EDGES[:-1] + _EDGES[1:]) / 2 / CLIP).clip(-1, 1), 1, 0]


@dataclass(frozen=True, eq=False)
class Residual:
    """A column less its fit, in deviations. It is a sum of a term for each axis."""

    axes: Sequence[Axis]
    target: int
    slopes: Floats
    effects: Sequence[Floats]
    """For each axis, what each of its cells adds."""

    def cell(self, rows: Rows) -> Array:
        # Row by row, and with no matrix product, whose rounding could depend on a row's place among the others.
        total = np.zeros(len(rows))
        for axis, slope, effects in zip(self.axes, self.slopes, self.effects, strict=True):
            total += effects[axis.cell(rows)] + slope * _numbers(axis, rows)
        return np.where(np.isnan(total), len(_EDGES) + 1, positions(_EDGES, total)).astype(np.uint16)


def find_residuals(axes: Sequence[Axis], points: Rows, most: int) -> list[Residual]:
    """The residuals of up to `most` columns, the best determined first. Points weigh the same."""
    levels = [_levels(axis) for axis in axes]
    blocks = [
        sparse.eye_array(level.max() + 1, format="csr")[level[axis.cell(points)]]
        for axis, level in zip(axes, levels, strict=True)
    ]
    numbers = np.column_stack([_numbers(axis, points) for axis in axes])
    design = sparse.hstack([sparse.csr_array(numbers), *blocks], "csr")
    owners = np.r_[: len(axes), np.repeat(np.arange(len(axes)), [block.shape[1] for block in blocks])]
    found, moments = [], (design.T @ design).toarray()
    for target, axis in enumerate(axes):
        known = axis.cell(points) < len(axis.edges) - 1
        if axis.ordered and known.sum() > 10 * len(owners) and (spread := numbers[known, target].std()) > 1e-9:
            weights, deviation = _fit(design, moments, known, target, owners != target)
            if deviation**2 < UNEXPLAINED * spread**2:
                weights /= max(deviation, spread / 1_000)
                effects = [weights[owners == i][1:][level] for i, level in enumerate(levels)]
                effects[target][len(axis.edges) - 1 :] = np.nan
                found.append((deviation / spread, Residual(axes, target, weights[: len(axes)], effects)))
    return [residual for _, residual in sorted(found, key=lambda pair: pair[0])[:most]]


def measure_residuals(oracle: Oracle, residuals: Sequence[Residual], share: float) -> list[Measurement]:
    """Each residual's bands, and its clipped sum along each other column. Residuals are numbered after the axes."""
    axes, targets, marginals = residuals[0].axes, {residual.target for residual in residuals}, []
    for number, residual in enumerate(residuals, len(axes)):
        marginals.append(Marginal(Grid({number: _BANDS})))
        for i, axis in enumerate(axes):
            if i not in targets:
                marginals.append(_sums_along(axis, i, number, power=1, weight=1))
            elif i != residual.target:
                # The slope along the band matters most, and its width there keeps the clip from biasing that.
                marginals.append(_sums_along(axis, i, number, power=1, weight=2))
                marginals.append(_sums_along(axis, i, number, power=2, weight=0.5))
    cells = [axis.cell for axis in axes] + [residual.cell for residual in residuals]
    answers = measure(oracle, Marginals(cells, marginals), share)
    measurements = []
    for marginal, (counts, deviation) in zip(marginals, answers, strict=True):
        empty = np.zeros(len(counts), bool) if marginal.knots else _empty_bands(counts, deviation)
        variances = np.where(empty, 0, deviation**2 / TRUST)
        measurements.append(Measurement(marginal, np.where(empty, 0, counts), variances))
    return measurements


def _sums_along(axis: Axis, i: int, number: int, power: int, weight: float) -> Marginal:
    """The sums of a power of clipped residual `number`, at each level or knot of axis `i`."""
    bins = axis.bins(128 if axis.ordered else 64)
    knots = {i: axis.knots_at(bins, _KNOTS)} if axis.ordered else {}
    shares = Marginal(Grid({i: bins}), knots).reduce(np.bincount(bins, axis.counts) / axis.counts.sum())
    # A cell's noise costs a regression in inverse proportion to its rows, unless they are too few to measure.
    weight *= math.sqrt(np.sum(shares / (shares + 0.001) ** 2)) / 20
    pieces = np.rint(_CLIPPED**power * PIECES).astype(np.int64)[None]
    return Marginal(Grid({i: bins, number: np.arange(len(_CLIPPED))}), knots | {number: pieces}, weight)


def _empty_bands(counts: Floats, deviation: float) -> Mask:
    """The outermost bands, as far in as noise could account for them. A few made-up rows there would tilt a slope."""
    empty = np.zeros(len(counts), bool)
    for inward in (np.arange(len(_OUTER)), len(counts) - 2 - np.arange(len(_OUTER))):
        empty[inward] = np.cumsum(counts[inward] > 3 * deviation) == 0
    return empty


def _numbers(axis: Axis, rows: Rows) -> Floats:
    """An ordered column's values, from 0 to 1. NULL and categories are 0."""
    if not axis.ordered:
        return np.zeros(len(rows))
    low, high = axis.column.low, axis.column.high
    return np.nan_to_num((rows.numbers(axis.name, axis.column) - low) / max(high - low, 1e-300))


def _levels(axis: Axis) -> Array:
    """The cells that share an effect: a category's, or all of an ordered column's but NULL."""
    return (np.arange(len(axis.counts)) >= len(axis.edges) - 1).astype(int) if axis.ordered else axis.bins(_LEVELS)


def _fit(design: sparse.csr_array, moments: Floats, known: Mask, target: int, free: Mask) -> tuple[Floats, float]:
    """The weights that give one column's residual, and its deviation. Stray points are left out of both."""
    weights, kept = np.eye(len(moments))[target], known
    for _ in range(3):
        dropped = design[~kept]
        left = moments - (dropped.T @ dropped).toarray()
        scales = np.sqrt(moments.diagonal()[free]) + 1e-100
        scaled = left[free][:, free] / scales / scales[:, None] + 1e-10 * np.eye(len(scales))
        weights[free] = -np.linalg.solve(scaled, left[free, target] / scales) / scales
        residuals = design @ weights
        deviation = math.sqrt(np.mean(residuals[kept] ** 2))
        kept = known & (abs(residuals) <= 4 * deviation)
    return weights, deviation
