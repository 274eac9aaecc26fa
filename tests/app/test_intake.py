"""Requests that go through together end as each would alone."""

import itertools

import pytest
import sqlalchemy as sa

from tests.support import ok
from veilstat_app.problems import OverBudget, Unknown
from veilstat_app.releases import intake
from veilstat_app.releases.intake import Left
from veilstat_app.releases.order import Ask
from veilstat_app.releases.store import Release
from veilstat_app.sql.request import QueryJob, QueryRequest
from veilstat_app.sql.syntax import Located


@pytest.fixture
def data(either_steward):
    return either_steward.load(budget={"epsilon": 1000, "delta": 0}, public_rows=500)


def ask(caller, where="TRUE", epsilon=100, select="COUNT(*) AS n", **more):
    request = QueryRequest(sql=f"SELECT {select} FROM {caller.name} WHERE {where}", epsilon=epsilon, **more)
    return Ask(caller.caller, caller.name, "queries", request, None, waits=True)


def together(data, *asks):
    """A new intake each time, so that a slow first use bars nobody."""
    return intake.Intake(data.http.app.state.services)._together(asks)


@pytest.fixture(autouse=True)
def nobody_is_slow(monkeypatch):
    monkeypatch.setattr(intake, "SLOW_SECONDS", 1e9)
    monkeypatch.setattr(intake, "SHARE_SECONDS", 1e9)


def test_a_batch_shares_two_commits_and_keeps_each_answer_and_grant_apart(data, either_steward):
    elsewhere = either_steward.load(budget={"epsilon": 1000, "delta": 0}, public_rows=500)
    first, second, commits = data.analyst(share=0.5), data.analyst(share=0.5), []

    def note(_):
        commits.append(1)

    sa.event.listen(engine := data.http.app.state.services.database.engine, "commit", note)
    steps = together(data, ask(first), ask(second, "age < 18"), ask(first, "age > 0"), ask(elsewhere, "age > 90"))
    sa.event.remove(engine, "commit", note)
    assert [step.result["rows"][0]["n"]["value"] for step in steps] == [500, 0, 500, 0]
    assert 2 <= len(commits) < 8, "alone they take eight, and upkeep may add some"
    assert [ok(data.call("GET", f"/v1/releases/{step.id}"))["result"] for step in steps] == [s.result for s in steps]
    assert (data.spent(), elsewhere.spent()) == (0.3, 0.1)
    assert [who.budget()["analysts"][0]["spent"]["epsilon"] for who in (first, second)] == [200, 100]


def test_a_refusal_in_a_batch_is_that_request_s_alone(data):
    poor, stranger = data.analyst(share=0.15), data.analyst()
    steps = together(data, ask(poor), ask(poor, "won"), ask(stranger), ask(data, "nope > 1"), ask(data))
    assert [type(step) for step in steps] == [Release, OverBudget, Unknown, Located, Release]
    assert data.spent() == 0.2


def test_a_revoked_grant_hides_the_dataset_in_a_batch_too(data):
    revoked = data.analyst(share=0.5)
    ok(data.call("DELETE", f"/grants/{revoked.caller}"), 204)
    assert [type(step) for step in together(data, ask(revoked), ask(data))] == [Unknown, Release]


def test_a_batch_cannot_pass_the_cap(data):
    steps = together(data, *(ask(data, epsilon=300, fresh=True) for _ in range(5)))
    assert [type(step) for step in steps] == [Release] * 3 + [OverBudget] * 2
    assert data.spent() == 0.9


def test_copies_in_a_batch_pay_once(data):
    (stored,) = together(data, ask(data, "won"))
    first, copy, repeat = together(data, ask(data), ask(data), ask(data, "won"))
    assert (copy.id, copy.replayed, repeat.work().id) == (first.id, True, stored.id)
    assert data.spent() == 0.2


def test_stored_results_are_read_in_their_caller_s_own_queue(data):
    asks = ask(data), Ask(**vars(ask(data, "won", fresh=True)) | {"retry_key": "again"})
    stored, repeats = together(data, *asks), together(data, *asks)
    assert [type(step) for step in repeats] == [Left, Left]
    assert [(found.replayed, found.result) for found in (step.work() for step in repeats)] == [
        (True, release.result) for release in stored
    ]
    assert data.spent() == 0.2


@pytest.mark.parametrize("end", ["failed", "cancelled"])
def test_a_look_that_ends_badly_keeps_its_charge_and_spoils_no_other(data, monkeypatch, end):
    honest = QueryJob.run

    def run(job, oracle):
        result = honest(job, oracle)
        if "won" in job.columns:
            assert end == "cancelled"
            (mine,) = (r for r in ok(data.call("GET", "/releases?running=true")) if "won" in r["request"]["sql"])
            ok(data.call("POST", f"/v1/releases/{mine['id']}/cancel"))
        return result

    monkeypatch.setattr(QueryJob, "run", run)
    steps = together(data, ask(data), ask(data, "won"), ask(data, "age > 30"))
    assert [(step.status, step.result is None) for step in steps] == [("done", False), (end, True), ("done", False)]
    assert (data.spent(), ok(data.call("GET", "/releases?running=true"))) == (0.3, [])


def test_a_heavy_look_is_left_to_its_caller_s_own_queue(data):
    light, heavy = together(data, ask(data), ask(data, select="age, team, MEDIAN(x)", where="TRUE GROUP BY ALL"))
    assert (light.status, type(heavy), data.spent()) == ("done", Left, 0.2)
    assert heavy.work().status == "done"


def test_a_caller_who_holds_a_batch_up_is_sent_back_uncharged(data, monkeypatch):
    monkeypatch.setattr(intake, "SLOW_SECONDS", -1)
    monkeypatch.setattr(intake, "BAR_SECONDS", 1e12)
    other = data.analyst(share=0.5)
    first, second, others = together(data, ask(data), ask(data, "won"), ask(other))
    assert (second, data.spent()) == (None, 0.2)
    assert [step.work().status for step in (first, others)] == ["done", "done"]


def test_many_quick_refusals_take_only_their_caller_s_share_of_each_batch(data, monkeypatch):
    monkeypatch.setattr(intake, "SHARE_SECONDS", 2.5)
    monkeypatch.setattr(intake.time, "thread_time", itertools.count().__next__)
    other, shared = data.analyst(share=0.5), intake.Intake(data.http.app.state.services)
    for _ in range(2):
        steps = shared._together([*(ask(data, "nope") for _ in range(5)), ask(other, fresh=True)])
        assert [step and type(step) for step in steps] == [Located] * 3 + [None] * 2 + [Release]
