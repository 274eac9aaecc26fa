"""A session's first hypothesis, from marginals that are chosen and measured through a central oracle.

It finds each column's shape. Then, in each of a few rounds, it buys a noisy score of how badly the model fits each
candidate marginal, measures those with the most to gain, and fits again. Last come the residuals of any columns that
the others nearly determine. Every size and choice here is computed from the schema and from answers already paid for,
so the oracle's guarantee covers all of it.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from veilstat_core.arrays import Ints
from veilstat_core.data.schema import Column
from veilstat_core.oracles.pmw.axes import Axis
from veilstat_core.oracles.pmw.cloud import Cloud
from veilstat_core.oracles.pmw.hypothesis import MAX_POINTS, Hypothesis
from veilstat_core.oracles.pmw.marginals import MAX_ORDER, Grid, Marginal, Misfits, measure, tabulate
from veilstat_core.oracles.pmw.residuals import Residual, find_residuals, measure_residuals
from veilstat_core.oracles.pmw.selection import Selection
from veilstat_core.oracles.pmw.shapes import find_axes
from veilstat_core.oracles.pmw.step import Measurement
from veilstat_core.oracles.protocol import Oracle
from veilstat_core.queries.totals import Count, TotalsQuery

MAX_COLUMNS = 32
MAX_VALUES = 2**23
"""Points times columns."""
FEWEST_POINTS = 2**12
MAX_RESIDUALS = 4
RESIDUALS = 0.15
"""The part of the budget that goes to residuals, if there are any."""
ROUGH_SIGNAL = 500
"""The most rows over noise that a rough start is planned for."""
_SAMPLE = 2**14
_BOXES = 12


@dataclass(frozen=True)
class WarmStart:
    hypothesis: Hypothesis
    marginals: list[tuple[str, ...]]
    """The sets of columns that were measured together."""
    typical_error: float
    """A noisy estimate, in rows, of the hypothesis's error on a count with conditions on three columns."""


@dataclass(frozen=True)
class Plan:
    """How fine a model the rows and the budget can support."""

    resolution: int
    """The bins of a column."""
    zooms: int
    """How often a wide column's heavy cells are cut finer."""
    rounds: int
    picks: int
    """The marginals measured in a round."""
    scoring: float
    """The part of a round's budget that goes to choosing them."""
    points: int

    @classmethod
    def of(cls, rows: float, noise: float, columns: int, pure: bool) -> "Plan":
        """`noise` is the deviation of one count that had the whole budget."""
        # Split among many marginals, a pure epsilon goes less far than that one count suggests.
        signal = rows / max(noise * (4 if pure else 1), 1)
        bits = min(max(round(math.log2(signal / 6) / 2), 3), 7)
        return cls(
            resolution=2**bits,
            zooms=(bits - 1) // 2,
            rounds=min(max(round(math.log2(signal)) - 7, 2), 10, 2 * (columns - 1)),
            picks=math.ceil(columns * (0.6 if pure else 1.25)),
            scoring=min(columns * (0.025 if pure else 0.004), 0.3),
            points=int(min(max(min(12 * signal, 4 * rows), FEWEST_POINTS), MAX_POINTS, MAX_VALUES // columns)),
        )


def warm_start(oracle: Oracle, columns: Mapping[str, Column], share: float, *, rough: bool = False) -> WarmStart:
    """Spend `share` of a central oracle's allowance on a hypothesis over these columns.

    A `rough` one is coarse whatever the budget, and so takes little work.
    """
    population, pure = oracle.population, oracle.kind == "pure"
    small = share * (0.02 if pure else 0.004)
    counted = oracle.ask(TotalsQuery([Count()]), small)
    most = max((population.people + population.error) * population.max_rows, 1)
    rows = float(np.clip(counted.value[0] * population.people, 1, most))
    noise = _noise(oracle, share)
    plan = Plan.of(rows, max(noise, rows / ROUGH_SIGNAL) if rough else noise, len(columns), pure)
    left = share - 2 * small
    alone = left * max(0.12, 1 / len(columns) ** 1.5)

    axes, shapes = find_axes(oracle, columns, rows, alone, plan.zooms)
    model = Cloud(axes, rows, plan.resolution, max(plan.points // 4, FEWEST_POINTS))
    measurements = []
    for i, (grid, (counts, variances)) in enumerate(zip(model.grids, shapes, strict=True)):
        places = grid.bins[i].astype(np.uint16)
        measurements.append(Measurement(Marginal(grid), grid.tally(places, counts), grid.tally(places, variances)))
    model.approach(measurements)
    selection = Selection(oracle, model, plan.rounds * plan.picks)
    left -= alone
    residuals, for_residuals = list[Residual](), left * RESIDUALS
    for done in range(plan.rounds):
        if done == (plan.rounds + 1) // 2 and not rough:
            # A residual takes a marginal for each column, and is worth it if their noise is well below chance.
            room = math.sqrt(rows) / 4 / max(_noise(oracle, for_residuals / len(axes)), 1e-3)
            if wanted := min(int(room if pure else room**2), MAX_RESIDUALS):
                residuals = find_residuals(axes, model.sample(_SAMPLE), wanted)
            left -= for_residuals if residuals else 0
        budget = left / (plan.rounds - done)
        measurements += selection.buy(plan.picks, budget * plan.scoring, budget * (1 - plan.scoring))
        left -= budget
        model.approach(measurements)
    model.settle(measurements, plan.points)
    if residuals:
        measurements += measure_residuals(oracle, residuals, for_residuals)
    hypothesis = model.finish(measurements, [residual.cell for residual in residuals])

    names = list(dict.fromkeys(tuple(axes[i].name for i in which) for which, _ in selection.precisions))
    return WarmStart(hypothesis, names, _typical_error(oracle, axes, hypothesis, small))


def _noise(oracle: Oracle, share: float) -> float:
    """The deviation, in rows, of a count that has that share."""
    return float(oracle.forecast(TotalsQuery([Count()]), share).deviation[0]) * oracle.population.people


def _typical_error(oracle: Oracle, axes: Sequence[Axis], hypothesis: Hypothesis, share: float) -> float:
    """The hypothesis's error on random boxes, made by cutting each of three columns in three."""
    rng = np.random.default_rng()

    def thirds(axis: Axis) -> Ints:
        if axis.ordered:
            return np.unique(np.searchsorted(np.sort(rng.random(2)), axis.positions), return_inverse=True)[1]
        return rng.permutation(len(axis.counts)) % 3

    draws = (rng.permutation(len(axes))[:MAX_ORDER] for _ in range(_BOXES))
    boxes = [Marginal(Grid({i: thirds(axes[i]) for i in which})) for which in draws]
    cells = {i: axis.cell(hypothesis.points) for i, axis in enumerate(axes)}
    guesses = tabulate(boxes, cells, hypothesis.shares * hypothesis.rows)
    [(misfits, deviation)] = measure(oracle, Misfits([axis.cell for axis in axes], boxes, guesses), share)
    total = max(misfits.sum(), deviation * math.sqrt(_BOXES), 1)
    return float(total / sum(box.size for box in boxes) * math.sqrt(math.pi / 2))
