"""The path that every kind of release takes, driven by a job that the test controls."""

import sqlite3
import threading
import time
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from tests.support import ok, refused
from veilstat_app.releases.desk import Desk
from veilstat_app.releases.job import Job, ReleaseRequest
from veilstat_core.queries.totals import Count, TotalsQuery

ASYNC = {"Prefer": "respond-async"}
control = SimpleNamespace()


class Probe(Job):
    columns = frozenset()

    def __init__(self, long):
        self.long = long

    def run(self, oracle):
        oracle.ask(TotalsQuery([Count(where=control.on_rows)]), 0.5)
        if self.long:
            assert control.go_on.wait(60)
        return {"noisy": float(oracle.ask(TotalsQuery([Count()]), 0.5).value[0])}


class ProbeRequest(ReleaseRequest):
    long: bool = False

    def plan(self, facts):
        return Probe(self.long)


@pytest.fixture
def start(start_app, tmp_path):
    @contextmanager
    def started(**settings):
        control.on_rows, control.go_on = None, threading.Event()
        with start_app(tmp_path, **settings) as steward:

            @steward.http.app.post("/v1/datasets/{name}/probes")
            async def probes(desk: Desk, request: ProbeRequest):
                return await desk.respond("probes", request)

            try:
                yield steward.load(budget={"epsilon": 10, "delta": 0}, public_rows=500)
            finally:
                control.go_on.set()

    return started


@pytest.fixture
def data(start, database_url):
    with start(database_url=database_url) as dataset:
        yield dataset


def eventually(data, release, holds):
    for _ in range(1200):
        if holds(seen := ok(data.call("GET", f"/v1/releases/{release['id']}"))):
            return seen
        time.sleep(0.05)
    raise AssertionError(seen)


def test_the_charge_is_committed_before_a_row_is_read(start, tmp_path):
    seen = []

    def look_at_the_ledger(rows):
        seen.append(sqlite3.connect(tmp_path / "veilstat.db").execute("SELECT spent FROM datasets").fetchone())
        return True

    with start() as data:
        control.on_rows = look_at_the_ledger
        ok(data.ask("probes", epsilon=1))
    assert seen == [(10**12,)]


def test_repeats_and_retries_are_free_and_a_fresh_draw_is_not(data):
    first, again = ok(data.ask("probes", epsilon=1)), ok(data.ask("probes", epsilon=1.0, fresh=False))
    assert (again["id"], again["result"], again["replayed"]) == (first["id"], first["result"], True)
    tried, retried = (ok(data.ask("probes", {"Idempotency-Key": "k"}, epsilon=1, fresh=True)) for _ in range(2))
    assert first["id"] != tried["id"] == retried["id"]
    ok(data.ask("probes", epsilon=8, fresh=True))
    assert data.spent() == 1
    assert ok(data.ask("probes", epsilon=1))["replayed"]


def test_a_failure_keeps_its_charge_and_tells_nobody_a_cell(start, capfd):
    def crash(rows):
        raise ValueError(f"cell {rows['x'][0]}")

    with start() as data:
        control.on_rows = crash
        detail = refused(data.ask("probes", epsilon=1), 500)
        assert (data.spent(), data.budget()["history"][0]["status"]) == (0.1, "failed")
        control.on_rows = None
        assert not ok(data.ask("probes", epsilon=1))["replayed"]
        assert data.spent() == 0.2
    logged = capfd.readouterr().err
    assert "ValueError" in logged
    assert "cell" not in detail + logged


def test_quotes_and_dummy_runs_are_free_and_read_no_real_row(start):
    with start() as data:
        teams = set()
        control.on_rows = lambda rows: teams.update(rows["team"].tolist()) or True
        quote = ok(data.ask("probes", epsilon=20, quote=True))
        assert (quote["cost"]["share"], quote["result"]["affordable"], teams) == (2, False, set())
        assert ok(data.ask("probes", epsilon=1, dummy=True))["status"] == "dummy"
        assert teams == {0, 1, 2}, "no real row is on the third team"
        assert (data.spent(), data.budget()["history"]) == (0, [])


@pytest.mark.parametrize(
    "price",
    [
        {},
        {"epsilon": 0},
        {"epsilon": -1},
        {"epsilon": "NaN"},
        {"epsilon": True},
        {"epsilon": 1e7},
        {"epsilon": 1, "rho": 1},
        {"epsilon": 1, "seed": 1},
        {"epsilon": 1, "session": "abc"},
        {"mechanism": "pmw"},
        {"epsilon": 1, "mechanism": "exact"},
    ],
)
def test_a_bad_price_is_refused_free(steward, price):
    data = steward.load(public_rows=500)
    refused(data.ask("queries", sql="SELECT COUNT(*) FROM {t}", **price))
    assert data.spent() == 0


def test_long_work_shows_progress_and_blocks_no_short_work(data):
    reply = data.ask("probes", ASYNC, epsilon=1, long=True)
    running = ok(reply, 202)
    assert reply.headers["Location"] == f"/v1/releases/{running['id']}"
    eventually(data, running, lambda seen: seen["progress"] == 0.5)
    assert ok(data.ask("probes", ASYNC, epsilon=1, long=True), 202)["id"] == running["id"]
    assert [entry["id"] for entry in ok(data.call("GET", "/releases?running=true"))] == [running["id"]]
    ok(data.ask("probes", {"Prefer": "respond-async, wait=30"}, epsilon=1))
    control.go_on.set()
    assert ok(data.ask("probes", epsilon=1, long=True))["id"] == running["id"]
    assert data.spent() == 0.2


def test_a_cancelled_release_keeps_its_charge_and_gets_no_result(data):
    running = ok(data.ask("probes", ASYNC, epsilon=1, long=True), 202)
    assert ok(data.call("POST", f"/v1/releases/{running['id']}/cancel"))["status"] == "cancelled"
    control.go_on.set()
    assert ok(data.ask("probes", epsilon=1, long=True))["id"] != running["id"]
    assert ok(data.call("GET", f"/v1/releases/{running['id']}"))["result"] is None
    assert data.spent() == 0.2


def test_one_analysts_full_queue_holds_up_nobody_else(start):
    with start(max_queued=3) as data:
        greedy, other = data.analyst(share=0.5), data.analyst(share=0.5)
        for _ in range(3):
            ok(greedy.ask("probes", ASYNC, epsilon=1, long=True, fresh=True), 202)
        refused(greedy.ask("probes", epsilon=1, dummy=True), 429)
        ok(other.ask("probes", epsilon=1))
        assert data.spent() == 0.4
