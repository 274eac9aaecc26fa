"""With a huge budget, each loss and domain reaches the minimum that an ordinary solver finds."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn.linear_model import LogisticRegression

from tests.seeded_noise import seeded_noise  # noqa: F401
from tests.support import PLENTY

ROWS = 1500
COLUMNS = {
    "a": {"type": "float", "min": -5, "max": 15},
    "b": {"type": "int", "min": 100, "max": 300},
    "g": {"type": "category", "values": ["p", "q", "r"]},
    "gap": {"type": "float", "min": 2, "max": 6, "nullable": True},
    "flag": {"type": "bool"},
    "y": {"type": "float", "min": -40, "max": 60},
    "visits": {"type": "int", "min": 0, "max": 200},
    "kind": {"type": "category", "values": ["u", "v", "w"]},
}
FEATURES = ["a", "b", "g"]


def generated():
    rng = np.random.default_rng(0)
    a, g = rng.normal(3, 1.5, ROWS), rng.choice(3, ROWS, p=[0.5, 0.3, 0.2])
    b = np.rint(180 + 8 * a + rng.normal(0, 12, ROWS))
    score = 0.6 * (a - 3) - 0.02 * (b - 200) + np.array([0, 0.7, -0.5])[g]
    choice = (np.outer(score, [0, 1, -1]) + rng.gumbel(size=(ROWS, 3))).argmax(axis=1)
    return pd.DataFrame(
        {
            "a": a,
            "b": b,
            "g": np.array(["p", "q", "r"])[g],
            "gap": np.where(rng.random(ROWS) < 0.2, np.nan, rng.uniform(2, 6, ROWS)),
            "flag": score + rng.logistic(size=ROWS) > 0,
            "y": (5 + 4 * score + rng.standard_t(3, ROWS) + rng.exponential(2, ROWS)).clip(-40, 60),
            "visits": rng.poisson(np.exp(1 + score / 2)),
            "kind": np.array(["u", "v", "w"])[choice],
        }
    )


FRAME = generated()
LEVELS = pd.get_dummies(FRAME.g).to_numpy(float)
SCALED = np.column_stack([(FRAME.a + 5) / 20, (FRAME.b - 100) / 200, LEVELS, np.ones(ROWS)])
OWN = np.column_stack([np.ones(ROWS), FRAME.a, FRAME.b, LEVELS[:, 1:]])
Y, SIGNS = (FRAME.y.to_numpy() + 40) / 100, 2.0 * FRAME.flag.to_numpy() - 1


@pytest.fixture(scope="module")
def fit(steward):
    return lambda **request: steward.load(FRAME, COLUMNS, PLENTY).result("minimizations", epsilon=900_000, **request)


def listed(intercept, coefficients):
    assert coefficients["g=p"] in (0, {"low": 0, "high": 0})
    return [intercept, *(coefficients[name] for name in ("a", "b", "g=q", "g=r"))]


@pytest.mark.parametrize(
    ("loss", "target", "family"),
    [("logistic", "flag", "Binomial"), ("squared", "y", "Gaussian"), ("poisson", "visits", "Poisson")],
)
def test_coefficients_and_intervals_match_statsmodels(fit, loss, target, family):
    ours = fit(loss=loss, target=target, features=FEATURES)
    theirs = sm.GLM(FRAME[target].to_numpy(float), OWN, getattr(sm.families, family)()).fit()
    assert (abs(listed(ours["intercept"], ours["coefficients"]) - theirs.params) < 0.05 * theirs.bse).all()
    widths = [ends["high"] - ends["low"] for ends in listed(**ours["intervals"])]
    np.testing.assert_allclose(widths, 3.92 * theirs.bse, rtol=0.12)
    assert ours["score"]["value"] == pytest.approx(theirs.deviance / 2 / ROWS, rel=2e-3)
    assert (ours["rows"], ours["warning"]) == (ROWS, None)


def test_multinomial_matches_scikit_learn(fit):
    ours = fit(loss="multinomial", target="kind", features=FEATURES)
    odds = np.exp(OWN @ np.transpose([listed(ours["intercept"][c], ours["coefficients"][c]) for c in ours["classes"]]))
    theirs = LogisticRegression(C=1e9, tol=1e-9, solver="newton-cg").fit(SCALED, FRAME.kind).predict_proba(SCALED)
    np.testing.assert_allclose(odds / odds.sum(axis=1, keepdims=True), theirs, atol=3e-3)


LOSSES = {
    "squared": ("squared", "y", lambda s: cp.square(s - Y) / 2),
    "logistic": ("logistic", "flag", lambda s: cp.logistic(-cp.multiply(SIGNS, s))),
    "hinge": ("hinge", "flag", lambda s: cp.pos(1 - cp.multiply(SIGNS, s))),
    "huber": ({"name": "huber", "delta": 2}, "y", lambda s: cp.huber(s - Y, 0.02) / 2),
    "absolute": ("absolute", "y", lambda s: cp.abs(s - Y)),
    "quantile": ({"name": "quantile", "quantile": 0.9}, "y", lambda s: cp.maximum(0.9 * (Y - s), 0.1 * (s - Y))),
    "linear": ("linear", None, lambda s: s),
}
FACETS = np.vstack([np.eye(6), -np.eye(6), [[1, -1, 0, 0, 0, 1]]])
DOMAINS = {
    "none": ({"type": "none"}, lambda x: []),
    "l1": ({"type": "ball", "p": 1, "radius": 0.6}, lambda x: [cp.norm1(x) <= 0.6]),
    "l2": ({"type": "ball", "radius": 0.4}, lambda x: [cp.norm2(x) <= 0.4]),
    "l3": ({"type": "ball", "p": 3, "radius": 0.4}, lambda x: [cp.norm(x, 3) <= 0.4]),
    "max": ({"type": "ball", "p": "inf", "radius": 0.2}, lambda x: [cp.norm_inf(x) <= 0.2]),
    "box": ({"type": "box", "low": 0, "high": 3}, lambda x: [x >= 0, x <= 3]),
    "simplex": ({"type": "simplex"}, lambda x: [x >= 0, cp.sum(x) == 1]),
    "polytope": ({"type": "polytope", "A": FACETS.tolist(), "b": [0.4] * 13}, lambda x: [FACETS @ x <= 0.4]),
}


def assert_least(x, objective, constraints, found, tolerance):
    least = cp.Problem(cp.Minimize(objective), constraints).solve(cp.CLARABEL)
    x.value = np.array(found)
    assert all(np.max(constraint.violation()) < 1e-6 for constraint in constraints)
    assert objective.value - least < tolerance * abs(least)


@pytest.mark.parametrize(
    ("loss", "domain", "penalty"),
    [
        *((loss, "none", {}) for loss in ("hinge", "huber", "absolute", "quantile")),
        *(("squared", domain, {}) for domain in DOMAINS if domain != "none"),
        ("squared", "none", {"l1": 1e-4}),
        ("logistic", "none", {"l2": 0.01}),
        ("logistic", "box", {"l1": 0.003, "l2": 0.001}),
        ("hinge", "none", {"l2": 0.001}),
        ("hinge", "none", {"l1": 0.001}),
        *((loss, domain, {}) for loss in ("hinge", "absolute", "quantile") for domain in DOMAINS if domain != "none"),
        ("quantile", "simplex", {"l2": 0.01}),
        ("linear", "polytope", {}),
        ("linear", "l2", {"l1": 0.3}),
        ("linear", "none", {"l2": 2}),
    ],
    ids=str,
)
def test_losses_domains_and_penalties_match_cvxpy(fit, loss, domain, penalty):
    (declared, target, of_scores), (shape, constraints), x = LOSSES[loss], DOMAINS[domain], cp.Variable(6)
    found = fit(loss=declared, target=target, features=FEATURES, domain=shape, penalty=penalty)["x"]
    penalties = penalty.get("l1", 0) * cp.norm1(x) + penalty.get("l2", 0) * cp.sum_squares(x) / 2
    assert_least(x, cp.sum(of_scores(SCALED @ x)) / ROWS + penalties, constraints(x), found, 1e-3)


def test_the_geometric_median_matches_cvxpy(fit):
    ours, x, points = fit(loss="geometric_median", features=["a", "y"], scale=False), cp.Variable(2), FRAME[["a", "y"]]
    distances = cp.norm(points.to_numpy() - cp.vstack([x]), axis=1)
    assert_least(x, cp.sum(distances), [], list(ours["point"].values()), 1e-6)


A, B, FULL = (FRAME[name].to_numpy() for name in ("a", "b", "y"))


@pytest.mark.parametrize(
    ("expression", "each"),
    [
        ("POWER(x[0] + x[1] * b - y, 2) / 2", lambda x: cp.square(x[0] + x[1] * B - FULL) / 2),
        ("ABS(y - x[0] - a * x[1]) + x[1] * x[1]", lambda x: cp.abs(FULL - x[0] - A * x[1]) + cp.square(x[1])),
        (
            "CASE WHEN flag THEN LN(1 + EXP(-x[0] - x[1] * a)) ELSE LN(EXP(x[0] + x[1] * a) + 1) END",
            lambda x: cp.logistic(-cp.multiply(SIGNS, x[0] + x[1] * A)),
        ),
        (
            "GREATEST(2 * (y - x[0]), x[0] - y) - LEAST(x[1], a) + EXP(x[1] / 4)",
            lambda x: cp.maximum(2 * (FULL - x[0]), x[0] - FULL) - cp.minimum(x[1], A) + cp.exp(x[1] / 4) + 0 * A,
        ),
        (
            "SQRT(4 + (x[0] - y) ^ 2 + (x[1] - a) ^ 2)",
            lambda x: cp.norm(cp.vstack([2 + 0 * A, x[0] - FULL, x[1] - A]), axis=0),
        ),
    ],
)
def test_custom_losses_match_cvxpy(fit, expression, each):
    ours, x = fit(loss={"name": "custom", "expression": expression}), cp.Variable(2)
    assert_least(x, objective := cp.sum(each(x)) / ROWS, [], ours["x"], 1e-3)
    assert ours["score"]["value"] == pytest.approx(objective.value, rel=5e-3)


@pytest.mark.parametrize("scale", [True, False])
def test_expressions_interactions_nulls_and_where_match_least_squares(fit, scale):
    features = ["gap", "LN(b)", "g", ["g", "a"], ["a", "gap"], ["kind", "CASE WHEN a > 3 THEN 'hi' ELSE 'lo' END"]]
    ours, kept = fit(loss="squared", target="y", features=features, where="b < 220", scale=scale), FRAME[FRAME.b < 220]
    values = {name: kept[name] for name in kept} | {"LN(b)": np.log(kept.b)}
    values[features[-1][1]] = pd.Series(np.where(kept.a > 3, "hi", "lo"), kept.index)

    def factor(column=None, expression=None, level=None, null=False, **_):
        cells = values[column or expression]
        return cells.isna() if null else cells == level if level else cells.fillna(0)

    columns = [np.prod([factor(**each) for each in term["factors"]], axis=0) for term in ours["terms"]]
    design = np.column_stack([*columns, np.ones(len(kept))])
    predicted = design @ [*ours["coefficients"].values(), ours["intercept"]]
    assert {"gap IS NULL", "g=q:a", "a:gap"} < set(ours["coefficients"])
    np.testing.assert_allclose(predicted, design @ np.linalg.lstsq(design, kept.y)[0], atol=0.03)


def test_without_scale_and_intercept_the_line_goes_through_the_origin(fit):
    ours = fit(loss="squared", target="y", features=["a", "b"], scale=False, intercept=False)
    assert ours["intercept"] == 0
    np.testing.assert_allclose(ours["x"], np.linalg.lstsq(OWN[:, 1:3], FULL)[0], rtol=2e-3)
