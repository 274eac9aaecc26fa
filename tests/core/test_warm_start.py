from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from veilstat_core.data.dummy import dummy_rows
from veilstat_core.data.rows import Rows
from veilstat_core.data.schema import Schema
from veilstat_core.data.table import MemoryTable
from veilstat_core.oracles.central import CentralOracle
from veilstat_core.oracles.pmw import selection
from veilstat_core.oracles.pmw.axes import Axis, powers_of_ten
from veilstat_core.oracles.pmw.marginals import PIECES, Grid, Marginal, Marginals, Misfits
from veilstat_core.oracles.pmw.warm_start import Plan, warm_start
from veilstat_core.oracles.protocol import Population
from veilstat_core.oracles.watched import Watched
from veilstat_core.privacy.costs import Cost

ODD = Schema(
    columns={
        "x": {"type": "float", "min": -1e30, "max": 1e30, "nullable": True},
        "fixed": {"type": "float", "min": 2.5, "max": 2.5},
        "big": {"type": "int", "min": -(10**15), "max": 10**15, "nullable": True},
        "day": {"type": "date", "min": "2000-01-01", "max": "2020-01-01"},
        "town": {"type": "category", "values": [str(i) for i in range(400)], "nullable": True},
        "flag": {"type": "bool", "nullable": True},
    }
)


def start(schema, rows, amount, pure=False, shares=None):
    oracle = CentralOracle(MemoryTable(rows), Population(max(len(rows), 1)), Cost(Fraction(amount), pure))
    return warm_start(Watched(oracle, [].append if shares is None else shares.append), schema.columns, 0.875)


@pytest.fixture(scope="module")
def fitted():
    """Whole minutes in a float column, a spike, NULLs that follow a flag, and a near-linear pair."""
    rng, size = np.random.default_rng(0), 12_000
    flag, late = rng.random(size) < 0.3, np.minimum(rng.exponential(20, size).round(), 600)
    columns = {
        "flag": flag.astype(np.int8),
        "late": late,
        "later": np.where(flag & (rng.random(size) < 0.5), np.nan, late + rng.uniform(0, 10, size)),
        "pay": np.where(rng.random(size) < 0.3, 4_321, rng.integers(0, 10_000, size)).astype(np.int16),
    }
    minutes = {"type": "float", "min": 0, "max": 610}
    declared = {"flag": {"type": "bool"}, "late": minutes, "later": minutes | {"nullable": True}}
    schema, shares = Schema(columns=declared | {"pay": {"type": "int", "min": 0, "max": 10_000}}), []
    return Rows(columns), start(schema, Rows(columns), 5, shares=shares), shares


@pytest.mark.parametrize(
    "where",
    [
        lambda rows: rows["late"] == 3,
        lambda rows: rows["pay"] == 4_321,
        lambda rows: np.isnan(rows["later"]) & (rows["flag"] == 0),
        lambda rows: np.isnan(rows["later"]) & (rows["late"] > 10),
        lambda rows: (rows["later"] > 40) & (rows["late"] < 25),
        lambda rows: (rows["later"] > 20) & (rows["late"] > 15) & (rows["pay"] < 5_000),
    ],
)
def test_the_hypothesis_has_the_tables_spikes_nulls_and_dependence(fitted, where):
    rows, found, _ = fitted
    hypothesis = found.hypothesis
    assert hypothesis.rows * hypothesis.shares @ where(hypothesis.points) == pytest.approx(where(rows).sum(), abs=150)


def test_it_spends_its_share_and_names_what_it_measured(fitted):
    _, found, shares = fitted
    assert sum(shares) == pytest.approx(0.875)
    assert ("late", "later") in found.marginals
    assert 0 < found.typical_error < 100


@pytest.mark.parametrize(
    ("size", "amount", "pure", "names"),
    [
        (0, 10**6, False, list(ODD.columns)),
        (300, 1e-12, True, list(ODD.columns)),
        (300, 1e-12, False, ["x", "flag"]),
        (1, 1, True, ["fixed"]),
    ],
)
def test_any_table_and_budget_give_points_within_the_schema(size, amount, pure, names):
    schema = Schema(columns={name: ODD.columns[name] for name in names})
    hypothesis = start(schema, dummy_rows(schema, size, np.random.default_rng(0)), amount, pure).hypothesis
    assert 1 <= round(hypothesis.rows) < np.inf
    assert np.all((hypothesis.weights >= 0) & (hypothesis.weights <= 1))
    for name, column in schema.columns.items():
        values = hypothesis.points.numbers(name, column)
        assert hypothesis.points[name].dtype == column.dtype
        assert np.all((np.isnan(values) & column.nullable) | ((column.low <= values) & (values <= column.high)))


def test_a_large_budget_buys_a_bounded_number_of_cells(monkeypatch):
    """Each column fixes the other, so the finest marginal, of 129 by 129 cells, always has the most to gain."""
    schema = Schema(columns=dict.fromkeys("ab", ODD.columns["town"]))
    towns, sizes, measure = (np.arange(6_000) % 300).astype(np.int16), [], selection.measure
    monkeypatch.setattr(selection, "MAX_CELLS", 10_000)
    monkeypatch.setattr(selection, "measure", lambda *asked: (sizes.append(asked[1].size), measure(*asked))[1])
    assert start(schema, Rows({"a": towns, "b": towns}), 10**5).marginals == [("a", "b")]
    assert sum(sizes) <= 10_000


def test_the_model_gets_finer_with_rows_and_with_budget():
    base = Plan.of(45_000, 5, 8, pure=False)
    for richer in (Plan.of(10**6, 5, 8, pure=False), Plan.of(45_000, 1, 8, pure=False)):
        assert richer.resolution > base.resolution
        assert richer.rounds > base.rounds
        assert richer.points > base.points


@given(st.integers(0, 10**6), st.integers(1, 5), st.sampled_from([2, 4, 8]))
def test_marginals_and_their_scores_move_by_no_more_than_they_are_charged_for(seed, max_rows, resolution):
    rng = np.random.default_rng(seed)
    axes = [Axis.first(name, ODD.columns[name], powers_of_ten(ODD.columns[name])[0]) for name in ("x", "day", "flag")]
    bins = [axis.bins(16) for axis in axes]
    knots = {i: axes[i].knots(bins[i], resolution) for i in (0, 1)}
    sign = Marginal(Grid({1: bins[1], 2: bins[2] % 2}), {2: np.array([[PIECES, -PIECES]])})
    marginals = [Marginal(Grid(dict(enumerate(bins))), knots), Marginal(Grid({0: bins[0]})), sign]
    cells, rows = [axis.cell for axis in axes], dummy_rows(ODD, 12, rng)
    # The added person's rows are all alike, which moves the sums most.
    added = Rows({name: np.append(values, [values[0]] * max_rows) for name, values in rows.columns.items()})
    guesses = [rng.normal(0, 0.1, marginal.size) for marginal in marginals]
    guesses[1][:] = rng.choice([0.1, np.nan, np.inf])
    for query in (Marginals(cells, marginals), Misfits(cells, marginals, guesses)):
        moved = (query.finish(query.sums(added)) - query.finish(query.sums(rows))).astype(float)
        for part in query.parts(max_rows):
            mine, moved = moved[: part.size], moved[part.size :]
            assert abs(mine).sum() <= part.l1
            assert np.linalg.norm(mine) <= part.l2 * (1 + 1e-12)
    assert abs(Marginals(cells, marginals).dense(rows)).sum(axis=1) == pytest.approx(3)
