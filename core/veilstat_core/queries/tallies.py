"""The kernels that add rows up by group. A row that is not kept costs as much as one that is."""

import numpy as np

from veilstat_core.arrays import Array, Floats, Ints, Mask
from veilstat_core.compiled import kernel, reads, writes

_LANES = 4
"""Rows take turns among this many sums, so that a run of rows in one group does not wait on one of them."""
_BLOCK = 256
_RUN = 2**17
_SHIFT = 47
"""In a run, a lane sums at most 2**15 integers of size 2**30, which leaves the bits from here up to their count."""
_UNGROUPED, _UNWEIGHTED = np.empty(0, np.uint8), np.empty(0)


def _count(groups: Array, kept: Mask, lanes: Ints) -> None:
    outside, whole = np.uint32(lanes.shape[1] - 1), len(kept) // _LANES * _LANES
    for start in range(0, whole, _LANES):
        for lane in range(_LANES):
            i = np.uint64(start + lane)
            lanes[lane, min(groups[i], outside)] += kept[i]
    for rest in range(whole, len(kept)):
        lanes[0, min(groups[rest], outside)] += kept[rest]


def _sum(groups: Array, kept: Mask, values: Floats, weights: Floats, grid: Floats, totals: Ints) -> None:
    """A row's integer and its 1 for the count share a word, so that one addition serves both."""
    centre, scale, low, high = grid
    outside = np.uint32(totals.shape[1] - 1)
    lanes, words = np.zeros((totals.shape[1], _LANES), np.int64), np.zeros(_BLOCK, np.int64)
    places = np.zeros(_BLOCK, np.uint32)
    for run in range(0, len(kept), _RUN):
        for start in range(run, min(run + _RUN, len(kept)), _BLOCK):
            first, length = np.uint64(start), np.uint64(min(_BLOCK, len(kept) - start))
            for i in range(length):
                value = (values[first + i] - centre) * scale
                whole = np.rint(min(max(value, low), high) if value == value else 0.0)
                if len(weights):
                    whole = np.rint(whole * weights[first + i])
                words[i] = (np.int64(np.int32(whole)) + (1 << _SHIFT)) * kept[first + i]
            words[length:] = 0
            if not len(groups):
                lanes[0, start // _BLOCK % _LANES] += words.sum()
                continue
            for i in range(length):
                places[i] = min(groups[first + i], outside) * _LANES + i % np.uint64(_LANES)
            flat = lanes.reshape(-1)
            for j in range(_BLOCK):
                flat[places[j]] += words[j]
        for group in range(len(lanes)):
            for lane in range(_LANES):
                count = (lanes[group, lane] + (1 << _SHIFT - 1)) >> _SHIFT
                totals[0, group] += lanes[group, lane] - (count << _SHIFT)
                totals[1, group] += count
                lanes[group, lane] = 0


_WIDTHS = {1: "uint8", 4: "uint32"}
_COUNT = {size: kernel(reads(kind), reads("boolean"), writes("int64", 2))(_count) for size, kind in _WIDTHS.items()}
_SUM = {
    size: kernel(reads(kind), reads("boolean"), *[reads("float64")] * 3, writes("int64", 2))(_sum)
    for size, kind in _WIDTHS.items()
}


def counts(groups: Array | None, size: int, kept: Mask) -> Ints:
    """The kept rows in each of `size` groups. A row with a higher number is in none."""
    if groups is None:
        return np.array([np.count_nonzero(kept)] + [0] * (size - 1))
    _COUNT[groups.itemsize](groups, kept, lanes := np.zeros((_LANES, size + 1), np.int64))
    found: Ints = np.add.reduce(lanes)[:-1]
    return found


def sums_and_counts(
    groups: Array | None, size: int, kept: Mask, values: Floats, weights: Floats | None, grid: Floats
) -> Ints:
    """For each group's kept rows, the sum of their integers and then their count, shaped (2, size).

    With `grid` as (centre, scale, low, high), a row's integer is (value - centre) * scale, clamped to [low, high] and
    rounded, or 0 for NaN. A weight in [0, 1] then scales it, and it is rounded again.
    """
    groups, totals = _UNGROUPED if groups is None else groups, np.zeros((2, size + 1), np.int64)
    _SUM[groups.itemsize](groups, kept, values, _UNWEIGHTED if weights is None else weights, grid, totals)
    return totals[:, :-1]
