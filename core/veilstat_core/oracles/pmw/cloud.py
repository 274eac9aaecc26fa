"""A log-linear model of the table, held as a cloud of weighted points, and fitted to noisy marginals.

Each step of the fit is a multiplicative update of the points' weights toward the measurements, held back by relative
entropy so that cells far smaller than their noise hardly move. Weights alone would soon rest on a few points. So
between steps the points are resampled, and each of their values is drawn afresh given the others (Gibbs sampling).
The model has no dependence that was not measured, and no table of all combinations is ever built.
"""

import math
from collections.abc import Sequence

import numpy as np

from veilstat_core.arrays import Array, Floats, Ints
from veilstat_core.compiled import kernel, reads, writes
from veilstat_core.data.rows import Rows
from veilstat_core.data.table import MAX_ROWS
from veilstat_core.oracles.pmw.axes import Axis
from veilstat_core.oracles.pmw.hypothesis import Hypothesis
from veilstat_core.oracles.pmw.marginals import MAX_ORDER, Grid, Marginal, tabulate
from veilstat_core.oracles.pmw.step import Measurement, Step
from veilstat_core.queries.base import RowFunction
from veilstat_core.threads import in_runs

_RUN = 2**13
_GOLDEN = (math.sqrt(5) - 1) / 2


@kernel(
    reads("uint16", 2),
    reads("int64", 2),
    reads("int64", 3),
    reads("float64", 2),
    reads("float64"),
    "int64",
    writes("uint16"),
)
def _redraw(
    cells: Array, others: Array, offsets: Array, factors: Floats, coins: Floats, first: int, drawn: Array
) -> None:
    """The bins on one axis of the points from `first` on.

    Term t contributes the row of `factors` that a point's other cells select.
    """
    bins = factors.shape[1]
    odds = np.empty(bins)
    for i in range(first, first + len(drawn)):
        odds[:] = 1.0
        for t in range(len(others)):
            row = factors[offsets[t, 0, cells[others[t, 0], i]] + offsets[t, 1, cells[others[t, 1], i]]]
            for b in range(bins):
                odds[b] *= row[b]
        total = 0.0
        for b in range(bins):
            total += odds[b]
            odds[b] = total
        mark, below = coins[i] * total, 0
        for b in range(bins):
            below += odds[b] < mark
        drawn[i - first] = below


class Cloud:
    """Points take a bin of each axis at `resolution`, and are stored as that bin's first cell."""

    def __init__(self, axes: Sequence[Axis], rows: float, resolution: int, points: int) -> None:
        self.axes, self.resolution, self._rng = axes, resolution, np.random.default_rng()
        self.grids = [Grid({i: axis.bins(resolution)}) for i, axis in enumerate(axes)]
        """Each axis alone."""
        self._firsts = [np.unique(grid.bins[i], return_index=True)[1] for i, grid in enumerate(self.grids)]
        self._potentials = {
            grid: np.log(np.bincount(grid.bins[i], axes[i].counts)) for i, grid in enumerate(self.grids)
        }
        self._cells, self.weights = np.zeros((len(axes), 1), np.uint16), np.array([rows])
        """In rows."""
        self._steps = np.zeros(0)
        self._renew(points)

    def predict(self, marginals: Sequence[Marginal]) -> list[Floats]:
        return tabulate(marginals, self._cells, self.weights)

    def approach(self, measurements: Sequence[Measurement]) -> None:
        """Fit well enough to judge what is still amiss: two full updates, after any that had to be cut short."""
        full = 0
        for _ in range(8):
            full += self._update(measurements, passes=10)
            if full == 2:
                break
            self._renew(len(self.weights))

    def settle(self, measurements: Sequence[Measurement], points: int) -> None:
        """Fit closely, and draw that many points."""
        # Noisy marginals contradict each other, and it takes many passes to weigh them. `finish` goes on from the last.
        for passes in (16, 16, 50):
            self._renew(len(self.weights))
            self._update(measurements, passes)
        self._renew(points)

    def sample(self, count: int) -> Rows:
        """That many rows of equal weight."""
        return self._values(self._cells[:, self._resampled(count)])

    def finish(self, measurements: Sequence[Measurement], derived: Sequence[RowFunction]) -> Hypothesis:
        """Give the points values, and correct what chance did in drawing them.

        Measurements that `settle` did not see come last. They may have further axes, whose cells `derived` gives.
        """
        points = self._values(self._cells)
        self._cells = np.vstack([self._cells, *(cell(points) for cell in derived)])
        for measurement in measurements:
            # Steps take many passes to empty a cell.
            if (empty := measurement.variances == 0).any():
                self.weights[empty[measurement.marginal.grid.places(self._cells)]] /= 1_000
        self._update(measurements, passes=40, continuing=True)
        return Hypothesis(points, self.weights / self.weights.max(), float(self.weights.sum()))

    def _values(self, cells: Array) -> Rows:
        """Values within these points' bins, drawn by each column's own shape."""
        columns = {
            axis.name: axis.draw(grid.bins[i], grid.bins[i][cells[i]], self._rng)
            for i, (axis, grid) in enumerate(zip(self.axes, self.grids, strict=True))
        }
        return Rows(columns)

    def _resampled(self, count: int) -> Ints:
        ends = np.cumsum(self.weights)
        marks: Floats = (np.arange(count) + self._rng.random()) * (ends[-1] / count)
        return np.searchsorted(ends[:-1], marks)

    def _renew(self, points: int) -> None:
        """Draw that many points of equal weight from the model."""
        self._cells = self._cells.take(self._resampled(points), axis=1)
        self.weights = np.full(points, self.weights.sum() / points)
        for axis in self._rng.permutation(len(self.axes)):
            self._cells[axis] = self._firsts[axis][self._drawn(axis)]

    def _drawn(self, axis: int) -> Array:
        terms, coins = self._terms(axis), self._coins(axis)
        drawn = np.empty(len(coins), np.uint16)
        in_runs(lambda run: _redraw(self._cells, *terms, coins, run.start, drawn[run]), len(drawn), _RUN)
        return drawn

    def _coins(self, axis: int) -> Floats:
        """A uniform number for each point, spread evenly among points that are alike on the other axes.

        Points are ranked along a Z-order curve, and each is a golden-ratio turn from the one before.
        """
        others = [other for other in self._rng.permutation(len(self.axes)) if other != axis]
        digits = [(depth, other) for depth in range(8) for other in others if 2**depth < self.grids[other].size]
        codes = dict[int, Ints]()
        for place, (depth, other) in enumerate(digits[:16]):
            digit = self.grids[other].bins[other] * 2 ** (depth + 1) // self.grids[other].size % 2
            codes[other] = codes.get(other, 0) + (digit << 15 - place)
        keys, coins = np.zeros(len(self.weights), np.uint16), np.empty(len(self.weights))
        for other, code in codes.items():
            keys += code.astype(np.uint16).take(self._cells[other])
        turns = self._rng.random() + _GOLDEN * np.arange(len(coins))
        coins[np.argsort(keys, kind="stable")] = turns - np.floor(turns)
        return coins

    def _update(self, measurements: Sequence[Measurement], passes: int, continuing: bool = False) -> bool:
        """One multiplicative update. False if it was cut short, to leave enough points with weight."""
        problem = Step(measurements, self._cells, self.weights)
        self._steps = problem.solve(self._steps if continuing else np.zeros(0), passes)
        tables, exponents = problem.tilts(self._steps)
        stride = 1.0
        while _evenness(weights := self.weights * np.exp(stride * exponents)) < _evenness(self.weights) / 4:
            stride *= 0.7
        rows = min(max(np.exp(exponents) @ self.weights, 1), MAX_ROWS)
        self.weights = weights * (rows / weights.sum())
        for grid, table in tables.items():
            self._potentials[grid] = self._potentials.get(grid, 0) + stride * table
        return stride == 1

    def _terms(self, axis: int) -> tuple[Array, Array, Floats]:
        """The arguments of `_redraw`: every potential that involves the axis, with that axis last."""
        involved = [(grid, table) for grid, table in self._potentials.items() if axis in grid.bins]
        others = np.zeros((len(involved), MAX_ORDER - 1), np.int64)
        offsets = np.zeros((*others.shape, max(len(each.counts) for each in self.axes)), np.int64)
        factors, start = [], 0
        for term, (grid, table) in enumerate(involved):
            turned = np.moveaxis(table.reshape(grid.shape), list(grid.bins).index(axis), -1)
            for slot, other in enumerate(other for other in grid.bins if other != axis):
                others[term, slot], bins = other, grid.bins[other]
                offsets[term, slot, : len(bins)] = bins * math.prod(turned.shape[slot + 1 : -1])
            rows = turned.reshape(-1, turned.shape[-1])
            factors.append(np.exp(rows - rows.max(axis=1, keepdims=True)).take(grid.bins[axis][self._firsts[axis]], 1))
            offsets[term, 0] += start
            start += len(rows)
        return others, offsets, np.concatenate(factors)


def _evenness(weights: Floats) -> float:
    """The effective number of points, over their number."""
    return float(weights.mean() ** 2 / np.mean(weights**2))
