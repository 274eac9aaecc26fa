"""Tickets, tasks and reports."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import LiveServer, ok, refused
from tests.surveys import Survey
from veilstat_app.collections import reports as reports_module

RED = {"team": "red"}


def teams(survey, people):
    return survey.ask("histograms", columns=["team"], people=people)


def shares(survey, question):
    return [round(row["share"]["value"], 6) for row in survey.question(question)["result"]["rows"]]


def test_a_ticket_waits_for_a_question_and_then_keeps_its_task(either_steward):
    survey = Survey(either_steward)
    (ticket,) = survey.tickets(1)
    assert ok(survey.post("/tasks", ticket=ticket))["assignments"][0]["status"] == "wait"
    survey.ask("means", columns=["age"], people=1)
    first = ok(survey.post("/tasks", ticket=ticket))
    teams(survey, 5)
    assert first == ok(survey.post("/tasks", ticket=ticket))
    assert first["tasks"][0]["epsilon"] == 3
    assert list(first["tasks"][0]["columns"]) == ["age"]
    assert survey.counts() == {"issued": 1, "unused": 0, "working": 1, "reported": 0, "lapsed": 0}


def test_bad_reports_in_a_batch_do_no_harm_to_the_rest(either_steward):
    survey, other = Survey(either_steward, epsilon=40), Survey(either_steward)
    question, (*tickets, idle) = teams(survey, 10), survey.tickets(4)
    first, second, third = survey.reports(tickets, [RED, {"team": "blue"}, RED])
    teams(other, 1)
    (foreign,) = other.reports(other.tickets(1), [RED])
    sent = [
        (first, "accepted"),
        (first | {"symbols": [1]}, "repeated"),
        ({"ticket": "made-up", "symbols": [0]}, "unknown"),
        (foreign, "unknown"),
        ({"ticket": idle, "symbols": [0]}, "unasked"),
        *[(third | {"symbols": bad}, "malformed") for bad in ([3], [-1], [10**30], [0, 0], [], [0.5], [True], "0")],
        *[(bad, "malformed") for bad in (None, 7, [], {}, third | {"record": RED}, third | {"ticket": "a\x00"})],
        (second, "accepted"),
    ]
    assert survey.send([report for report, _ in sent]) == [outcome for _, outcome in sent]
    assert shares(survey, question) == [0.5, 0, 0.5]
    assert survey.send([third, second]) == ["accepted", "repeated"]
    assert survey.question(question)["reports"] == 3


def test_a_single_report_is_refused_with_its_cause(steward):
    survey = Survey(steward)
    teams(survey, 5)
    ticket, idle = survey.tickets(2)
    (report,) = survey.reports([ticket], [RED])
    assert "symbols" in refused(survey.post("/reports", ticket=ticket, symbols=[99]))
    assert "no such ticket" in refused(survey.post("/reports", ticket="made-up", symbols=[0]), 404)
    assert "Fetch" in refused(survey.post("/reports", ticket=idle, symbols=[0]), 409)
    assert ok(survey.post("/reports", **report)) == {"outcomes": ["accepted"]}
    assert "already" in refused(survey.post("/reports", **report), 409)
    assert survey.fetch([ticket]).assignments[0].status == "repeated"
    refused(survey.post("/reports/batch", reports=[report] * 1001))


def test_a_late_ticket_is_refused_and_its_place_goes_to_another(either_steward, monkeypatch):
    survey = Survey(either_steward, epsilon=40, report_seconds=60)
    question, (slow, prompt) = teams(survey, 1), survey.tickets(2)
    (late,) = survey.reports([slow], [{"team": "green"}])
    assert survey.fetch([prompt]).assignments[0].status == "wait"
    later = time.time() + 61
    monkeypatch.setattr(reports_module.time, "time", lambda: later)
    assert survey.send([late]) == ["late"]
    assert survey.send([late, *survey.reports([prompt], [RED])]) == ["late", "accepted"]
    assert survey.fetch([slow]).assignments[0].status == "late"
    assert shares(survey, question) == [1, 0, 0]
    assert survey.counts() == {"issued": 2, "unused": 0, "working": 0, "reported": 1, "lapsed": 1}


def test_racing_devices_fill_each_place_once(either_steward):
    survey = Survey(either_steward, epsilon=40)
    question, tickets = teams(survey, 12), survey.tickets(20)
    with ThreadPoolExecutor(8) as pool:
        reports = [each for made in pool.map(lambda t: survey.reports([t], [RED]), tickets * 2) for each in made]
        outcomes = [outcome for (outcome,) in pool.map(lambda report: survey.send([report]), reports)]
    assert (len(reports), outcomes.count("accepted"), outcomes.count("repeated")) == (24, 12, 12)
    assert survey.question(question)["status"] == "done"
    assert shares(survey, question) == [1, 0, 0]


def test_an_accepted_report_survives_a_kill(tmp_path):
    with LiveServer(tmp_path) as server:
        survey = Survey(server.steward, epsilon=40)
        question, tickets = teams(survey, 4), survey.tickets(4)
        reports = survey.reports(tickets, [RED, RED, RED, {"team": "blue"}])
        assert survey.send(reports[:3]) == ["accepted"] * 3
        server.kill()
        server.launch().ready()
        assert survey.send(reports) == ["repeated"] * 3 + ["accepted"]
        assert shares(survey, question) == [0.75, 0, 0.25]
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert not any(ticket.encode() in stored for ticket in tickets)


def test_a_crash_after_a_rounds_last_report_loses_nothing(either_steward, monkeypatch):
    survey = Survey(either_steward, epsilon=40)
    question = teams(survey, 1)
    reports = survey.reports(survey.tickets(1), [RED])
    with monkeypatch.context() as patch:
        patch.setattr(reports_module, "catch_up", lambda *_: None)
        assert survey.send(reports) == ["accepted"]
    assert survey.question(question)["status"] == "done"


@pytest.mark.parametrize("path", ["/tasks", "/tasks/batch", "/reports", "/reports/batch"])
def test_pages_on_other_sites_may_call_the_device_routes(steward, path):
    origin = {"Origin": "https://survey.example"}
    asking = origin | {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "content-type"}
    url = f"/v1/collections/any{path}"
    for response in (steward.http.options(url, headers=asking), steward.http.post(url, headers=origin, json={})):
        assert response.headers["access-control-allow-origin"] == "*"
        assert "access-control-allow-credentials" not in response.headers
    assert "access-control-allow-origin" not in steward.call("GET", "/v1/collections", origin).headers


def test_a_ticket_gets_its_task_once_in_a_batch(steward):
    survey = Survey(steward)
    teams(survey, 5)
    first, second = survey.tickets(2)
    given = survey.fetch([first, "made-up", first, second, "made-up"]).assignments
    assert [each.status for each in given] == ["ready", "unknown", "repeated", "ready", "unknown"]


def test_a_batch_tallied_in_pieces_counts_every_report(steward, monkeypatch):
    monkeypatch.setattr(reports_module, "BLOCK_CELLS", 3)
    survey = Survey(steward, epsilon=40)
    question = teams(survey, 8)
    survey.answer([RED] * 6 + [{"team": "blue"}] * 2)
    assert shares(survey, question) == [0.75, 0, 0.25]
