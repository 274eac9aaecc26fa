"""SQL over HTTP."""

import csv
import io
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest

from tests.support import COLUMNS, ok, refused, sample_frame

FRAME = sample_frame()
COUNT = "SELECT COUNT(*) AS n FROM {t}"
CSV = {"Accept": "text/csv"}


@pytest.fixture(scope="module")
def data(steward):
    return steward.load(FRAME, public_rows=len(FRAME))


def half_width(cell):
    return (cell["high"] - cell["low"]) / 2


def test_every_declared_group_comes_out_for_one_charge(data):
    sql = "select TEAM, count(*) as n, avg(t.x) as mean from {t} t group by team;"
    release = ok(data.ask("queries", sql=sql, epsilon=5000))
    result = release["result"]
    assert release["cost"]["epsilon"] == pytest.approx(5000, rel=1e-3)
    assert (result["columns"], result["estimates"]) == (["TEAM", "n", "mean"], ["n", "mean"])
    assert [row["TEAM"] for row in result["rows"]] == ["red", "green", "blue"]
    assert [row["n"]["value"] for row in result["rows"]] == [*FRAME.team.value_counts()[["red", "green"]], 0]
    assert result["rows"][0]["mean"]["value"] == pytest.approx(FRAME.x[FRAME.team == "red"].mean(), abs=0.01)
    assert result["rows"][2]["mean"] == pytest.approx({"value": 5, "low": 0, "high": 10}, abs=0.01)


@pytest.mark.parametrize(
    ("sql", "place", "mend"),
    [
        ("SELECT AVG(aeg) FROM {t}", "line 1, column 12", "Did you mean 'age'?"),
        ("SELECT COUNT(*) FROM {t}\nWHERE team IN ('red', 'gren')", "line 2, column 23", "Did you mean 'green'?"),
        ('SELECT COUNT(*) FROM {t}\nWHERE team = "red"', "line 2, column 14", "single quotes"),
        ("SELECT MEDAIN(x) FROM {t}", "line 1, column 8", "Did you mean 'MEDIAN'?"),
        ("SELECT SUM(SQRRT(x)) FROM {t}", "line 1, column 12", "Did you mean 'SQRT'?"),
        ("SELECT MAX(x) FROM {t}", "line 1, column 12", "QUANTILE_CONT(x, 0.99)"),
        ("SELECT * FROM {t}", "line 1, column 8", "COUNT(*)"),
        ("SELECT x FROM {t} LIMIT 1", "line 1, column 8", "GROUP BY"),
        ("SELECT team FROM {t} GROUP BY team", "line 1, column 8", "at least one aggregate"),
        ("SELECT SUM(1 / x) FROM {t}", "line 1, column 8", "no finite bound"),
        ("SELECT SUM(team) FROM {t}", "line 1, column 8", "CASE"),
        ("SELECT SUM(AVG(x)) FROM {t}", "line 1, column 12", "HAVING"),
        ("SELECT SUM(DISTINCT x) FROM {t}", "line 1, column 8", "COUNT(DISTINCT"),
        ("SELECT COUNT(DISTINCT team) FROM {t}", "line 1, column 8", "COUNT(*)"),
        ("SELECT SUM(x) OVER () FROM {t}", "line 1, column 8", "GROUP BY"),
        ("SELECT QUANTILE_CONT(x, 2) FROM {t}", "line 1, column 22", "from 0 to 1"),
        ("SELECT COUNT(*) n, SUM(x) N FROM {t}", "line 1, column 20", "AS"),
        ("SELECT COUNT(*) > 5 FROM {t}", "line 1, column 8", "HAVING"),
        ("SELECT COUNT(*) FROM {t}\nGROUP BY x", "line 2, column 10", "BIN(x, width)"),
        ("SELECT COUNT(*) FROM {t}\nGROUP BY 3", "line 2, column 10", "from 1 to 1"),
        ("SELECT COUNT(*) FROM {t}\nWHERE age", "line 2, column 7", "x > 0"),
        ("SELECT COUNT(*) FROM {t}\nWHERE x > , 1", "line 2, column 11", "cannot be read"),
        ("SELECT COUNT(*) FROM {t}\nWHERE age & 1 = 0", "line 2, column 7", "Use + - *"),
        ("SELECT COUNT(*) FROM {t}\nWHERE x > (SELECT 1)", "line 2, column 12", "query of its own"),
        ("SELECT COUNT(*) FROM {t}\n; DROP TABLE x", "line 2, column 1", "Only one SELECT"),
        ("SELECT COUNT(*) FROM {t}\nJOIN other USING (x)", "line 2, column 6", "one dataset"),
        ("SELECT COUNT(*) FROM {t}\nLIMIT 10 PERCENT", "line 2, column 7", "whole number"),
        ("SELECT COUNT(*) FROM read_csv('log')", "line 1, column 22", "write FROM table_"),
        ("SELECT COUNT(*) FROM other", "line 1, column 22", "write FROM table_"),
        ("DELETE FROM {t}", "line 1, column 1", "SELECT COUNT(*)"),
    ],
)
def test_a_refusal_is_free_and_names_the_place_and_the_mend(data, sql, place, mend):
    before = data.spent()
    detail = refused(data.ask("queries", sql=sql, epsilon=1))
    assert detail.startswith(f"At {place}:")
    assert mend in detail
    assert data.spent() == before


@pytest.mark.parametrize(
    ("sql", "limit"),
    [
        (f"{COUNT} WHERE x > 1{' ' * 20_000}", "at most 20000 characters"),
        (f"{COUNT} WHERE {'(' * 25}won{')' * 25}", "nested too deeply"),
        (f"{COUNT} WHERE {'NOT ' * 3000}won", "nested too deeply"),
        (f"{COUNT} WHERE x{' + x' * 101} > 1", "nested too deeply"),
        (f"{COUNT} WHERE {'DATE(' * 20}x{')' * 20}", "nested too deeply"),
        (f"{COUNT} WHERE {'NULLIF(' * 20}x{', 1)' * 20} > 1", "1,000 operations"),
        (f"{COUNT} GROUP BY age, BIN(x, 0.001)", "limit is 50,000"),
        ("SELECT MEDIAN(age) FROM {t} GROUP BY BIN(x, 0.001)", "too many groups"),
        (f"SELECT {', '.join(f'SUM(x + {n})' for n in range(51))} FROM {{t}}", "at most 50"),
        ([COUNT] * 51, "at most 50"),
    ],
    ids=range(10),
)
def test_limits(data, sql, limit):
    assert limit in refused(data.ask("queries", sql=sql, epsilon=1))


def test_a_long_list_of_conditions_is_not_nesting(data):
    where = " OR ".join(f"x * 1000 BETWEEN {n * 20} AND {n * 20 + 10}" for n in range(120))
    expected = ((FRAME.x * 1000 % 20 <= 10) & (FRAME.x < 2.4)).sum()
    assert data.result("queries", sql=f"{COUNT} WHERE {where}", epsilon=5000)["rows"][0]["n"]["value"] == expected


@pytest.mark.parametrize("budget", [{"epsilon": 1000, "delta": 1e-6}, {"epsilon": 1000, "delta": 0}])
def test_accuracy_buys_the_half_width(steward, budget):
    data = steward.load(FRAME, budget=budget, public_rows=len(FRAME))
    assert 18 <= half_width(data.result("queries", sql=COUNT, accuracy=20)["rows"][0]["n"]) <= 20 + 1
    for select, accuracy in ("SUM(x)", 30), ("AVG(age)", 1), ("VAR_POP(age)", 50), ("COVAR_SAMP(age, won)", 2):
        (row,) = data.result("queries", sql=f"SELECT {select} AS v FROM {{t}}", accuracy=accuracy)["rows"]
        assert accuracy / 6 < half_width(row["v"]) <= accuracy * 1.05


def test_accuracy_of_a_filtered_mean_needs_an_assumption(data):
    request = {"sql": "SELECT AVG(age) AS v FROM {t} WHERE won", "accuracy": 1}
    assert "min_rows" in refused(data.ask("queries", **request))
    assert half_width(data.result("queries", min_rows=200, **request)["rows"][0]["v"]) <= 1
    assert "give epsilon" in refused(data.ask("queries", sql="SELECT MEDIAN(x) FROM {t}", accuracy=1, min_rows=200))


def test_a_batch_is_quoted_and_bought_as_one(steward):
    data = steward.load(FRAME)
    batch = [f"SELECT COUNT(*) AS n FROM {data.name} WHERE {where}" for where in ("won", "age > 30", "x < 5", "TRUE")]
    before = data.budget()
    quote, alone = (ok(data.ask("queries", sql=sql, accuracy=10, quote=True)) for sql in (batch, batch[0]))
    assert quote["cost"]["rho"] == pytest.approx(4 * alone["cost"]["rho"], rel=0.01)
    assert quote["result"]["expected_error"] == pytest.approx(10, rel=0.01)
    assert len(data.result("queries", sql=batch, epsilon=1, dummy=True)["results"]) == 4
    assert refused(data.ask("queries", sql=[batch[0], "SELECT 1 +"], epsilon=1)).startswith("Query 2. At line 1")
    assert data.budget() == before

    bought = ok(data.ask("queries", sql=batch, accuracy=10))
    assert bought["cost"] == quote["cost"]
    assert [half_width(result["rows"][0]["n"]) for result in bought["result"]["results"]] == [
        pytest.approx(10, abs=1)
    ] * 4
    assert len(data.budget()["history"]) == len(before["history"]) + 1


def test_results_come_as_csv_in_which_text_stays_text(steward):
    labels = ["=1+1", "a;@b", 'plain, "quoted"']
    columns = {"label": {"type": "category", "values": labels, "nullable": True}, "x": COLUMNS["x"]}
    data = steward.load(pd.DataFrame({"label": labels, "x": [1.0, 2.0, 3.0]}), columns)
    request = {"sql": 'SELECT label, SUM(-CEIL(x)) AS "+sum" FROM {t} GROUP BY label', "epsilon": 100_000}
    response = data.ask("queries", CSV, **request)
    assert response.headers["content-type"].startswith("text/csv")
    assert list(csv.reader(io.StringIO(response.text))) == [
        ["label", "'+sum", "'+sum_low", "'+sum_high"],
        ["'=1+1", "-1", "-1", "-1"],
        ["a;'@b", "-2", "-2", "-2"],
        ['plain, "quoted"', "-3", "-3", "-3"],
        ["", "0", "0", "0"],
    ]
    stored = f"{response.headers['location']}/csv"
    assert data.call("GET", stored).text == response.text
    refused(data.analyst(share=0.1).call("GET", stored), 404)
    assert ok(data.ask("queries", CSV, quote=True, **request))["status"] == "quote"


def test_a_batch_as_csv_numbers_its_queries(data):
    batch = [f"SELECT won, COUNT(*) AS n FROM {data.name} GROUP BY won", f"SELECT AVG(x) AS x FROM {data.name}"]
    table = pd.read_csv(io.StringIO(data.ask("queries", CSV, sql=batch, epsilon=1).text))
    assert list(table) == ["query", "won", "n", "n_low", "n_high", "x", "x_low", "x_high"]
    assert table["query"].tolist() == [1, 1, 2]
    assert table["x"].notna().tolist() == [False, False, True]


def test_finding_the_clip_pays_under_loose_bounds(steward):
    frame = sample_frame(20_000)
    data = steward.load(frame, COLUMNS | {"x": {"type": "float", "min": 0, "max": 1e9}})
    request = {"sql": "SELECT AVG(x) AS v, SUM(won) AS wins FROM {t}", "epsilon": 2, "fresh": True}
    assert half_width(data.result("queries", **request)["rows"][0]["v"]) > 1000
    results = [data.result("queries", find_clip=True, **request) for _ in range(5)]
    assert [clip["of"] for clip in results[0]["clips"]] == ["x"]
    assert 10 <= np.median([result["clips"][0]["high"] for result in results]) < 30
    assert np.median([result["rows"][0]["v"]["value"] for result in results]) == pytest.approx(frame.x.mean(), abs=0.05)


def test_an_analysts_everyday_job_on_the_rand_table(steward):
    """The RAND Health Insurance Experiment, as statsmodels ships it, has up to five years for a person."""
    frame = pd.read_csv(files("statsmodels.datasets.randhie") / "src" / "randhie.csv")
    frame = frame.assign(plan=frame.coins.map("{}%".format), female=frame.female.astype(bool))
    columns = {
        "xage": {"type": "float", "min": 0, "max": 70},
        "female": {"type": "bool"},
        "plan": {"type": "category", "values": ["0%", "25%", "50%", "95%", "100%"]},
        "mdvis": {"type": "int", "min": 0, "max": 20},
    }
    unit = {"column": "zper", "max_rows": 5}
    data = steward.load(frame, columns, {"epsilon": 10, "delta": 1e-6}, privacy_unit=unit).analyst(share=0.9)
    frame["mdvis"] = frame.mdvis.clip(upper=20)

    def rows(sql):
        return data.result("queries", sql=sql, epsilon=2)["rows"]

    def assert_near(cell, truth, widest):
        assert half_width(cell) < widest
        assert abs(cell["value"] - truth) < 4 * widest

    (row,) = rows("SELECT COUNT(*) AS years, COUNT(DISTINCT zper) AS people FROM {t} WHERE mdvis > 0")
    assert_near(row["years"], (frame.mdvis > 0).sum(), 40)
    assert_near(row["people"], frame.zper[frame.mdvis > 0].nunique(), 9)
    for row in rows("SELECT plan, AVG(mdvis) AS visits FROM {t} GROUP BY plan"):
        assert_near(row["visits"], frame.mdvis[frame.plan == row["plan"]].mean(), 0.5)
    assert_near(rows("SELECT MEDIAN(xage) AS age FROM {t}")[0]["age"], frame.xage.median(), 1)
    histogram = rows("SELECT BIN(xage, 10) AS decade, COUNT(*) AS n FROM {t} GROUP BY decade")
    assert [row["decade"] for row in histogram] == list(range(0, 80, 10))
    for row in histogram:
        assert_near(row["n"], (frame.xage // 10 * 10 == row["decade"]).sum(), 25)
    fit = data.result("minimizations", loss="squared", target="mdvis", features=["xage", "female", "plan"], epsilon=6)
    assert fit["coefficients"]["female"] > 0 < fit["coefficients"]["xage"]
    assert fit["coefficients"].get("plan=95%", 0) < fit["coefficients"].get("plan=0%", 0)
    assert "identifies a person" in refused(
        data.ask("queries", sql="SELECT COUNT(*) FROM {t} WHERE zper = 1", epsilon=1)
    )
    assert 0.5 < data.spent() < 0.9
