"""Searches that take the same steps for every value."""

import numpy as np

from veilstat_core.arrays import Array, Floats
from veilstat_core.compiled import kernel, reads, writes

_BLOCK = 1024
_FEW_EDGES = 48


@kernel(reads("float64"), reads("float64", 2), writes("uint32"))
def _compare_all(values: Floats, edges: Floats, places: Array) -> None:
    """With few edges, eight to a row, vector comparisons with all of them are quicker than halving."""
    for start in range(0, len(values), _BLOCK):
        block, at = values[start : start + _BLOCK], places[start : start + _BLOCK]
        for a, b, c, d, e, f, g, h in edges:
            for i in range(len(block)):
                v = block[i]
                at[i] += (a < v) + (b < v) + (c < v) + (d < v) + (e < v) + (f < v) + (g < v) + (h < v)


@kernel(reads("float64"), reads("float64"), "uint32", writes("uint32"))
def _advance(values: Floats, edges: Floats, width: int, places: Array) -> None:
    """Each halving is a pass over a block of rows, which leaves the processor no branch to guess."""
    for start in range(0, len(values), _BLOCK):
        block, at = values[start : start + _BLOCK], places[start : start + _BLOCK]
        left = width
        while left > 1:
            half = np.uint32(left >> 1)
            for i in range(len(block)):
                at[i] += half * np.uint32(edges[np.uint32(at[i] + half - 1)] < block[i])
            left -= int(half)


def positions(edges: Floats, values: Array, groups: Array | None = None) -> Array:
    """How many of the ascending `edges` lie below each value. For NaN that is none.

    With `groups`, each value is searched in its group's row of `edges`, and the positions run on from row to row.
    """
    rows = np.atleast_2d(edges)
    values, places = np.ascontiguousarray(values, np.float64), np.zeros(len(values), np.uint32)
    if groups is None and rows.size <= _FEW_EDGES:
        _compare_all(values, np.append(rows, np.full(-rows.size % 8, np.inf)).reshape(-1, 8), places)
        return places
    width = rows.shape[1] + 1
    padded = np.full((len(rows), width), np.inf)
    padded[:, :-1] = rows
    if groups is not None:
        np.minimum(groups, len(rows) - 1, out=places, casting="unsafe")
        places *= width
    _advance(values, padded.ravel(), width, places)
    return places
