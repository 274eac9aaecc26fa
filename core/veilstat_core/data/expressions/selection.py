"""Choosing between two values for each row, in a time that does not depend on the choice."""

import numpy as np

from veilstat_core.arrays import Floats, Mask
from veilstat_core.compiled import kernel, reads, writes


@kernel(reads("boolean"), reads("float64"), reads("float64"), writes("float64"))
def _select(mask: Mask, chosen: Floats, otherwise: Floats, out: Floats) -> None:
    for i in range(len(mask)):
        a, b = chosen[i], otherwise[i]
        out[i] = a if mask[i] else b


def select(mask: Mask, chosen: Floats, otherwise: Floats) -> Floats:
    """`np.where` for one-dimensional operands. That branches on each row, and this blends."""
    mask, chosen, otherwise = map(np.ascontiguousarray, np.broadcast_arrays(mask, chosen, otherwise))
    _select(mask, chosen, otherwise, out := np.empty(len(mask)))
    return out
