import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer
from sklearn.utils.validation import check_is_fitted

import veilstat
from veilstat.terms import design

EXACT = 5e4


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.uniform(0, 10, 2000), "team": rng.choice(["red", "green", "blue"], 2000)})
    frame["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 100, 2000), "D")
    frame["gap"] = np.where(rng.random(2000) < 0.2, np.nan, rng.uniform(1, 5, 2000))
    frame["zone"] = rng.choice([1, 2, np.nan], 2000)
    frame["won"] = rng.logistic(size=2000) < frame.x / 2 - 3 + (frame.team == "red")
    frame["said"] = np.where(frame.won, "yes", "no")
    frame["visits"] = rng.poisson(np.exp(frame.x / 5))
    frame["y"] = (
        frame.x * (frame.team == "red")
        + np.log(frame.gap).fillna(4)
        + frame.day.dt.day_of_year / 50
        + frame.zone.isna()
    )
    return frame


@pytest.fixture(scope="module")
def dataset(create, rows):
    columns = {"x": (0, 10), "team": ["red", "green", "blue"], "gap": (1, 5), "zone": [1, 2], "won": bool}
    columns |= {"day": (rows.day.min(), rows.day.max()), "said": ["yes", "no"], "visits": range(30), "y": (0, 20)}
    return create(rows, columns, nullable=["gap", "zone"])


@pytest.fixture(scope="module")
def logistic(dataset):
    return dataset.fit("logistic", "won", ["x", "team"], epsilon=EXACT)


def test_probabilities_match_scikit_learns(logistic, rows):
    wide = pd.get_dummies(rows[["x", "team"]])
    reference = LogisticRegression(C=1e6, tol=1e-8).fit(wide, rows.won)
    assert logistic.predict_proba(rows) == pytest.approx(reference.predict_proba(wide), abs=0.02)
    assert logistic.score(rows, rows.won) == pytest.approx(reference.score(wide, rows.won), abs=0.02)
    assert (logistic.coef_.shape, logistic.intercept_.shape) == ((1, 4), (1,))
    assert (logistic.predict(rows[logistic.feature_names_in_].to_numpy()) == logistic.predict(rows)).all()


def test_the_summary_has_each_term_with_its_interval(logistic):
    summary = logistic.summary()
    assert list(summary.index) == ["(intercept)", "x", "team=red", "team=green", "team=blue"]
    assert summary.low["x"] < summary.coefficient["x"] == logistic.coef_[0, 0] < summary.high["x"]


def test_scikit_learn_accepts_the_model(logistic, dataset, rows):
    check_is_fitted(logistic)
    assert is_classifier(logistic)
    assert get_scorer("roc_auc")(pickle.loads(pickle.dumps(logistic)), rows, rows.won) > 0.75
    copy = clone(logistic)
    assert copy.get_params() == logistic.get_params()
    with pytest.raises(ValueError, match="fit first"):
        copy.predict(rows)
    with pytest.raises(TypeError, match="dataset"):
        copy.fit(rows)
    with pytest.raises(ValueError, match="epsilom"):
        copy.set_params(epsilom=1)
    assert copy.set_params(features=rows.columns[:1]).fit(dataset).n_features_in_ == 1


def test_classes_are_sorted_whatever_the_schemas_order(logistic, dataset, rows):
    model = dataset.fit("logistic", "said", ["x", "team"], epsilon=EXACT)
    assert list(model.classes_) == ["no", "yes"]
    assert model.predict_proba(rows) == pytest.approx(logistic.predict_proba(rows), abs=0.02)


def test_interactions_expressions_dates_and_nulls_predict_as_they_were_fitted(dataset, rows):
    model = dataset.fit("squared", "y", [["x", "team"], "ln(gap)", "day", "zone"], epsilon=EXACT)
    assert is_regressor(model)
    assert not hasattr(model, "predict_proba")
    assert model.score(rows, rows.y) > 0.999


@pytest.mark.parametrize(
    "feature",
    [
        "BIN(x, 3)",
        "BINS(gap, 2, 3.5)",
        "(bins(x * won, -1, 2.5, 7, 99))",
        "CLAMP(gap, 2, 4)",
        "WIDTH_BUCKET(x, 2, 8, 3)",
        "won * x - (gap > 3) + -won",
        "x * 1e1+1 -- a remark",
        "DAY(DATE_TRUNC('week', day + INTERVAL 1 MONTH)) + DATE_DIFF('day', DATE '2024-01-01', day) // 7",
        "LOG(x + 1) + LOG2(visits + 1) + ROUND(x) % 3 + x ** 2 / 10",
        "CASE WHEN team LIKE 'r%' OR gap IS NULL THEN 'a' ELSE 'b' END",
    ],
)
def test_the_services_own_sql_predicts_as_it_was_fitted(dataset, rows, feature):
    terms = dataset.fit("squared", "y", [feature], epsilon=100).result_["terms"]
    for term, local in zip(terms, design(rows, terms).sum(axis=0), strict=True):
        (factor,) = term["factors"]
        test = f"= '{factor['level']}'" if "level" in factor else "IS NULL" if "null" in factor else ""
        served = dataset.query(f"SELECT SUM(({feature}\n) {test}) AS total FROM {dataset.name}", epsilon=1e4)
        assert local == pytest.approx(served.total[0], rel=0.002, abs=0.1)


def test_poisson_multinomial_and_halfspace_predictions(dataset, rows):
    counts = dataset.fit("poisson", "visits", ["x"], epsilon=EXACT)
    assert counts.predict(rows).mean() == pytest.approx(rows.visits.mean(), rel=0.02)

    teams = dataset.fit("multinomial", "team", ["y"], epsilon=EXACT)
    shares = rows.team.value_counts(normalize=True)[teams.classes_]
    assert teams.predict_proba(rows).mean(axis=0) == pytest.approx(shares.to_numpy(), abs=0.02)
    assert teams.predict(pd.DataFrame({"y": [15]}))[0] == "red"
    assert teams.summary().coefficient["red", "y"] == teams.coef_[2, 0]

    assert dataset.halfspace("said", ["x", "team"], epsilon=EXACT).score(rows, rows.said) > 0.7


def test_a_model_without_terms_has_a_summary_and_cannot_predict(dataset, rows):
    median = veilstat.Model("geometric_median", features=["x"], epsilon=EXACT).fit(dataset)
    assert median.summary().value["x"] == pytest.approx(rows.x.median(), abs=0.3)
    with pytest.raises(ValueError, match="cannot predict"):
        median.predict(rows)


def test_a_budget_too_small_to_learn_anything_is_a_warning(dataset):
    with pytest.warns(UserWarning, match="too small"):
        dataset.fit("logistic", "won", ["x", "team"], epsilon=0.001)


def test_rows_that_the_model_cannot_score_are_refused_and_numbers_are_clamped(logistic):
    for bad, named in [
        ({"x": [1]}, "team"),
        ({"x": [1], "team": ["pink"]}, "pink"),
        ({"x": [None], "team": "red"}, "x"),
    ]:
        with pytest.raises(ValueError, match=named):
            logistic.predict(pd.DataFrame(bad))
    beyond, edge = logistic.decision_function(pd.DataFrame({"x": [99, 10], "team": "red"}))
    assert beyond == edge
