import pickle
from fractions import Fraction
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from veilstat_core.data import remembered
from veilstat_core.data.design import INTERCEPT, Design, Levels, Number
from veilstat_core.data.remembered import Remembered
from veilstat_core.data.rows import Rows
from veilstat_core.data.table import MemoryTable
from veilstat_core.queries import limbs
from veilstat_core.queries.linear import CurvatureQuery, GradientQuery, Triangle, Whitening

HOSTILE = [np.nan, np.inf, -np.inf, 1e308, -1e308, 5e-324, 0.0, 0.5, 0.5 + 1e-9, 1.0, -3.0]
KINDS = [GradientQuery, CurvatureQuery]


def design():
    numbers = [Number(lambda rows: rows["a"]), Number(lambda rows: rows["b"], -3, 7)]
    return Design(
        [numbers[0], Levels(lambda rows: rows["c"], 3), numbers[1], Levels(lambda rows: rows["d"], 2), INTERCEPT]
    )


def ordinary(rng, count):
    columns = {"a": rng.random(count), "b": rng.uniform(-3, 7, count), "r": rng.normal(size=(count, 2))}
    return columns | {"c": rng.integers(0, 3, count), "d": rng.integers(0, 2, count)}


def query(kind, matrix, bound, **more):
    return kind(Whitening(design(), matrix), lambda rows: rows["r"].T, bound, 2, **more)


def released(asked, *batches):
    return asked.finish(MemoryTable(*map(Rows, batches)).total(asked.sums))


@pytest.mark.parametrize("kind", KINDS)
@given(seed=st.integers(0, 10**6), stretch=st.integers(-8, 12), size=st.integers(-30, 30), rows=st.integers(1, 3))
def test_a_hostile_person_moves_the_sums_within_the_sensitivity(kind, seed, stretch, size, rows):
    rng = np.random.default_rng(seed)
    matrix = rng.normal(size=(5, 8)) * 10.0 ** rng.uniform(min(stretch, 0), max(stretch, 0), 8)
    # A row with a = 0.5 is then short only because large terms cancel.
    matrix[:, 0] = -2 * matrix[:, -1]
    asked, others = query(kind, matrix, 10.0**size), ordinary(rng, 20)
    person = {name: rng.choice(HOSTILE, 1).repeat(rows) for name in "ab"}
    person |= {name: rng.choice([-1, 0, 1, 2, 70_000], 1).repeat(rows) for name in "cd"}
    person["r"] = rng.choice(HOSTILE, (1, 2)).repeat(rows, axis=0)
    joined = {name: np.concatenate([person[name], others[name]]) for name in others}
    moved, (part,) = (released(asked, joined) - released(asked, others)).astype(float), asked.parts(rows)
    assert np.linalg.norm(moved) <= part.l2
    assert abs(moved).sum() <= part.l1
    with np.errstate(all="ignore"):
        assert np.linalg.norm(asked.dense(Rows(person)) / asked.bound, axis=1).max() <= 1 + 1e-6


@pytest.mark.parametrize("kind", KINDS)
def test_the_sums_are_those_of_the_clipped_vectors(kind):
    rng = np.random.default_rng(0)
    columns, matrix, weights = ordinary(rng, 3000), rng.normal(size=(6, 8)), rng.random(3000)
    hot = [np.eye(3)[columns["c"]], np.eye(2)[columns["d"]]]
    images = np.column_stack([columns["a"], hot[0], columns["b"], hot[1], np.ones(3000)]) @ matrix.T
    if kind is CurvatureQuery:
        images = Triangle(6).pack(images[:, :, None] * images[:, None])
    vectors = (columns["r"][:, :, None] * images[:, None]).reshape(3000, -1)
    norms = np.linalg.norm(vectors, axis=1)
    bound = np.median(norms)
    clipped = vectors * (np.minimum(1, bound / norms) * (columns["a"] > 0.2))[:, None]
    asked = query(kind, matrix, bound, where=lambda rows: rows["a"] > 0.2)
    np.testing.assert_allclose(asked.dense(Rows(columns)), clipped, atol=1e-7 * bound)
    np.testing.assert_allclose(released(asked, columns) * asked.units(), clipped.sum(axis=0), atol=1e-6 * bound)
    weighted = asked.finish(asked.sums(Rows(columns), weights)) * asked.units()
    np.testing.assert_allclose(weighted, weights @ clipped, atol=1e-6 * bound)


@pytest.mark.parametrize("kind", KINDS)
def test_the_sums_do_not_depend_on_the_order_or_the_partitions(kind):
    rng = np.random.default_rng(1)
    columns, asked, order = ordinary(rng, 2500), query(kind, rng.normal(size=(8, 8)), 5.0), rng.permutation(2500)
    parts = [{name: values[part] for name, values in columns.items()} for part in np.split(order, [1, 1030])]
    assert (released(asked, *parts) == released(asked, columns)).all()


def test_limbs_multiply_exactly():
    rng = np.random.default_rng(2)
    left, right = rng.integers(-(2**62), 2**62, (3, 900)), rng.integers(-(2**39), 2**39, (900, 2))
    product = limbs.product(limbs.split(left, 4) * 1000, limbs.split(right, 2))
    exact = 1000 * left.astype(object) @ right.astype(object)
    assert (sum(limb.astype(object) << 20 * place for place, limb in enumerate(product)) == exact).all()
    for near, true in zip(limbs.nearest(product).ravel(), exact.ravel(), strict=True):
        assert abs(Fraction(near) / true - 1) < len(product) * 2**-52


def first_column(rows):
    return rows["a"].copy()


def test_results_are_remembered_up_to_a_cap_and_never_pickled(monkeypatch):
    monkeypatch.setattr(remembered, "MAX_BYTES", 12_000)
    function = partial(Remembered().result, first_column)
    first, second = (Rows({"a": np.ones(1000)}) for _ in range(2))
    assert function(first) is function(first)
    assert function(second) is not function(second)
    assert len(pickle.dumps(function)) < 500
    del first
    assert function(second) is function(second)
