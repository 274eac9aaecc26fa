import numpy as np
import pytest

from tests.sql_support import central
from veilstat_core.data.rows import Rows
from veilstat_core.statistics.bounds import find_bounds

rng = np.random.default_rng(0)
SHAPES = {
    "even": rng.uniform(20, 70, 20_000),
    "negative": rng.normal(-5e8, 1e7, 20_000),
    "tiny": rng.normal(0, 1e-6, 20_000),
    "days": rng.integers(18_000, 19_000, 20_000).astype(float),
    "heavy": rng.lognormal(3, 1.5, 20_000),
    "mostly zero": rng.exponential(5_000, 20_000) * (rng.random(20_000) < 0.1),
}


def bounds(values, amount=0.5, pure=False, **options):
    return find_bounds(central(Rows({"x": values}), amount, pure), lambda rows: rows["x"], -1e30, 1e30, 1, **options)


@pytest.mark.parametrize("pure", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
def test_bounds_hold_nearly_all_values_and_little_else(shape, pure):
    """One run in ten thousand takes noise for a far-off value, so the middle of five runs is judged."""
    values = SHAPES[shape]
    low, high = np.median([bounds(values, 1, pure) for _ in range(5)], axis=0)
    assert np.mean((values < low) | (values > high)) < 0.005
    assert low >= 0 or values.min() < 0
    assert high - low < 20 * np.ptp(values)


def test_too_few_values_give_no_bounds():
    nulls = np.concatenate([np.full(5000, np.nan), [3.0]])
    assert [bounds(nulls, 0.01) for _ in range(5)].count(None) >= 3


def test_only_the_rows_that_match_count():
    values = np.concatenate([SHAPES["even"], SHAPES["negative"]])
    assert np.median([bounds(values, where=lambda rows: rows["x"] > 0)[0] for _ in range(5)]) >= 0
