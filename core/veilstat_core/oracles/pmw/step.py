"""One multiplicative update of weighted points toward many noisy marginals at once.

It minimizes the squared errors, each over its variance, plus a multiple of the new weights' relative entropy from the
old. The answer is the old weights times e to a sum of steps, one for each cell that a point is in. The steps come from
the dual problem, which is smooth and convex.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from veilstat_core.arrays import Array, Floats
from veilstat_core.compiled import kernel, reads, writes
from veilstat_core.oracles.pmw.descent import descend
from veilstat_core.oracles.pmw.marginals import Grid, Marginal
from veilstat_core.threads import in_runs

_RUN = 2**17
PENALTY = 20
"""An update hardly moves a cell with fewer rows than this many deviations of its noise, or with fewer points."""


@dataclass(frozen=True, eq=False)
class Measurement:
    marginal: Marginal
    counts: Floats
    variances: Floats
    """Zero for a cell that is taken to be empty. Only a marginal without knots may have one."""


@kernel(reads("uint16"), reads("float64"), writes("float64"))
def _add_up(places: Array, table: Floats, exponents: Floats) -> None:
    for i in range(len(places)):
        exponents[i] += table[places[i]]


class Step:
    def __init__(self, measurements: Sequence[Measurement], cells: Array, weights: Floats) -> None:
        self._marginals, self._weights = [m.marginal for m in measurements], weights
        self._places = {grid: grid.places(cells) for grid in dict.fromkeys(m.grid for m in self._marginals)}
        self._counts = np.concatenate([m.counts for m in measurements])
        variances = np.concatenate([m.variances for m in measurements])
        # However small the noise, a cell of few points is mostly chance, and steps that chased it would diverge.
        self._penalties = PENALTY * (variances / math.sqrt(np.median(variances)) + weights.mean())
        self._ends = np.cumsum([marginal.size for marginal in self._marginals])

    def solve(self, earlier: Floats, passes: int) -> Floats:
        """The steps after that many passes. They continue an update whose `earlier` steps the points already have."""
        masses = self._totals([marginal.unsigned for marginal in self._marginals], self._weights)
        scales = np.sqrt(masses + self._penalties)
        counts = self._counts - self._penalties * np.pad(earlier, (0, len(scales) - len(earlier)))

        def dual(scaled: Floats) -> tuple[float, Floats]:
            steps = scaled / scales
            weights = self._weights * np.exp(self.tilts(steps)[1])
            slope = self._totals(self._marginals, weights) - counts + self._penalties * steps
            return weights.sum() + steps @ (self._penalties * steps / 2 - counts), slope / scales

        steps: Floats = descend(dual, len(scales), passes) / scales
        return steps

    def tilts(self, steps: Floats) -> tuple[dict[Grid, Floats], Floats]:
        """The steps as a table on each grid, and each point's sum of them."""
        tables, exponents = {grid: np.zeros(grid.size) for grid in self._places}, np.zeros(len(self._weights))
        for marginal, end in zip(self._marginals, self._ends, strict=True):
            tables[marginal.grid] += marginal.expand(steps[end - marginal.size : end])

        def add_up(run: slice) -> None:
            for grid, table in tables.items():
                _add_up(self._places[grid][run], table, exponents[run])

        in_runs(add_up, len(exponents), _RUN)
        return tables, exponents.clip(-50, 50, out=exponents)

    def _totals(self, marginals: Sequence[Marginal], weights: Floats) -> Floats:
        grids, tables = list(self._places), dict[Grid, Floats]()

        def tally(run: slice) -> None:
            tables.update((grid, grid.tally(self._places[grid], weights)) for grid in grids[run])

        in_runs(tally, len(grids), 1 if len(weights) > _RUN else len(grids))
        return np.concatenate([marginal.reduce(tables[marginal.grid]) for marginal in marginals])
