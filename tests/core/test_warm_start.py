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
from veilstat_core.oracles.pmw import residuals, selection
from veilstat_core.oracles.pmw.axes import Axis, powers_of_ten
from veilstat_core.oracles.pmw.descent import descend
from veilstat_core.oracles.pmw.marginals import PIECES, Grid, Marginal, Marginals, Misfits
from veilstat_core.oracles.pmw.residuals import find_residuals, measure_residuals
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


def start(schema, rows, amount, pure=False, shares=None, rough=False):
    oracle = CentralOracle(MemoryTable(rows), Population(max(len(rows), 1)), Cost(Fraction(amount), pure))
    return warm_start(
        Watched(oracle, [].append if shares is None else shares.append), schema.columns, 0.875, rough=rough
    )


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


def test_a_rough_start_stays_small_at_any_budget():
    rows, shares = dummy_rows(ODD, 20_000, np.random.default_rng(0)), []
    assert len(start(ODD, rows, 10**6, shares=shares, rough=True).hypothesis.points) <= 6_000
    assert len(shares) <= 10
    assert sum(shares) == pytest.approx(0.875)


def test_descent_reaches_the_bottom_of_a_stiff_bowl():
    curvatures, bottom = np.geomspace(0.1, 100, 30), np.random.default_rng(0).normal(size=30)
    found = descend(lambda x: (curvatures @ (x - bottom) ** 2 / 2, curvatures * (x - bottom)), 30, calls=200)
    assert found == pytest.approx(bottom, abs=0.01)


def band(size):
    """y follows a heavy-tailed x closely, but for a shift by team and some NULLs. z follows nothing."""
    rng, wide = np.random.default_rng(0), {"type": "float", "min": -50, "max": 1_000}
    x, team = rng.lognormal(3, 1, size).clip(0, 900), rng.integers(3, size=size).astype(np.int8)
    y = np.where(rng.random(size) < 0.05, np.nan, x + 2 * team + rng.normal(0, 3, size))
    teams = {"type": "category", "values": list("abc")}
    schema = Schema(columns={"x": wide, "y": wide | {"nullable": True}, "z": wide, "team": teams})
    return schema, Rows({"x": x, "y": y, "z": rng.uniform(0, 1_000, size), "team": team})


def residuals_of(schema, rows):
    axes = [Axis.first(name, column, powers_of_ten(column)[0]) for name, column in schema.columns.items()]
    return find_residuals(axes, rows, 4)


def test_only_columns_that_others_determine_have_residuals():
    schema, rows = band(4_000)
    found = {residual.target: residual for residual in residuals_of(schema, rows)}
    assert found.keys() == {0, 1}
    assert found[1].slopes[:3] * 3 / 1_050 == pytest.approx([-1, 1, 0], abs=0.05)
    cells = found[1].cell(rows)
    assert np.array_equal(cells == cells.max(), np.isnan(rows["y"]))
    assert np.array_equal(cells[:50], np.concatenate([found[1].cell(row) for row in list(rows.split(1))[:50]]))


@pytest.mark.parametrize("x", [-50, 20, 1_000])
@pytest.mark.parametrize("y", [-50, 22, 1_000, np.nan])
def test_residuals_move_by_no_more_than_they_are_charged_for(monkeypatch, x, y):
    schema, rows = band(2_000)
    asked, person = [], {"x": float(x), "y": float(y), "z": 0.0, "team": np.int8(2)}
    monkeypatch.setattr(residuals, "measure", lambda _, query, __: asked.append(query) or unmeasured(query))
    measure_residuals(None, residuals_of(schema, rows), 1)
    moved = asked[0].sums(Rows({name: np.full(3, value) for name, value in person.items()}))
    assert moved.any()
    for part in asked[0].parts(3):
        mine, moved = moved[: part.size], moved[part.size :]
        assert abs(mine).sum() <= min(part.l1, part.l2)


@pytest.mark.parametrize("pieces", [[PIECES + 1], [PIECES, -1], [np.iinfo(np.int64).min]])
def test_knots_that_would_count_a_row_more_than_once_are_refused(pieces):
    with pytest.raises(ValueError, match="more than once"):
        Marginal(Grid({0: np.arange(1)}), {0: np.array(pieces)[:, None]})


def unmeasured(query):
    return [(np.zeros(marginal.size), 1.0) for marginal in query.marginals]


def test_a_regression_on_a_thin_band_is_about_the_tables():
    def fit(rows, weights):
        known = ~np.isnan(rows["y"])
        design = np.column_stack([rows["x"], rows["team"], np.ones(len(rows))]) * weights[:, None] ** 0.5
        found, [squares], *_ = np.linalg.lstsq(design[known], (rows["y"] * weights**0.5)[known])
        return *found[:2], np.sqrt(squares / weights[known].sum())

    schema, rows = band(20_000)
    hypothesis = start(schema, rows, 5).hypothesis
    slope, shift, deviation = fit(hypothesis.points, hypothesis.weights)
    assert slope == pytest.approx(1, abs=0.03)
    assert shift == pytest.approx(2, abs=0.3)
    assert deviation < 4.5


def test_a_budget_with_next_to_no_noise_does_not_upset_the_fit():
    found = start(*band(5_000), 10**6)
    assert found.hypothesis.rows == pytest.approx(5_000, abs=150)
    assert found.typical_error < 30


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
