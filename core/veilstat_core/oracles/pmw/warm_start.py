"""A session's first hypothesis, from marginals that are chosen and measured through a central oracle.

It finds each column's shape. Then, in each of a few rounds, it buys a noisy score of how badly the model fits each
candidate marginal, measures those with the most to gain, and fits again. Every size and choice here is computed from
the schema and from answers already paid for, so the oracle's guarantee covers all of it.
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
from veilstat_core.oracles.pmw.selection import Selection
from veilstat_core.oracles.pmw.shapes import find_axes
from veilstat_core.oracles.pmw.step import Measurement
from veilstat_core.oracles.protocol import Oracle
from veilstat_core.queries.totals import Count, TotalsQuery

MAX_COLUMNS = 32
MAX_VALUES = 2**23
"""Points times columns."""
FEWEST_POINTS = 2**12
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


def warm_start(oracle: Oracle, columns: Mapping[str, Column], share: float) -> WarmStart:
    """Spend `share` of a central oracle's allowance on a hypothesis over these columns."""
    population, count, pure = oracle.population, TotalsQuery([Count()]), oracle.kind == "pure"
    small = share * (0.02 if pure else 0.004)
    counted = oracle.ask(count, small)
    most = max((population.people + population.error) * population.max_rows, 1)
    rows = float(np.clip(counted.value[0] * population.people, 1, most))
    plan = Plan.of(rows, float(oracle.forecast(count, share).deviation[0]) * population.people, len(columns), pure)
    left = share - 2 * small
    alone = left * max(0.12, 1 / len(columns) ** 1.5)

    axes, shapes = find_axes(oracle, columns, rows, alone, plan.zooms)
    model = Cloud(axes, rows, plan.resolution, max(plan.points // 4, FEWEST_POINTS))
    measurements = []
    for i, (grid, (counts, deviation)) in enumerate(zip(model.grids, shapes, strict=True)):
        places, variances = grid.bins[i].astype(np.uint16), np.full(len(counts), deviation**2)
        measurements.append(Measurement(Marginal(grid), grid.tally(places, counts), grid.tally(places, variances)))
    model.approach(measurements)
    selection = Selection(oracle, model, plan.rounds * plan.picks)
    for _ in range(plan.rounds):
        budget = (left - alone) / plan.rounds
        measurements += selection.buy(plan.picks, budget * plan.scoring, budget * (1 - plan.scoring))
        model.approach(measurements)
    hypothesis = model.settle(measurements, plan.points)

    names = list(dict.fromkeys(tuple(axes[i].name for i in which) for which, _ in selection.precisions))
    return WarmStart(hypothesis, names, _typical_error(oracle, axes, hypothesis, small))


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
