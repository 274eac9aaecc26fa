from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import LiveServer, ok, refused

COUNT = "SELECT COUNT(*) AS n FROM {t}"


def pure(steward, epsilon=1):
    return steward.load(budget={"epsilon": epsilon, "delta": 0}, public_rows=500)


def buy(caller, epsilon):
    return caller.ask("queries", sql=COUNT, epsilon=epsilon, fresh=True)


def test_ten_tenths_fit_and_an_eleventh_does_not(either_steward):
    data = pure(either_steward)
    assert [buy(data, 0.1).status_code for _ in range(11)] == [200] * 10 + [403]
    assert data.budget()["remaining"] == {"epsilon": 0, "rho": None, "share": 0}


def test_a_request_that_is_too_dear_changes_nothing(either_steward):
    data = pure(either_steward)
    analyst = data.analyst(epsilon=0.5)
    assert "still spend epsilon 0.5" in refused(buy(analyst, 0.6), 403)
    assert data.budget()["history"] == []
    ok(buy(analyst, 0.5))
    assert data.spent() == 0.5


def test_the_cap_holds_grants_that_add_up_to_more(either_steward):
    data = pure(either_steward)
    first, second = data.analyst(share=0.8), data.analyst(share=0.8)
    ok(buy(first, 0.7))
    assert "dataset's budget" in refused(buy(second, 0.7), 403)
    assert second.budget()["analysts"][0]["remaining"]["epsilon"] == 0.3


def test_a_revoked_grant_hides_the_dataset(either_steward):
    data = pure(either_steward)
    analyst = data.analyst(share=1)
    ok(data.call("DELETE", f"/grants/{analyst.caller}"), 204)
    refused(buy(analyst, 0.1), 404)
    assert ok(analyst.call("GET", "/v1/budget")) == []


def test_changing_the_cap_is_recorded(either_steward):
    data = pure(either_steward)
    ok(buy(data, 0.9))
    refused(data.call("PUT", "/budget", json={"epsilon": 0.5}), 409)
    latest = ok(data.call("PUT", "/budget", json={"epsilon": 2}))["acts"][0]
    assert (latest["act"], latest["amount"]["epsilon"]) == ("cap_changed", 2)
    ok(buy(data, 1.1))


def test_zcdp_prices(either_steward):
    data = either_steward.load(budget={"epsilon": 10, "delta": 1e-6}, public_rows=500)
    assert ok(buy(data, 1))["cost"]["rho"] == pytest.approx(0.024356, rel=1e-4)
    assert ok(data.ask("queries", sql=COUNT, rho=0.25))["cost"]["rho"] == 0.25
    assert ok(data.ask("queries", sql=COUNT, epsilon=1, mechanism="local"))["cost"]["rho"] == 0.5
    budget = data.budget()
    assert budget["spent"]["rho"] == pytest.approx(0.774356, rel=1e-5)
    assert budget["by_mechanism"]["local"]["rho"] == 0.5
    refused(data.ask("queries", sql=COUNT, epsilon=1e6, mechanism="local"), 403)


def test_history_pages(either_steward):
    data = pure(either_steward)
    made = [ok(buy(data, 0.1))["id"] for _ in range(5)]
    first = ok(data.call("GET", "/releases", params={"limit": 3}))
    rest = ok(data.call("GET", "/releases", params={"before": first[-1]["id"]}))
    assert [release["id"] for release in first + rest] == made[::-1]


def test_servers_that_start_together_share_one_exact_ledger(tmp_path, database_url):
    servers = [LiveServer(tmp_path, VEILSTAT_DATABASE_URL=database_url or "").launch() for _ in range(2)]
    try:
        data = pure(servers[0].ready().steward, 10)
        analysts = [data.analyst(epsilon=9) for _ in range(4)]
        for analyst in analysts[::2]:
            analyst.http = servers[1].ready().steward.http
        with ThreadPoolExecutor(40) as pool:
            twins = list(pool.map(lambda _: ok(analysts[0].ask("queries", sql=COUNT, epsilon=1)), range(8)))
            statuses = list(pool.map(lambda analyst: buy(analyst, 1.8).status_code, analysts * 10))
        assert len({release["id"] for release in twins}) == 1
        assert sorted(statuses) == [200] * 5 + [403] * 35
        assert data.spent() == 1
    finally:
        for server in servers:
            server.kill()
