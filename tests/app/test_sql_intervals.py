"""Coverage, width and good behaviour of every statistic, under every mechanism."""

import json

import numpy as np
import pytest
from scipy.stats import binom

from tests.sql_support import ROWS, SCHEMA, central, exactly, job
from tests.support import sample_frame
from veilstat_core.data.rows import Rows
from veilstat_core.data.schema import Schema
from veilstat_core.data.table import MemoryTable
from veilstat_core.oracles.local.oracle import LocalOracle
from veilstat_core.oracles.protocol import Population

GROUPS, SIZE = 150, 400
COPIES = Schema(
    columns={
        "x": {"type": "float", "min": 0, "max": 10},
        "age": {"type": "int", "min": 18, "max": 90},
        "copy": {"type": "int", "min": 0, "max": GROUPS - 1},
    }
)
_rng = np.random.default_rng(0)
X = _rng.beta(1, 2, SIZE) * 10
AGE = np.rint(18 + 4 * X + _rng.uniform(0, 32, SIZE))
TRUTHS = {
    "COUNT(*) FILTER (WHERE x > 1)": (X > 1).sum(),
    "SUM(x)": X.sum(),
    "AVG(x)": X.mean(),
    "VAR_SAMP(x)": X.var(ddof=1),
    "STDDEV_POP(age)": AGE.std(),
    "COVAR_POP(x, age)": np.cov(X, AGE, ddof=0)[0, 1],
    "CORR(x, age)": np.corrcoef(X, AGE)[0, 1],
    "MEDIAN(x)": np.median(X),
    "QUANTILE_DISC(age, 0.9)": np.quantile(AGE, 0.9, method="inverted_cdf"),
    "SUM(x) / SUM(age)": X.sum() / AGE.sum(),
}


def copies(count):
    return Rows(
        {
            "x": np.tile(X, count),
            "age": np.tile(AGE, count).astype(np.int8),
            "copy": np.arange(count).repeat(SIZE).astype(np.int16),
        }
    )


def parts(rows):
    return np.array([list(row["v"].values()) for row in rows], float).T


def assert_covers(low, high, truth):
    assert ((low <= truth) & (truth <= high)).sum() >= binom.ppf(1e-8, len(low), 0.95)


@pytest.mark.parametrize(("amount", "pure"), [(0.5, False), (2, True)], ids=["zcdp", "pure"])
@pytest.mark.parametrize("select", TRUTHS)
def test_central_intervals_cover_and_are_not_wasteful(select, amount, pure):
    """Each group is a copy of one table, with noise of its own."""
    result = job(f"SELECT {select} AS v FROM t GROUP BY copy", COPIES).run(central(copies(GROUPS), amount, pure))
    value, low, high = parts(result["rows"])
    assert_covers(low, high, TRUTHS[select])
    searched = select.startswith(("MEDIAN", "QUANTILE"))
    assert np.median(high - low) < (25 if searched else 12) * np.sqrt(np.mean((value - TRUTHS[select]) ** 2))
    assert np.median(high - low) < 0.7 * TRUTHS[select]


@pytest.mark.parametrize("select", ["SUM(x)", "AVG(x)", "VAR_SAMP(x)", "CORR(x, age)"])
def test_intervals_cover_when_the_noise_is_as_large_as_the_group(select):
    result = job(f"SELECT {select} AS v FROM t GROUP BY copy", COPIES).run(central(copies(GROUPS), 1e-4))
    assert_covers(*parts(result["rows"])[1:], TRUTHS[select])


@pytest.mark.parametrize("select", TRUTHS)
def test_local_intervals_cover(select):
    table, asked = MemoryTable(copies(1)), job(f"SELECT {select} AS v FROM t", COPIES)
    runs = 20 if select.startswith(("MEDIAN", "QUANTILE")) else 40
    rows = [asked.run(LocalOracle(table, Population(SIZE), 6))["rows"][0] for _ in range(runs)]
    assert_covers(*parts(rows)[1:], TRUTHS[select])


def test_a_sessions_intervals_cover(steward):
    frame = sample_frame(3000)
    data = steward.load(frame, public_rows=3000)
    how = {"mechanism": "pmw", "session": data.result("sessions", columns=["x", "age", "won"], epsilon=20)["session"]}
    covered = []
    for age in 20, 40, 60:
        part = frame[frame.age > age]
        truths = {
            "COUNT(*)": len(part),
            "SUM(x)": part.x.sum(),
            "AVG(x)": part.x.mean(),
            "STDDEV(x)": part.x.std(),
            "CORR(x, won)": part.x.corr(part.won),
            "MEDIAN(x)": part.x.median(),
        }
        (row,) = data.result("queries", sql=f"SELECT {', '.join(truths)} FROM {{t}} WHERE age > {age}", **how)["rows"]
        for cell, truth in zip(row.values(), truths.values(), strict=True):
            covered.append(cell["low"] <= truth <= cell["high"])
            assert cell["value"] == pytest.approx(truth, rel=0.3)
    assert np.mean(covered) > 0.6


EVERYTHING = (
    "SELECT won, COUNT(*), SUM(age), SUM(-y), AVG(x), VAR_SAMP(x), STDDEV(k), CORR(x, y), COVAR_SAMP(x, 1e90 * y), "
    "MEDIAN(x), QUANTILE_CONT(1 / x, 1), QUANTILE_DISC(d, 0), AVG(7), SUM(1e99), SUM(NULL), MEDIAN(2), "
    "VAR_POP(y * 1e-300), SUM(x) / (COUNT(*) - 1), LN(-1 - COUNT(*)) FROM t GROUP BY won"
)


@pytest.mark.parametrize("kind", ["zcdp", "pure", "local"])
@pytest.mark.parametrize(("people", "amount"), [(0, 1e6), (1, 1e-12), (1, 1e6), (300, 1e-12)])
def test_answers_are_finite_ordered_and_possible(people, kind, amount):
    rows = Rows({name: values[:people] for name, values in ROWS.columns.items()})
    local = LocalOracle(MemoryTable(rows), Population(max(people, 1)), min(amount, 10))
    oracle = local if kind == "local" else central(rows, amount, kind == "pure")
    result = job(EVERYTHING, find_clip=people == 1).run(oracle)
    json.dumps(result, allow_nan=False)
    for row in result["rows"]:
        assert all(row[name]["low"] <= row[name]["value"] <= row[name]["high"] for name in result["estimates"])
        assert row["COUNT(*)"]["low"] >= 0 <= row["SUM(age)"]["low"]
        assert row["SUM(-y)"]["high"] <= 0 <= row["VAR_SAMP(x)"]["low"]
        assert -4 <= row["AVG(x)"]["low"] <= row["AVG(x)"]["high"] <= 10
        assert -1 <= row["CORR(x, y)"]["low"] <= row["CORR(x, y)"]["high"] <= 1


def expected_error(sql, pure=False):
    return job(sql, min_rows=10**6).expected_error(central(ROWS, 1, pure))


def test_a_group_by_costs_no_accuracy():
    assert expected_error("SELECT COUNT(*) FROM t GROUP BY team, age") == expected_error("SELECT COUNT(*) FROM t")


def test_where_and_filter_narrow_the_noise():
    whole = expected_error("SELECT SUM(age) FROM t")
    assert expected_error("SELECT SUM(age) FROM t WHERE age <= 30") == pytest.approx(whole / 3, rel=1e-3)
    assert expected_error("SELECT SUM(age) FILTER (WHERE age < 46) FROM t") == pytest.approx(whole / 2, rel=1e-3)
    assert expected_error("SELECT SUM(age) FROM t WHERE age <= 30 OR won") == whole


def test_a_mean_has_the_noise_of_its_range_and_not_of_its_size():
    assert expected_error("SELECT AVG(y + 1000) FROM t") == pytest.approx(expected_error("SELECT AVG(y) FROM t"))


def test_under_laplace_noise_a_mean_pays_once_for_its_count_and_its_sum():
    """Each of the two sums then has a scale of the range over epsilon. Paying twice would be wider by 41%."""
    assert expected_error("SELECT AVG(y) FROM t", pure=True) == pytest.approx(2 * -np.log(0.05) / 10**6, rel=1e-2)


def test_a_tied_value_is_found_exactly():
    rows = Rows({"x": np.concatenate([np.full(5000, 0.3), np.linspace(0, 1e6, 100)])})
    schema = Schema(columns={"x": {"type": "float", "min": -1e9, "max": 1e9}})
    (row,) = job("SELECT MEDIAN(x) AS v FROM t", schema, 5100).run(central(rows, 1))["rows"]
    assert row["v"] == {"value": 0.3, "low": 0.3, "high": 0.3}


def test_bins_are_half_open_and_all_appear():
    ages = ROWS["age"]
    rows = exactly("SELECT BINS(age, 0, 30, 65) AS band, COUNT(*) AS n FROM t GROUP BY band")["rows"]
    expected = {
        "[0, 30)": (ages < 30).sum(),
        "[30, 65)": ((ages >= 30) & (ages < 65)).sum(),
        "[65, 90]": (ages >= 65).sum(),
    }
    assert {row["band"]: row["n"]["value"] for row in rows} == expected

    rows = exactly("SELECT BIN(y, 0.1) AS y1, COUNT(*) AS n FROM t GROUP BY y1")["rows"]
    assert [row["y1"] for row in rows] == [n / 10 for n in range(10, 31)]
    assert [row["n"]["value"] for row in rows] == np.histogram(ROWS["y"], np.arange(10, 32) / 10)[0].tolist()

    rows = exactly("SELECT WIDTH_BUCKET(x, 0, 8, 2) AS b, BINS(x, 1, 2) AS c, COUNT(*) AS n FROM t GROUP BY ALL")[
        "rows"
    ]
    counts = {(row["b"], row["c"]): row["n"]["value"] for row in rows}
    assert len(counts) == 5 * 4
    assert counts[1, "[1, 2)"] == ((ROWS["x"] >= 1) & (ROWS["x"] < 2)).sum()
    assert counts[None, None] == np.isnan(ROWS["x"]).sum()


def test_where_narrows_a_key_that_has_too_many_values():
    sql = "SELECT born, COUNT(*) AS n FROM t WHERE born BETWEEN '1990-01-01' AND '1992-12-31' GROUP BY born"
    rows = exactly(sql)["rows"]
    days = ROWS["born"].astype("datetime64[D]").astype(str)
    assert len(rows) == 1096
    assert [row["born"] for row in rows if row["n"]["value"]] == sorted(d for d in days if "1990" < d < "1993")
    assert job(sql).columns == {"born"} < set(SCHEMA.columns)
