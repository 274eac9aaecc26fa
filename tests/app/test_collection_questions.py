"""What analysts ask of a collection, and what its ledger shows."""

import numpy as np
import pytest

from tests.support import COLUMNS, ok, refused
from tests.surveys import Survey, sample_records
from veilstat_app.collections import requests as requests_module

MODEL = {"loss": "logistic", "target": "won", "features": ["x", "team"]}


def within(found, truth, widest):
    """Three times a 95% interval misses less than once in a hundred million."""
    return (
        abs(found["value"] - truth) <= 3 * max(found["high"] - found["value"], found["value"] - found["low"]) < widest
    )


def test_histograms_and_means_share_the_devices_and_find_the_truth(steward):
    survey, (frame, records) = Survey(steward, epsilon=5), sample_records(3000)
    crossed = survey.ask("histograms", columns=["won", "age"], bins=2, people=1000)
    means = survey.ask("means", columns=["x", "age", "won"], people=2000)
    assert survey.question(crossed)["result"] is None
    survey.answer(records)
    rows = survey.question(crossed)["result"]["rows"]
    assert [row["cell"] for row in rows] == [
        {"won": won, "age": ages} for won in (False, True) for ages in ("18 to 54", "55 to 90")
    ]
    truths = frame.groupby(["won", frame.age > 54]).size() / len(frame)
    assert all(within(row["share"], truth, 0.12) for row, truth in zip(rows, truths, strict=True))
    for row in survey.question(means)["result"]["rows"]:
        span = COLUMNS[row["column"]].get("max", 1) - COLUMNS[row["column"]].get("min", 0)
        assert within(row["mean"], frame[row["column"]].mean(), 0.2 * span)


def test_bins_cover_every_type_of_column(steward):
    columns = {"day": {"type": "date", "min": "2024-01-01", "max": "2024-01-03"}, "x": COLUMNS["x"]}
    survey = Survey(steward, epsilon=60, columns=columns)
    question = survey.ask("histograms", columns=["day", "x"], bins=2, people=4)
    days, numbers = ["2024-01-02", "2030-01-01", "2024-01-01T10:00", "2024-01-03"], [5, 99, "five", 0]
    survey.answer([{"day": day, "x": x} for day, x in zip(days, numbers, strict=True)])
    rows = survey.question(question)["result"]["rows"]
    assert [tuple(row["cell"].values()) for row in rows if row["share"]["value"] > 0.1] == [
        ("2024-01-01 to 2024-01-02", "5 to 10"),
        ("2024-01-01 to 2024-01-02", None),
        ("2024-01-03 to 2024-01-03", "0 to 5"),
        ("2024-01-03 to 2024-01-03", "5 to 10"),
    ]


def test_a_model_is_fitted_in_rounds_over_fresh_people(steward):
    survey, (frame, records) = Survey(steward, epsilon=30), sample_records(2000)
    request = {"loss": "squared", "target": "age", "features": ["x"]}
    question = survey.ask("minimizations", **request, people=2000)
    survey.answer(records)
    done = survey.question(question)
    assert (done["status"], done["reports"], survey.counts()["reported"]) == ("done", 2000, 2000)
    assert 2 < done["rounds"] <= 101
    model = done["result"]
    predicted = model["intercept"] + np.where(
        frame.x.isna(), model["coefficients"]["x IS NULL"], model["coefficients"]["x"] * frame.x
    )
    assert np.mean((predicted - frame.age) ** 2) < 0.9 * frame.age.var()


@pytest.mark.parametrize("method", ["mirror_descent", "accelerated", "dual_gradient"])
def test_the_papers_methods_run_on_devices(steward, method):
    survey, request = Survey(steward, epsilon=30), {"loss": "squared", "target": "x", "penalty": {"l2": 1}}
    question = survey.ask("minimizations", **request, method=method, people=120)
    survey.answer([{"x": 8}] * 120)
    done = survey.question(question)
    assert (done["status"], done["reports"], done["result"]["method"]) == ("done", 120, method)
    assert done["result"]["intercept"] == pytest.approx(4, abs=1.5)


def test_stopping_keeps_what_was_gathered(either_steward):
    survey, (_, records) = Survey(either_steward), sample_records(60)
    model, means = survey.ask("minimizations", **MODEL, people=500), survey.ask("means", columns=["age"], people=500)
    survey.answer(records)
    unanswered, (working, unused) = survey.ask("histograms", columns=["team"], people=5), survey.tickets(2)
    pending = survey.reports([working], records[:1])
    assert survey.question(model)["result"] is None
    stopped = ok(survey.call("POST", f"/questions/{model}/stop"))
    assert stopped["status"] == "stopped"
    assert np.isfinite(stopped["result"]["x"]).all()
    so_far = survey.question(means)["result"]
    assert ok(survey.call("POST", "/close"))["status"] == "closed"
    assert (survey.question(means)["status"], survey.question(means)["result"]) == ("stopped", so_far)
    assert survey.question(unanswered)["result"] is None
    assert survey.send(pending) == ["late"]
    assert survey.fetch([unused]).assignments[0].status == "closed"
    refused(survey.call("POST", "/means", json={"columns": ["age"], "people": 1}), 409)
    refused(survey.call("POST", "/tickets", json={"count": 1}), 409)


def test_grants_count_people_and_the_ledger_shows_them(either_steward):
    survey = Survey(either_steward)
    first, second, stranger = survey.analyst(100), survey.analyst(100), survey.analyst()
    request, retry = {"columns": ["team"], "people": 60}, {"Idempotency-Key": "once"}
    ids = {ok(first.call("POST", "/histograms", json=request, headers=retry), 202)["id"] for _ in range(2)}
    (question,) = ids
    assert "40 people left" in refused(first.call("POST", "/histograms", json=request), 403)
    later = second.ask("histograms", **request)
    ledger = ok(survey.call("GET", "/budget"))
    assert (ledger["asked"], [grant["spent"] for grant in ledger["analysts"]]) == (120, [60, 60])
    assert [each["id"] for each in ledger["history"]] == [later, question]
    assert [each["id"] for each in ok(survey.call("GET", "/questions", params={"before": later}))] == [question]
    own = ok(first.call("GET", "/budget"))
    assert ([grant["remaining"] for grant in own["analysts"]], len(own["history"])) == ([40], 1)
    for method, path in (("GET", f"/questions/{question}"), ("POST", f"/questions/{question}/stop")):
        refused(second.call(method, path), 404)
    refused(stranger.call("GET"), 404)
    assert ok(stranger.api.call("GET", "/v1/collections")) == []
    refused(first.call("POST", "/tickets", json={"count": 1}), 403)
    ok(survey.call("DELETE", f"/grants/{first.api.caller}"), 204)
    refused(first.call("GET"), 404)
    assert [survey.question(each)["status"] for each in (question, later)] == ["stopped", "running"]
    assert ok(survey.call("PUT", f"/grants/{first.api.caller}", json={"people": 70}))["remaining"] == 10


@pytest.mark.parametrize(
    ("kind", "request_", "hint"),
    [
        ("histograms", {"columns": ["teem"]}, "Did you mean 'team'"),
        ("histograms", {"columns": ["age", "age"]}, "twice"),
        ("histograms", {"columns": ["age"], "bins": 1}, "cells"),
        ("histograms", {"columns": ["x", "team"], "bins": 60_000}, "cells"),
        ("means", {"columns": ["team"]}, "histogram"),
        ("means", {"columns": ["age"], "people": 0}, "people"),
        ("minimizations", MODEL | {"target": "age"}, "not binary"),
        ("minimizations", MODEL | {"features": ["x + 1"]}, "no column"),
        ("minimizations", MODEL | {"method": "annealing"}, "method"),
        ("minimizations", MODEL | {"method": "accelerated", "loss": "hinge"}, "mirror_descent"),
    ],
)
def test_a_bad_question_is_refused_free(steward, kind, request_, hint):
    survey = Survey(steward)
    assert hint in refused(survey.call("POST", f"/{kind}", json={"people": 100} | request_))
    assert ok(survey.call("GET"))["asked"] == 0


def test_bad_collections_are_refused(steward):
    good = {"name": Survey(steward).name, "columns": COLUMNS, "epsilon": 1}
    refused(steward.call("POST", "/v1/collections", json=good), 409)
    for bad in (
        {"epsilon": 0},
        {"epsilon": 101},
        {"epsilon": 0.12345},
        {"privacy_unit": {"column": "p", "max_rows": 2}},
    ):
        refused(steward.call("POST", "/v1/collections", json=good | bad))


def test_a_result_that_cannot_be_stored_fails_alone(steward, monkeypatch):
    survey = Survey(steward)
    broken = survey.ask("means", columns=["age"], people=1)
    with monkeypatch.context() as patch:
        patch.setattr(requests_module, "_listed", lambda _: [{"value": np.nan}])
        survey.answer([{"age": 30}])
        assert survey.question(broken)["status"] == "failed"
    sound = survey.ask("means", columns=["age"], people=1)
    survey.answer([{"age": 30}])
    assert survey.question(sound)["status"] == "done"
