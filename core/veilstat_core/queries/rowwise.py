"""Linear algebra in which a row's result does not depend on its position in the batch."""

import numpy as np

from veilstat_core.arrays import Array, Floats
from veilstat_core.compiled import kernel, reads, writes


@kernel(reads("float64", 2), reads("float64", 2), writes("float64", 2))
def _multiply(values: Floats, matrix: Floats, out: Floats) -> None:
    count, inner = values.shape
    width = matrix.shape[1]
    for i in range(count):
        if width < 4:
            for j in range(width):
                total = 0.0
                for k in range(inner):
                    total += values[i, k] * matrix[k, j]
                out[i, j] = total
        else:
            for k in range(inner):
                value = values[i, k]
                for j in range(width):
                    out[i, j] += value * matrix[k, j]


def product(values: Array, factor: Array) -> Floats:
    """`values @ factor` for a matrix or vector `factor`, with each row's terms added in one fixed order."""
    if values.shape[1] != len(factor):
        raise ValueError(f"cannot multiply shapes {values.shape} and {factor.shape}")
    matrix = np.ascontiguousarray(factor if factor.ndim == 2 else factor[:, None], np.float64)
    out = np.zeros((len(values), matrix.shape[1]))
    _multiply(np.ascontiguousarray(values, np.float64), matrix, out)
    return out if factor.ndim == 2 else out[:, 0]


@kernel(reads("float64"), reads("float64"), reads("float64"), writes("float64"))
def _standardize(values: Floats, centres: Floats, scales: Floats, out: Floats) -> None:
    for start in range(0, len(values), len(centres)):
        given, found = values[start : start + len(centres)], out[start : start + len(centres)]
        for i in range(len(given)):
            found[i] = (given[i] - centres[i]) / scales[i]


def standardized(values: Array, centre: Floats, scale: Floats) -> Floats:
    """`(values - centre) / scale`. numpy is slow at that for short rows, so this takes many rows as one."""
    if not values.shape[-1] == len(centre) == len(scale):
        raise ValueError(f"cannot centre shape {values.shape} at {len(centre)} coordinates")
    out, abreast = np.empty(values.shape), 1 + 256 // len(centre)
    centres, scales = (np.tile(np.asarray(part, np.float64), abreast) for part in (centre, scale))
    _standardize(np.ascontiguousarray(values, np.float64).ravel(), centres, scales, out.ravel())
    return out
