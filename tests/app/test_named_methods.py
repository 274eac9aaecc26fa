"""The paper's five methods of minimization, chosen by name over HTTP."""

import numpy as np
import pandas as pd
import pytest

from tests.support import ok, refused
from veilstat_core.convex import annealing, first_order
from veilstat_core.convex.methods import METHODS

UNIT = {"type": "float", "min": 0, "max": 1}
COLUMNS = {
    "a": UNIT,
    "y": UNIT,
    "high": {"type": "bool"},
    "code": {"type": "category", "values": [*map(str, range(499))]},
}
REQUEST = {
    "loss": "squared",
    "target": "y",
    "features": ["a"],
    "domain": {"type": "ball", "radius": 1},
    "penalty": {"l2": 0.05},
}
A = np.linspace(0, 1, 2000)
DESIGN = np.column_stack([A, np.ones(len(A))])
HESSIAN = DESIGN.T @ DESIGN / len(A) + 0.05 * np.eye(2)
BEST = np.linalg.solve(HESSIAN, DESIGN.T @ (0.8 * A) / len(A))


def excess(result):
    return (result["x"] - BEST) @ HESSIAN @ (result["x"] - BEST) / 2


@pytest.fixture(autouse=True)
def short_runs(monkeypatch):
    monkeypatch.setattr(first_order, "ROUNDS", (100, 100))
    monkeypatch.setattr(annealing, "_COLDEST", 3000)
    monkeypatch.setattr(annealing, "_VALUES", (1, 1))


@pytest.fixture(scope="module")
def data(steward):
    return steward.load(pd.DataFrame({"a": A, "y": 0.8 * A, "high": A > 0.5, "code": "0"}), COLUMNS, public_rows=len(A))


@pytest.fixture(scope="module")
def session(data):
    return data.result("sessions", columns=["a", "y"], epsilon=5)["session"]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("mechanism", ["central", "local", "pmw"])
def test_each_method_runs_on_each_mechanism(data, session, method, mechanism):
    price = {"central": {"epsilon": 2000}, "local": {"epsilon": 10}, "pmw": {"session": session}}[mechanism]
    result = data.result("minimizations", **REQUEST, method=method, mechanism=mechanism, **price)
    assert result["method"] == method
    assert np.linalg.norm(result["x"]) <= 1 + 1e-9
    # A few people answer each of annealing's thousands of local queries, so it promises nothing.
    if (method, mechanism) != ("annealing", "local"):
        assert excess(result) < {"central": 0.002, "local": 0.06, "pmw": 0.005}[mechanism]


def test_an_accuracy_is_priced_by_the_theorem_and_met(data):
    request = REQUEST | {"method": "accelerated"}
    coarse, fine = (ok(data.ask("minimizations", **request, accuracy=each, quote=True)) for each in (0.1, 0.02))
    assert fine["cost"]["rho"] > 25 * coarse["cost"]["rho"]
    release = ok(data.ask("minimizations", **request, accuracy=0.02))
    assert release["cost"] == fine["cost"]
    assert release["result"]["plan"]["queries"] == 2 * release["result"]["rounds"]
    assert excess(release["result"]) <= 0.02


@pytest.mark.parametrize(
    ("change", "advice"),
    [
        ({"method": "accelerated", "loss": "hinge", "target": "high"}, '"mirror_descent"'),
        ({"method": "dual_gradient", "penalty": {}}, '"accelerated"'),
        ({"method": "annealing", "features": ["code"]}, '"mirror_descent"'),
        ({"method": "mirror_descent", "domain": {"type": "polytope", "A": [[1, 1]], "b": [1]}}, "unbounded"),
        ({"method": "mirror_descent", "epsilon": None, "accuracy": 1e-6}, "whole budget would give"),
    ],
)
def test_a_misfit_is_refused_free_with_advice(data, change, advice):
    spent = data.spent()
    assert advice in refused(data.ask("minimizations", **REQUEST | {"epsilon": 1} | change))
    assert data.spent() == spent
