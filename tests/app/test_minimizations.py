import json
import threading
import time

import numpy as np
import pandas as pd
import pytest

from tests.seeded_noise import seeded_noise  # noqa: F401
from tests.support import COLUMNS, ok, refused, sample_frame
from veilstat_core.convex.auto.purse import Purse

MODEL = {"loss": "logistic", "target": "won", "features": ["x", "team"]}
BALL = {"type": "ball", "radius": 1}
ASYNC = {"Prefer": "respond-async"}


def custom(expression):
    return {"loss": {"name": "custom", "expression": expression}, "target": None, "features": []}


@pytest.fixture(scope="module")
def data(steward):
    return steward.load(sample_frame(6000))


@pytest.mark.parametrize("mechanism", ["central", "local", "pmw", "pure"])
def test_each_mechanism_finds_the_effect(steward, data, mechanism):
    how = {"epsilon": 6, "mechanism": mechanism}
    if mechanism == "pure":
        data, how = (
            steward.load(sample_frame(6000), budget={"epsilon": 6, "delta": 0}, public_rows=6000),
            {"epsilon": 6},
        )
    if mechanism == "pmw":
        how = {
            "mechanism": "pmw",
            "session": data.result("sessions", columns=["x", "team", "won"], epsilon=6)["session"],
        }
    model = data.result("minimizations", **MODEL, **how)
    assert 0.1 < model["coefficients"]["x"] < 2
    assert model["classes"] == [False, True]
    if mechanism == "pmw":
        assert (model["verified"], model["intervals"], model["score"]["low"]) == (True, None, None)


def test_a_named_method_prices_an_accuracy(data):
    request = {"loss": "squared", "target": "x", "features": ["won"], "domain": BALL, "method": "accelerated"}
    quoted = data.result("minimizations", **request, accuracy=0.05, min_rows=5000, quote=True)
    assert quoted["expected_error"] <= 0.05
    model = data.result("minimizations", **request, accuracy=0.05, min_rows=5000)
    assert (model["method"], model["plan"]) == ("accelerated", quoted["plan"])


def test_a_budget_too_small_to_learn_from_is_called_so(data):
    assert "too small" in data.result("minimizations", **MODEL, epsilon=0.001)["warning"]
    assert data.result("minimizations", **MODEL, epsilon=3)["warning"] is None


@pytest.mark.parametrize(
    ("change", "advice"),
    [
        ({"target": "age"}, "not binary"),
        ({"target": None}, "needs a target"),
        ({"features": ["agee"]}, "Did you mean 'age'"),
        ({"features": ["x", "x"]}, "twice"),
        ({"features": ["won"]}, "also a feature"),
        ({"features": ["1 / x"]}, "LEAST"),
        ({"features": [["team", "team", f"age > {age}", "team"] for age in range(40)]}, "merge"),
        ({"where": "team = 'gren'"}, "green"),
        ({"loss": "multinomial"}, "category"),
        ({"loss": "poisson", "target": "age - 50"}, "negative"),
        ({"loss": "squared", "target": "team", "features": ["x"]}, "CASE"),
        ({"loss": "linear", "target": None}, "bounded domain"),
        ({"loss": "geometric_median", "target": None}, "numbers"),
        ({"domain": {"type": "box", "low": 1, "high": 0}}, "empty"),
        ({"features": ["age"], "domain": {"type": "polytope", "A": [[1, 0]], "b": [1]}}, "unbounded"),
        ({"loss": "hinge", "method": "accelerated"}, "mirror_descent"),
        ({"epsilon": None, "accuracy": 0.1}, "name a method"),
        ({"epsilon": None, "accuracy": 0.1, "method": "mirror_descent", "where": "age > 30"}, "min_rows"),
        (custom("x[0] * x[1] + age"), "not convex"),
        (custom("POWER(x[0] - age, 3)"), "ABS around"),
        (custom("(age - 50) * ABS(x[0])"), "cannot be negative"),
        (custom("ABS(x[0]) - EXP(x[0])"), "convex terms"),
        (custom("POWER(ABS(x[0]) - 1, 2)"), "convex terms"),
        (custom("CASE WHEN x[0] > 1 THEN 0 ELSE 1 END"), "not convex"),
        (custom("-ABS(x[0] - age)"), "concave"),
        (custom("ABS(x[1] - age)"), "x[0]"),
        (custom("age"), "must use x"),
        (custom("ABS(x[0, 'a'])"), "The variables are"),
        (custom(f"ABS(x[{'9' * 5000}])"), "The variables are"),
        (custom("LN(EXP(x[0]) + (age - 50))"), "is negative"),
        (custom("SQRT(POWER(x[0], 2) + (age - 50))"), "is negative"),
        (custom(f"CASE {' '.join(f'WHEN age = {n} THEN x[0]' for n in range(18, 90))} ELSE 0 END"), "for each row"),
        ({"features": [[" + ".join(["age"] * 80), f"age + {n}"] for n in range(100)]}, "for each row"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_refused_free_of_charge_with_advice(data, change, advice):
    before = data.spent()
    assert advice in refused(data.ask("minimizations", **MODEL | {"epsilon": 1} | change))
    assert data.spent() == before


def test_a_term_of_zero_under_a_logarithm_keeps_its_row(data):
    loss = custom("LN(EXP(x[0]) + CASE WHEN won THEN 1 ELSE 0 END) + POWER(x[0], 2)")
    assert data.result("minimizations", **loss, epsilon=100)["rows"] == pytest.approx(6000, abs=50)


def awkward(rows):
    """Collinear, constant, separable and heavy-tailed columns."""
    rng = np.random.default_rng(0)
    a = rng.uniform(0, 1, rows)
    frame = pd.DataFrame({"a": a, "twin": 1 - a, "same": 0.25, "tail": rng.pareto(0.7, rows), "side": a > 0.5})
    unit = {"type": "float", "min": 0, "max": 1}
    columns = {"a": unit, "twin": unit, "same": unit, "tail": unit | {"max": 1e9}, "side": {"type": "bool"}}
    return frame, columns


@pytest.mark.parametrize(("rows", "epsilon"), [(0, 1), (0, 5000), (1, 1), (400, 0.001), (400, 5000)])
def test_awkward_data_gives_a_finite_model(steward, rows, epsilon):
    data, features = steward.load(*awkward(rows)), ["a", "twin", "same"]
    requests = [
        *({"loss": loss, "target": "side", "features": [*features, "tail"]} for loss in ("logistic", "hinge")),
        *({"loss": loss, "target": "tail", "features": features} for loss in ("squared", "poisson", "quantile")),
        {"loss": "multinomial", "target": "CASE WHEN side THEN 'y' ELSE 'n' END", "features": features},
        {"loss": "huber", "target": "a", "features": ["twin"], "where": "a > 2", "intercept": False, "domain": BALL},
        {"loss": "geometric_median", "features": ["same", "tail"]},
        custom("EXP(x[0] * tail) - x[1]"),
    ]
    for request in requests:
        model = data.result("minimizations", **request, epsilon=epsilon)
        json.dumps(model, allow_nan=False)
        if request["loss"] in ("logistic", "hinge") and rows > 1 and epsilon > 1:
            assert model["score"]["value"] < 0.25


def test_a_person_with_many_rows_counts_for_max_rows(steward):
    frame = sample_frame(1100).assign(person=[0] * 1000 + list(range(1, 101)))
    data = steward.load(frame, COLUMNS, privacy_unit={"column": "person", "max_rows": 5})
    assert data.result("minimizations", **MODEL, epsilon=100_000)["rows"] == pytest.approx(105, abs=1)


@pytest.fixture
def held(monkeypatch):
    """Holds a fit before its second question until the event is set."""
    ask, going = Purse.ask, threading.Event()

    def waiting(purse, query, share):
        assert purse.left == 1 or going.wait(60)
        return ask(purse, query, share)

    monkeypatch.setattr(Purse, "ask", waiting)
    yield going
    going.set()


def watched(caller, release, until):
    for _ in range(3000):
        if until(found := ok(caller.call("GET", f"/v1/releases/{release['id']}"))):
            return found
        time.sleep(0.02)
    raise TimeoutError(found)


def test_a_long_fit_shows_progress_and_blocks_nobody(data, held):
    first, second = data.analyst(share=0.1), data.analyst(share=0.1)
    release = ok(first.ask("minimizations", ASYNC, **MODEL, epsilon=1), 202)
    assert watched(first, release, lambda found: found["progress"] > 0)["status"] == "running"
    for caller in (first, second):
        assert caller.result("queries", sql="SELECT COUNT(*) AS n FROM {t}", epsilon=1)["rows"][0]["n"]["value"] > 5000
    held.set()
    done = watched(first, release, lambda found: found["status"] != "running")
    assert (done["status"], done["progress"], done["result"]["method"]) == ("done", 1, "auto")


def test_a_cancelled_fit_keeps_its_charge_and_shows_no_result(data, held):
    analyst, before = data.analyst(share=0.1), data.spent()
    release = ok(analyst.ask("minimizations", ASYNC, **MODEL, epsilon=1), 202)
    assert ok(analyst.call("POST", f"/v1/releases/{release['id']}/cancel"))["status"] == "cancelled"
    held.set()
    assert watched(analyst, release, lambda found: found["status"] == "cancelled")["result"] is None
    assert data.spent() > before
