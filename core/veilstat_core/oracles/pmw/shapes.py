"""Finds each column's own distribution, in cells that are fine where the rows are."""

import dataclasses
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from veilstat_core.arrays import Floats, Ints
from veilstat_core.data.schema import Column
from veilstat_core.oracles.pmw.axes import Axis, powers_of_ten, roundness
from veilstat_core.oracles.pmw.marginals import Grid, Marginal, Marginals, measure
from veilstat_core.oracles.protocol import Oracle

MAX_CELLS = 400
"""About the most cells that one zoom cuts a column into."""


def find_axes(
    oracle: Oracle, columns: Mapping[str, Column], rows: float, share: float, zooms: int
) -> tuple[list[Axis], list[tuple[Floats, Floats]]]:
    """Each column's axis, and unbiased counts of its cells with their variances.

    Wide columns are measured `zooms` more times, each with the heavy cells cut finer, which isolates spikes.
    """
    wide = {name: column for name, column in columns.items() if len(powers_of_ten(column)) > 1}
    portion = share / (len(columns) + len(wide) * (zooms + 0.25))
    powers = _find_powers(oracle, wide, rows, portion * len(wide) / 4) if wide else {}
    axes = [Axis.first(name, column, powers.get(name, powers_of_ten(column)[0])) for name, column in columns.items()]
    measured = _measure_cells(oracle, axes, portion)
    axes = [
        dataclasses.replace(axis, counts=_spread(counts, deviation, rows))
        for axis, (counts, deviation) in zip(axes, measured, strict=True)
    ]
    pooled = [(counts, np.full(len(counts), deviation**2)) for counts, deviation in measured]
    zoomed = [i for i, axis in enumerate(axes) if axis.name in wide]
    for _ in range(zooms if wide else 0):
        finer = [axes[i].split(max(6 * measured[i][1], rows / MAX_CELLS)) for i in zoomed]
        answers = _measure_cells(oracle, [axis for axis, _ in finer], portion)
        for i, (axis, parents), answer in zip(zoomed, finer, answers, strict=True):
            axes[i] = dataclasses.replace(axis, counts=_share_out(axes[i].counts, parents, *answer))
            measured[i], pooled[i] = answer, _pooled(*pooled[i], parents, *answer)
    return axes, pooled


def _find_powers(oracle: Oracle, columns: Mapping[str, Column], rows: float, share: float) -> dict[str, int]:
    """The largest power of ten that nearly all of each column's values are multiples of, such as whole minutes."""
    options = [powers_of_ten(column) for column in columns.values()]
    marginals = [Marginal(Grid({i: np.arange(len(powers) + 1)})) for i, powers in enumerate(options)]
    answers = measure(oracle, Marginals([partial(roundness, *item) for item in columns.items()], marginals), share)
    found = {}
    for name, powers, (counts, deviation) in zip(columns, options, answers, strict=True):
        clear = np.flatnonzero(counts[:-1] > max(3.5 * deviation, rows / 500))
        found[name] = powers[clear[0] if len(clear) else 0]
    return found


def _measure_cells(oracle: Oracle, axes: Sequence[Axis], portion: float) -> list[tuple[Floats, float]]:
    marginals = [Marginal(Grid({i: np.arange(len(axis.counts))})) for i, axis in enumerate(axes)]
    return measure(oracle, Marginals([axis.cell for axis in axes], marginals), portion * len(axes))


def _pooled(old: Floats, variances: Floats, parents: Ints, counts: Floats, deviation: float) -> tuple[Floats, Floats]:
    """Least-squares counts and variances for the pieces of cells, from their own noisy counts and the cells'."""
    part = (deviation**2 / (np.bincount(parents) * deviation**2 + variances))[parents]
    return counts + part * (old - np.bincount(parents, counts))[parents], deviation**2 * (1 - part)


def _share_out(old: Floats, parents: Ints, counts: Floats, deviation: float) -> Floats:
    """Counts for the pieces of cells that were estimated at `old`, with about the same noise as these."""
    families = np.split(counts, np.flatnonzero(np.diff(parents)) + 1)
    totals = [
        (len(family) * before + family.sum()) / (len(family) + 1) for before, family in zip(old, families, strict=True)
    ]
    return np.concatenate([_spread(family, deviation, total) for family, total in zip(families, totals, strict=True)])


def _spread(counts: Floats, deviation: float, total: float) -> Floats:
    """The nearest counts that add up to `total` and are not negative, raised a little so that none is zero."""
    ranked = np.sort(counts)[::-1]
    level = np.max((np.cumsum(ranked) - max(total, 0)) / np.arange(1, len(counts) + 1))
    spread: Floats = np.maximum(counts - level, 0) + max(min(deviation / 20, total / len(counts) / 20), 1e-6)
    return spread
