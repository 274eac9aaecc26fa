"""Loops over a block of design rows. Each row's result, and its share of a sum, depends on that row alone.

A block has `numbers`, shaped (numeric terms, rows), whose coordinates are `places`, and `codes`, shaped (categories,
rows), which hold the coordinates where a row has a 1.
"""

import numpy as np

from veilstat_core.arrays import Array, Floats, Ints
from veilstat_core.compiled import kernel, reads, writes

_BLOCK = reads("float64", 2), reads("uint16"), reads("uint16", 2)
_RUN = 1024
"""Rows that are finished together, while they are in the processor's cache."""


@kernel(reads("float64"), "float64", "float64", writes("float64"))
def clamp(values: Floats, low: float, high: float, out: Floats) -> None:
    """The values within [low, high], with NaN as `low`."""
    for i in range(len(out)):
        out[i] = min(values[i], high) if values[i] > low else low


@kernel(*_BLOCK, reads("float64"), writes("float64"))
def add_products(numbers: Floats, places: Array, codes: Array, weights: Floats, out: Floats) -> None:
    """Add each row's product with `weights`."""
    for start in range(0, len(out), _RUN):
        run = out[start : start + _RUN]
        for j in range(len(places)):
            weight, values = weights[places[j]], numbers[j, start : start + _RUN]
            for i in range(len(run)):
                run[i] += weight * values[i]
    for i in range(len(out) if len(codes) else 0):
        total = out[i]
        for j in range(len(codes)):
            total += weights[codes[j, i]]
        out[i] = total


@kernel(*_BLOCK, reads("float64", 2), writes("float64"))
def add_quadratic_forms(numbers: Floats, places: Array, codes: Array, form: Floats, out: Floats) -> None:
    """Add each row's quadratic form. Of the two entries of `form` for a pair of terms, only one is read."""
    for start in range(0, len(out), _RUN):
        run = out[start : start + _RUN]
        for j in range(len(places)):
            weights, values = form[places[j]], numbers[j, start : start + _RUN]
            for k in range(j + 1):
                weight, others = weights[places[k]], numbers[k, start : start + _RUN]
                for i in range(len(run)):
                    run[i] += weight * others[i] * values[i]
            for k in range(len(codes)):
                levels = codes[k, start : start + _RUN]
                for i in range(len(run)):
                    run[i] += weights[levels[i]] * values[i]
        for j in range(len(codes)):
            levels = codes[j, start : start + _RUN]
            for k in range(j + 1):
                other_levels = codes[k, start : start + _RUN]
                for i in range(len(run)):
                    run[i] += form[levels[i], other_levels[i]]


@kernel(*_BLOCK, reads("float64"), writes("int64"))
def add_rows(numbers: Floats, places: Array, codes: Array, factors: Floats, sums: Ints) -> None:
    """Add each row times its factor, every entry rounded to a whole number."""
    for j in range(len(places)):
        total, values = np.int64(0), numbers[j]
        for i in range(len(factors)):
            total += np.int64(np.rint(factors[i] * values[i]))
        sums[places[j]] += total
    for i in range(len(factors)):
        whole = np.int64(np.rint(factors[i]))
        for j in range(len(codes)):
            sums[codes[j, i]] += whole


@kernel(*_BLOCK, reads("float64"), writes("int64", 2))
def add_outer_products(numbers: Floats, places: Array, codes: Array, factors: Floats, sums: Ints) -> None:
    """Add each row's outer product times its factor, rounded. A pair of terms goes to just one of its two entries."""
    for start in range(0, len(factors), _RUN):
        run = factors[start : start + _RUN]
        for j in range(len(places)):
            values = numbers[j, start : start + _RUN]
            for k in range(j + 1):
                total, others = np.int64(0), numbers[k, start : start + _RUN]
                for i in range(len(run)):
                    total += np.int64(np.rint(run[i] * values[i] * others[i]))
                sums[places[j], places[k]] += total
            crossed = sums[places[j]]
            for i in range(start, start + len(run)):
                whole = np.int64(np.rint(factors[i] * numbers[j, i]))
                for k in range(len(codes)):
                    crossed[codes[k, i]] += whole
        for j in range(len(codes)):
            for i in range(start, start + len(run)):
                whole, crossed = np.int64(np.rint(factors[i])), sums[codes[j, i]]
                for k in range(j + 1):
                    crossed[codes[k, i]] += whole
