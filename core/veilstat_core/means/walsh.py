"""The fast Walsh-Hadamard transform, on a batch whose *columns* are the vectors.

With that layout every step adds and subtracts long contiguous runs, and each vector sees the same operations in the
same order wherever it stands in the batch.
"""

import numpy as np

from veilstat_core.arrays import Floats
from veilstat_core.compiled import kernel, writes


@kernel(writes("float64"), "int64")
def _butterflies(cells: Floats, run: int) -> None:
    while 0 < run < len(cells):
        for start in range(0, len(cells), 2 * run):
            upper, lower = cells[start : start + run], cells[start + run : start + 2 * run]
            for i in range(run):
                upper[i], lower[i] = upper[i] + lower[i], upper[i] - lower[i]
        run *= 2


def padded_size(size: int) -> int:
    """The least power of two that is at least `size`."""
    return 1 << (size - 1).bit_length()


def as_columns(values: Floats) -> Floats:
    """A copy of (rows, size) vectors as (padded size, rows)."""
    columns = np.zeros((padded_size(values.shape[1]), len(values)))
    columns[: values.shape[1]] = values.T
    return columns


def walsh(columns: Floats) -> Floats:
    """The product with the Hadamard matrix of ones and minus ones. It may overwrite `columns`."""
    columns = np.ascontiguousarray(columns)
    _butterflies(columns.reshape(-1), columns.shape[1])
    return columns
