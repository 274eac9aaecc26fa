import io
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa

from tests.support import COLUMNS, Api, ok, refused, sample_frame
from veilstat_app.sessions import state, synthetic
from veilstat_app.sessions.tables import sessions
from veilstat_core.oracles.pmw.terms import Round

FRAME = sample_frame(3_000)
COUNT = "SELECT COUNT(*) AS n FROM {t}"


def opened(caller, **request):
    return {"mechanism": "pmw", "session": caller.result("sessions", **{"epsilon": 5} | request)["session"]}


def view(caller, how):
    return ok(caller.call("GET", f"/sessions/{how['session']}"))


def stored(caller, how, **changes):
    """The session's row, after any changes."""
    with caller.http.app.state.services.database.writing() as connection:
        if changes:
            connection.execute(sessions.update().filter_by(id=how["session"]).values(changes))
        return connection.execute(sessions.select().filter_by(id=how["session"])).one()


def always_missing(caller, how, updates):
    """A secret that has been seen to matter: the first comparison must miss, and later ones all but surely pass."""
    stored(caller, how, updates=updates, secret=-(10**15), first_threshold=2_000, last_threshold=2_000)


@pytest.fixture(scope="module")
def data(steward):
    return steward.load(FRAME, public_rows=len(FRAME))


@pytest.fixture(scope="module")
def how(data):
    return opened(data)


def test_one_price_buys_every_kind_of_answer(data, how):
    before, answers = data.spent(), view(data, how)["answers"]
    counted = data.result("queries", sql=f"{COUNT} WHERE won AND x > 5", **how)
    mean = data.result("means", columns=["x", "age"], **how)
    model = data.result("minimizations", loss="logistic", target="won", features=["x"], **how)
    halfspace = data.result("halfspaces", target="won", features=["x"], margin=0.1, **how)
    cell, truth = counted["rows"][0]["n"], (FRAME.won & (FRAME.x > 5)).sum()
    assert cell["low"] < truth < cell["high"]
    assert cell["value"] == pytest.approx(truth, abs=120)
    assert mean["mean"] == pytest.approx(FRAME[["x", "age"]].mean().tolist(), rel=0.1)
    assert model["coefficients"]["x"] == pytest.approx(0.53, abs=0.2)
    assert halfspace["coefficients"]["x"] > 0
    assert all(result["verified"] for result in (counted, mean, model, halfspace))
    assert data.spent() == before
    assert view(data, how)["answers"] == answers + 4
    assert view(data, how)["direct_cost"]["rho"] > 0


def test_a_pure_ledger_with_several_rows_for_a_person(either_steward):
    frame, unit = FRAME.assign(person=np.arange(len(FRAME)) // 3), {"column": "person", "max_rows": 3}
    data = either_steward.load(frame, budget={"epsilon": 100, "delta": 0}, privacy_unit=unit, public_rows=1_000)
    how = opened(data, columns=["team", "won"], epsilon=50)
    assert data.spent() == 0.5
    row = data.result("queries", sql="SELECT COUNT(*) AS n, COUNT(DISTINCT person) AS p FROM {t}", **how)["rows"][0]
    assert (row["n"]["value"], row["p"]["value"]) == pytest.approx((3_000, 1_000), abs=100)
    kept = stored(data, how)
    assert kept.reserve == "25/2"
    assert view(data, how)["tolerance"] > 3 * kept.first_threshold


def test_misses_are_measured_until_the_updates_run_out(either_steward):
    data = either_steward.load(FRAME, public_rows=len(FRAME))
    how = opened(data, columns=["won"])
    always_missing(data, how, updates=1)
    measured = data.result("queries", sql=f"{COUNT} WHERE won", **how)
    assert (measured["verified"], measured["updates_left"]) == (True, 0)
    assert measured["rows"][0]["n"]["high"] - measured["rows"][0]["n"]["low"] < 50
    guessed = data.result("queries", sql=f"{COUNT} WHERE NOT won", **how)
    cell = guessed["rows"][0]["n"]
    assert (guessed["verified"], guessed["tolerance"], cell["low"]) == (False, None, 0)
    assert cell["high"] >= len(FRAME)
    assert cell["value"] == pytest.approx((~FRAME.won).sum(), abs=100)
    assert view(data, how)["status"] == "exhausted"


def test_a_model_is_solved_again_after_a_miss(data):
    how, fit = opened(data, columns=["x", "won"]), {"loss": "logistic", "target": "won", "features": ["x"]}
    always_missing(data, how, updates=5)
    assert data.result("minimizations", **fit, **how)["verified"]
    assert (stored(data, how).misses, stored(data, how).checks, stored(data, how).answers) == (1, 2, 1)
    always_missing(data, how, updates=2)
    assert not data.result("minimizations", **fit, **how, fresh=True)["verified"]


@pytest.mark.parametrize(("kind", "more"), [("minimizations", {"loss": "logistic"}), ("halfspaces", {"margin": 0.1})])
def test_a_model_of_fewer_rows_than_the_tolerance_is_not_verified(data, kind, more):
    how = opened(data, columns=["x", "won"], fresh=True)
    stored(data, how, first_threshold=2_000, last_threshold=2_000)
    model = data.result(kind, target="won", features=["x"], where="x > 8", **more, **how)
    assert (model["verified"], model["tolerance"], stored(data, how).misses) == (False, None, 0)


def test_two_servers_and_a_restart_share_one_secret_and_one_counter(start_app, tmp_path, database_url, monkeypatch):
    """Every comparison is recorded: the secret that must miss meets exactly one."""
    compared, after = [], Round.after
    monkeypatch.setattr(Round, "after", lambda self, *rest: (compared.append(self), after(self, *rest))[1])
    with start_app(tmp_path, database_url=database_url) as one, start_app(tmp_path, database_url=database_url) as two:
        data = one.load(FRAME, public_rows=len(FRAME))
        how = opened(data, columns=["age"], fresh=True)
        always_missing(data, how, updates=3)

        def ask(age):
            return Api((one, two)[age % 2].http, name=data.name).result(
                "queries", sql=f"{COUNT} WHERE age > {age}", **how
            )

        with ThreadPoolExecutor(8) as pool:
            assert all(result["verified"] for result in pool.map(ask, range(20, 44)))
        kept = stored(data, how)
    assert compared == [Round(0, -(10**15))] + [Round(1, kept.secret)] * 23
    state._cache.clear()
    with start_app(tmp_path, database_url=database_url) as again:
        data = Api(again.http, name=data.name)
        assert data.result("queries", sql=COUNT, **how)["updates_left"] == 2
        assert compared[-1] == Round(1, kept.secret)


def test_an_update_outlives_its_process_and_a_lost_race(data, monkeypatch):
    """The hypothesis cannot know that x and age are tied modulo 2, until a miss shows it."""
    frame = FRAME.assign(x=(FRAME.age % 2) + 2 * (FRAME.x // 2.1) + 0.5)
    data = data.load(frame, public_rows=len(frame))
    how = opened(data, columns=["x", "age"], epsilon=3)
    stored(data, how, reserve="1000", first_threshold=200, last_threshold=200)
    sql = f"{COUNT} WHERE floor(x) % 2 = age % 2"
    load, loads = state.load_hypothesis, []

    def overtaken(*arguments):
        loads.append(load(*arguments))
        if len(loads) == 1:
            stored(data, how, revision=1)
        return loads[-1]

    monkeypatch.setattr(state, "load_hypothesis", overtaken)
    first = data.result("queries", sql=sql, **how)
    assert stored(data, how).revision == 2
    state._cache.clear()
    second = data.result("queries", sql=sql, **how, fresh=True)
    assert second["updates_left"] == first["updates_left"] == view(data, how)["updates"] - 1
    assert second["rows"][0]["n"]["value"] == pytest.approx(len(frame), abs=200)


def test_a_miss_is_spent_before_anything_else_and_a_failed_commit_shows_nothing(data, monkeypatch):
    how, database = opened(data, columns=["team"]), data.http.app.state.services.database
    always_missing(data, how, updates=3)
    writing = database.writing

    @contextmanager
    def failing_checks():
        with writing() as connection:
            checks = sa.select(sessions.c.checks).filter_by(id=how["session"])
            before = connection.scalar(checks)
            yield connection
            if connection.scalar(checks) != before:
                raise OSError("no space left")

    def fails_with(secret):
        stored(data, how, secret=secret)
        refused(data.ask("queries", sql=COUNT, **how), 500)
        return stored(data, how).misses

    with monkeypatch.context() as patch:
        patch.setattr(database, "writing", failing_checks)
        assert fails_with(10**15) == fails_with(-(10**15)) == 0
    monkeypatch.setattr(state.StoredState, "revise", None)
    assert fails_with(-(10**15)) == 1


def test_the_secret_is_never_shown(data, how):
    stored(data, how, secret=123_456_789_012)
    paths = ("/sessions", f"/sessions/{how['session']}", "/budget", "/releases")
    replies = [data.ask("queries", sql=COUNT, **how), *(data.call("GET", path) for path in paths)]
    assert all(reply.is_success and "123456789012" not in reply.text for reply in replies)


def test_who_may_use_a_session(data):
    owner, other = data.analyst(share=0.1), data.analyst(share=0.1)
    own, shared = opened(owner, columns=["won"]), opened(data, columns=["won"], shared=True)
    before = data.spent()
    assert "theirs alone" in refused(other.ask("queries", sql=COUNT, **own), 404)
    for method, path in (("GET", ""), ("GET", "/rows"), ("DELETE", "")):
        refused(other.call(method, f"/sessions/{own['session']}{path}"), 404)
    refused(data.ask("queries", sql=COUNT, **own), 403)
    refused(owner.ask("sessions", epsilon=1, shared=True), 403)
    refused(other.call("DELETE", f"/sessions/{shared['session']}"), 403)
    refused(data.analyst().ask("queries", sql=COUNT, **shared), 404)
    assert "'age'" in refused(owner.ask("queries", sql=f"{COUNT} WHERE age > 30", **own))
    assert other.result("queries", sql=COUNT, **shared)["verified"]
    assert [each["id"] for each in ok(owner.call("GET", "/sessions"))] == [shared["session"], own["session"]]
    assert [each["id"] for each in ok(other.call("GET", "/sessions"))] == [shared["session"]]
    assert (data.spent(), view(data, own)["answers"]) == (before, 0)


@pytest.mark.parametrize(
    "request_",
    [{"columns": ["agee"]}, {"columns": []}, {"mechanism": "local"}, {"epsilon": None, "accuracy": 5}, {"seed": 1}],
)
def test_a_bad_opening_is_free(data, request_):
    before = data.spent()
    refused(data.ask("sessions", **{"epsilon": 1} | request_))
    assert data.spent() == before


def test_a_quote_or_a_dummy_run_stores_nothing(data):
    analyst = data.analyst(share=0.1)
    assert analyst.result("sessions", columns=["won"], epsilon=1, quote=True)["affordable"]
    assert analyst.result("sessions", columns=["won"], epsilon=1, dummy=True)["session"] is None
    assert not [each for each in ok(data.call("GET", "/sessions")) if each["owner"] == analyst.caller]


def test_closing_and_a_new_upload_end_a_session(either_steward):
    data = either_steward.load()
    first = opened(data, columns=["won"])
    assert opened(data, columns=["won"]) == first
    ok(data.call("DELETE", f"/sessions/{first['session']}"), 204)
    refused(data.ask("queries", sql=COUNT, **first), 409)
    refused(data.call("GET", f"/sessions/{first['session']}/rows"), 409)
    second = opened(data, columns=["won"])
    assert second != first
    ok(data.upload(sample_frame()))
    assert "replaced" in refused(data.ask("queries", sql=COUNT, **second), 409)
    assert view(data, second)["status"] == "closed"
    assert data.call("GET", f"/sessions/{second['session']}/rows").is_success


def test_a_synthetic_file_has_a_bounded_size(data, how, monkeypatch):
    monkeypatch.setattr(synthetic, "MAX_BYTES", 20_000)
    path = f"/sessions/{how['session']}/rows"
    assert 2_000 < len(data.call("GET", path).content) < 20_000
    assert "Ask for fewer" in refused(data.call("GET", path, params={"rows": 1_000}))


def test_synthetic_rows_are_free_typed_and_safe_in_a_spreadsheet(steward):
    columns = COLUMNS | {
        "@team": {"type": "category", "values": ["=1+1", "plain"], "nullable": True},
        "day": {"type": "date", "min": "2020-01-01", "max": "2020-01-31"},
    }
    frame = FRAME.assign(**{"@team": ["=1+1", "plain", None] * 1_000}, day="2020-01-09")
    data = steward.load(frame, columns)
    path, before = f"/sessions/{opened(data, columns=['@team', 'day', 'won'])['session']}/rows", data.spent()
    table = pd.read_parquet(io.BytesIO(data.call("GET", path, params={"format": "parquet"}).content))
    assert len(table) == pytest.approx(len(frame), abs=100)
    assert (table["@team"] == "=1+1").mean() == pytest.approx(1 / 3, abs=0.05)
    assert table["@team"].isna().mean() == pytest.approx(1 / 3, abs=0.05)
    assert (str(table.day.mode()[0]), table.won.dtype) == ("2020-01-09", bool)
    text = pd.read_csv(io.StringIO(data.call("GET", path, params={"rows": 100}).text))
    assert (len(text), set(text["'@team"].dropna())) == (100, {"'=1+1", "plain"})
    refused(data.call("GET", path, params={"rows": 10**7}))
    assert data.spent() == before
