"""A session's first hypothesis, from marginals that are chosen and measured through a central oracle.

It finds each column's shape. Then, in each of a few rounds, it buys a noisy score of how badly the model fits each
candidate marginal, measures those with the most to gain, and fits again. Every size and choice here is computed from
the schema and from answers already paid for, so the oracle's guarantee covers all of it.
"""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from veilstat_core.arrays import Floats, Ints
from veilstat_core.data.schema import Column
from veilstat_core.oracles.pmw.axes import Axis
from veilstat_core.oracles.pmw.hypothesis import MAX_POINTS, Hypothesis
from veilstat_core.oracles.pmw.marginals import Marginal, Marginals, Misfits, measure
from veilstat_core.oracles.pmw.mixture import P, Measurement, Mixture
from veilstat_core.oracles.pmw.shapes import find_axes
from veilstat_core.oracles.protocol import Oracle
from veilstat_core.queries.totals import Count, TotalsQuery

MAX_COLUMNS = 32
MAX_POINT_BYTES = 2**25
COUNTING, TESTING = 0.004, 0.004

Choice = tuple[tuple[int, ...], int]
"""A marginal's axes and its resolution."""


@dataclass(frozen=True)
class WarmStart:
    hypothesis: Hypothesis
    marginals: list[tuple[str, ...]]
    """The sets of columns that were measured together."""
    typical_error: float
    """A noisy estimate, in rows, of the hypothesis's error on a count with conditions on three columns."""


def warm_start(oracle: Oracle, columns: Mapping[str, Column], share: float) -> WarmStart:
    """Spend `share` of a central oracle's allowance on a hypothesis over these columns."""
    population, count = oracle.population, TotalsQuery([Count()])
    rows = max(1.0, float(oracle.ask(count, share * COUNTING).value[0]) * population.people)
    noise = float(oracle.forecast(count, share).deviation[0]) * population.people
    signal = rows / max(noise, 0.05)
    rest = share * (1 - COUNTING - TESTING)
    alone = rest if len(columns) == 1 else rest * P["one"]
    axes, shapes = find_axes(oracle, columns, rows, alone)
    finest = _power_of_two(math.sqrt(signal) / 3, 4, 128)
    model = Mixture(
        axes, rows, _power_of_two(math.sqrt(signal) * P["K"] / 100, 8, 2 * P["K"]) if len(axes) > 1 else 1, finest
    )
    measurements = [
        Measurement(Marginal({i: bins}), np.bincount(bins, counts), np.bincount(bins) * deviation**2)
        for i, (bins, (counts, deviation)) in enumerate(zip(model.bins, shapes, strict=True))
    ]
    chosen: list[Choice] = []
    rounds = min(P["R"], 2 * (len(axes) - 1))
    picks = math.ceil(P["picks"] * len(axes))
    coarsest = min(P["r0"], finest)
    for number in range(rounds):
        budget = (rest - alone) / rounds
        options = _candidates(len(axes), chosen, coarsest, finest)
        marginals = [Marginal({i: axes[i].bins(resolution) for i in which}) for which, resolution in options]
        guesses = [model.predict(marginal) for marginal in marginals]
        misfits, _ = _misfits(oracle, axes, marginals, guesses, budget * P["sc"])
        budget *= 1 - P["sc"]
        expected = float(oracle.forecast(count, budget / picks).deviation[0]) * population.people
        gains = np.array([_gain(guess, misfit, expected) for guess, misfit in zip(guesses, misfits, strict=True)])
        gains[:, 0] *= [1 if len(which) == 2 else P["tw"] / (len(axes) - 2) for which, _ in options]
        best: dict[tuple[int, ...], int] = {}
        for i in np.argsort(-gains[:, 0]):
            if len(best) < picks and not any(len(set(options[i][0]) & set(other)) > 1 for other in best):
                best[options[i][0]] = i
        wanted = [Marginal(marginals[i].bins, (1 + gains[i, 1]) ** P["aw"]) for i in best.values()]
        answers = measure(oracle, Marginals([axis.cell for axis in axes], wanted), budget)
        for marginal, (counts, deviation) in zip(wanted, answers, strict=True):
            measurements.append(Measurement(marginal, counts, np.full(len(counts), deviation**2)))
        chosen += [options[i] for i in best.values()]
        model.rows = _total(measurements)
        model.fit(measurements, P["fin"] if number == rounds - 1 else P["it"])
    width = sum(column.dtype.itemsize for column in columns.values())
    points = model.sample(int(min(max(12 * signal, 2**12), MAX_POINTS, MAX_POINT_BYTES // width)))
    names = list(dict.fromkeys(tuple(axes[i].name for i in which) for which, _ in chosen))
    P["chosen"] = [([axes[i].name for i in w], r) for w, r in chosen]
    return WarmStart(Hypothesis(points, model.rows), names, _typical_error(oracle, model, share * TESTING))


def _candidates(axes: int, chosen: Sequence[Choice], coarsest: int, finest: int) -> list[Choice]:
    """Every pair; what was measured, and the same at twice the resolution; and triples that join measured pairs."""
    options = [(pair, coarsest) for pair in itertools.combinations(range(axes), 2)]
    options += [(which, min(resolution * factor, finest)) for which, resolution in chosen for factor in (1, 2)]
    linked = {pair for which, _ in chosen for pair in itertools.combinations(which, 2)}
    links = {t: sum(p in linked for p in itertools.combinations(t, 2)) for t in itertools.combinations(range(axes), 3)}
    triples = sorted((triple for triple in links if links[triple] >= 2), key=lambda triple: -links[triple])
    return list(dict.fromkeys(options + [(triple, coarsest // 2) for triple in triples[: 4 * axes]]))


def _misfits(
    oracle: Oracle, axes: Sequence[Axis], marginals: Sequence[Marginal], guesses: Sequence[Floats], share: float
) -> tuple[Floats, float]:
    guess = np.rint(np.concatenate(guesses)).clip(0, 2**32).astype(np.int64)
    return measure(oracle, Misfits([axis.cell for axis in axes], marginals, guess), share)[0]


def _gain(guess: Floats, misfit: float, deviation: float) -> tuple[float, float]:
    """The squared error that measuring a marginal would remove, and the number of its cells that would be learned."""
    spread = (guess + 1) ** P["pw"]
    variances = (max(misfit, 0) * spread / spread.sum()) ** 2 * math.pi / 2
    learned = variances / (variances + deviation**2)
    return float(variances @ learned), float(learned @ learned)


def _total(measurements: Sequence[Measurement]) -> float:
    """The number of rows, from all the marginals' totals."""
    weights = [1 / m.variances.sum() for m in measurements]
    return max(1.0, float(np.average([m.counts.sum() for m in measurements], weights=weights)))


def _typical_error(oracle: Oracle, model: Mixture, share: float) -> float:
    """The model's error on random boxes, which cut each of three columns in three."""
    rng, axes = np.random.default_rng(0), model.axes

    def thirds(axis: Axis) -> Ints:
        if axis.ordered:
            return np.searchsorted(np.sort(rng.random(2)), axis.positions)
        return rng.permutation(len(axis.counts)) % 3

    boxes = [Marginal({i: thirds(axes[i]) for i in rng.permutation(len(axes))[:3]}) for _ in range(12)]
    misfits, deviation = _misfits(oracle, axes, boxes, [model.predict(box) for box in boxes], share)
    total = max(misfits.sum(), deviation * math.sqrt(len(boxes)), 1)
    return float(total / sum(box.size for box in boxes) * math.sqrt(math.pi / 2))


def _power_of_two(near: float, least: int, most: int) -> int:
    return min(max(1 << max(0, round(math.log2(near))), least), most)
