"""The adding kernels against plain numpy, where their packed sums are fullest."""

import numpy as np
import pytest

from veilstat_core.queries.base import GRID
from veilstat_core.queries.tallies import counts, sums_and_counts

WIDEST = np.array([0, GRID, -GRID, GRID], float)


@pytest.mark.parametrize("length", [0, 3, 257, 2**18 + 1001])
@pytest.mark.parametrize("width", [np.uint8, np.uint32, None])
@pytest.mark.parametrize("fill", ["mixed", 1.0, -1.0])
def test_sums_and_counts_are_exact(length, width, fill):
    rng = np.random.default_rng(length)
    groups, kept, values = np.zeros(length, int), np.ones(length, bool), np.full(length, 0 if fill == "mixed" else fill)
    if fill == "mixed":
        groups, kept = rng.integers(0, 7 if width else 1, length), rng.random(length) < 0.7
        values = np.where(rng.random(length) < 0.1, np.nan, rng.normal(size=length))
    whole = np.rint(np.nan_to_num(values).clip(-1, 1) * GRID).astype(int)
    expected = [[(part * kept)[groups == group].sum() for group in range(5)] for part in (whole, 1)]
    given = width and groups.astype(width)
    assert sums_and_counts(given, 5, kept, values, None, WIDEST).tolist() == expected
    assert counts(given, 5, kept).tolist() == expected[1]
