import numpy as np
import pandas as pd
import pytest

from benchmarks.tables import adult
from tests.support import ok, refused, sample_frame
from veilstat_app.halfspaces.request import DUMMY_UPDATES
from veilstat_core.halfspaces import averaged
from veilstat_core.oracles.central import CentralOracle

METHODS = ["perceptron", "pnorm", "winnow"]
COLUMNS = {
    "a": {"type": "float", "min": -50, "max": 50},
    "b": {"type": "float", "min": 1000, "max": 1010},
    "flipped": {"type": "bool"},
    "side": {"type": "bool", "nullable": True},
    "sure": {"type": "bool"},
}
REQUEST = {"target": "side", "features": ["a", "b"], "where": "NOT flipped"}


def predictions(result, frame):
    scores = np.full(len(frame), result["intercept"])
    for name, coefficient in result["coefficients"].items():
        column, _, level = name.partition("=")
        scores += coefficient * (frame[column] == level if level else frame[column]).to_numpy(float)
    return scores > 0


@pytest.fixture(scope="module")
def frame():
    """Separable by a wide margin, but for the flipped rows, whose labels are wrong."""
    rng = np.random.default_rng(0)
    a, b = rng.uniform(0, 1, (2, 6000))
    frame = pd.DataFrame(
        {"a": 100 * a - 50, "b": 10 * b + 1000, "flipped": rng.random(6000) < 0.3, "sure": a > b + 0.1}
    )
    frame["side"] = (frame.sure ^ frame.flipped).astype("boolean").mask(rng.random(6000) < 0.1)
    return frame[abs(a - b - 0.1) > 0.3]


@pytest.fixture(scope="module")
def data(steward, frame):
    return steward.load(frame, COLUMNS)


@pytest.fixture(scope="module")
def session(data):
    return data.result("sessions", columns=["a", "b", "sure"], epsilon=2)["session"]


@pytest.fixture(autouse=True)
def short_runs(monkeypatch):
    monkeypatch.setattr(averaged, "_ROUNDS", (100, 100))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("mechanism", ["central", "local", "pmw"])
def test_each_method_separates_on_each_mechanism(data, session, frame, method, mechanism):
    price = {"session": session} if mechanism == "pmw" else {"epsilon": 20}
    result = data.result("halfspaces", target="sure", features=["a", "b"], method=method, mechanism=mechanism, **price)
    assert result["method"] == method
    assert result["classes"] == [False, True]
    assert np.mean(predictions(result, frame) == frame.sure) > 0.9
    assert ("verified" in result) == (mechanism == "pmw")


def test_only_matching_rows_with_a_target_count(data, frame):
    result = data.result("halfspaces", **REQUEST | {"where": "flipped"}, epsilon=1000)
    assert np.mean(predictions(result, frame) != frame.sure) > 0.99
    assert result["error_rate"] < 0.02


def test_the_error_rate_counts_the_rows_that_no_halfspace_gets_right(data, frame):
    result = data.result("halfspaces", target="side", features=["a", "b"], epsilon=1000)
    assert result["error_rate"] == pytest.approx((predictions(result, frame) != frame.side).mean(), abs=0.01)
    assert result["error_rate"] < 0.33


def test_adult_at_epsilon_one_is_far_better_than_guessing(steward):
    table = adult()
    features = [name for name in table.columns if name != "high_income"]
    result = steward.load(table.frame, table.columns).result(
        "halfspaces", target="high_income", features=features, epsilon=1
    )
    assert np.mean(predictions(result, table.frame) == table.frame.high_income) > 0.81


def test_an_accuracy_follows_the_theorem_and_costs_what_was_quoted(data, frame):
    request = REQUEST | {"margin": 0.2, "accuracy": 0.1, "min_rows": 1500}
    quote, release = ok(data.ask("halfspaces", **request, quote=True)), ok(data.ask("halfspaces", **request))
    assert quote["cost"] == release["cost"]
    assert quote["result"]["expected_error"] <= 0.1
    assert np.mean(predictions(release["result"], frame) != frame.sure) <= 0.12
    assert release["result"]["updates"] * 4 < release["result"]["plan"]["queries"]


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"target": "a", "features": ["b"]}, "not binary"),
        ({"features": []}, "at least one feature"),
        ({"features": ["c"]}, "neither a column"),
        ({"margin": 5}, "margin must be smaller"),
        ({"margin": 0}, "margin"),
        ({"p": 3}, "pnorm"),
        ({"features": ["side"]}, "also be a feature"),
        ({"epsilon": None, "accuracy": 0.1}, "min_rows"),
        ({"epsilon": None, "accuracy": 0.1, "min_rows": 1000, "margin": 0.001}, "wider margin"),
        ({"epsilon": None, "accuracy": 1e-9, "min_rows": 1000, "margin": 0.2}, "cannot support"),
    ],
)
def test_a_bad_request_is_refused_free(data, change, complaint):
    spent = data.spent()
    assert complaint in refused(data.ask("halfspaces", **REQUEST | {"epsilon": 1} | change))
    assert data.spent() == spent


@pytest.mark.parametrize("rows", [0, 1, 300])
@pytest.mark.parametrize("delta", [0, 1e-6])
def test_hopeless_tables_and_budgets_still_give_a_model(steward, rows, delta):
    data = steward.load(sample_frame(rows), budget={"epsilon": 100, "delta": delta})
    for method, mechanism, more in [
        ("perceptron", "central", {"where": "team = 'blue'"}),
        ("pnorm", "local", {"scale": False, "intercept": False}),
        ("winnow", "local", {"where": "age > 50"}),
    ]:
        request = {"target": "won", "features": ["x", "age", "team"], "epsilon": 0.001} | more
        result = data.result("halfspaces", method=method, mechanism=mechanism, **request)
        assert np.isfinite([result["intercept"], *result["coefficients"].values()]).all()
        assert 0 <= result["error_rate"] <= 1


def test_a_long_table_is_allowed_fewer_updates(steward, frame):
    request = {"target": "sure", "features": ["a", "b"], "margin": 0.1, "accuracy": 0.1, "quote": True}
    ok(steward.load(frame, COLUMNS, public_rows=10**6).ask("halfspaces", **request))
    assert "limit is 333." in refused(steward.load(frame, COLUMNS, public_rows=10**8).ask("halfspaces", **request))


def test_a_dummy_run_of_the_theorem_gives_up_early(steward, frame, monkeypatch):
    asked, ask = [], CentralOracle.ask
    data = steward.load(frame, COLUMNS, public_rows=len(frame))
    monkeypatch.setattr(CentralOracle, "ask", lambda *question: asked.append(1) or ask(*question))
    data.result("halfspaces", target="sure", features=["a", "b"], margin=0.2, accuracy=0.2, dummy=True)
    assert len(asked) == 2 * DUMMY_UPDATES + 2
