import re

import pytest

from tests.support import STEWARD_KEY, Api, ok, refused
from veilstat_app.settings import Settings
from veilstat_app.startup import prepare

COUNT = "SELECT COUNT(*) AS n FROM {t}"


def test_keys_are_stored_only_as_hashes(start_app, tmp_path):
    with start_app(tmp_path) as steward:
        key = steward.analyst().key
    stored = b"".join(path.read_bytes() for path in tmp_path.glob("veilstat.db*"))
    assert b"steward" in stored
    assert key.encode() not in stored
    assert STEWARD_KEY.encode() not in stored


def test_a_revoked_key_stops_at_once_and_a_new_one_keeps_the_spend(either_steward):
    data = either_steward.load(public_rows=500)
    analyst = data.analyst(epsilon=2)
    ok(analyst.ask("queries", sql=COUNT, epsilon=1))
    ok(data.call("DELETE", f"/v1/analysts/{analyst.caller}"), 204)
    refused(analyst.call("GET", "/v1/me"), 401)
    analyst.key = ok(data.call("POST", f"/v1/analysts/{analyst.caller}/key"))["key"]
    assert analyst.budget()["analysts"][0]["spent"]["epsilon"] == 1


def test_an_analyst_cannot_take_the_stewards_name_or_anothers(steward):
    for name in ("steward", steward.analyst().caller):
        refused(steward.call("POST", "/v1/analysts", json={"name": name}), 409)
    refused(steward.call("DELETE", "/v1/analysts/steward"), 404)


def test_a_first_start_makes_a_key_once_and_it_can_be_renewed(start_app, tmp_path):
    key = prepare(Settings(data_dir=tmp_path))
    assert re.fullmatch(r"vs_[\w-]{43}", key)
    assert prepare(Settings(data_dir=tmp_path)) is None
    with start_app(tmp_path, steward_key=None) as service:
        old = Api(service.http, key)
        new = Api(service.http, ok(old.call("POST", "/v1/steward/key"))["key"])
        refused(old.call("GET", "/v1/me"), 401)
        assert ok(new.call("GET", "/v1/me"))["role"] == "steward"


def test_a_short_configured_key_is_refused():
    with pytest.raises(ValueError, match="steward_key"):
        Settings(steward_key="secret")


def test_an_analyst_sees_only_their_own_releases_and_grant(either_steward):
    data = either_steward.load()
    one, other = data.analyst(share=0.1), data.analyst(share=0.1)
    release = ok(one.ask("queries", sql=COUNT, epsilon=1))
    refused(other.call("GET", f"/v1/releases/{release['id']}"), 404)
    refused(other.call("POST", f"/v1/releases/{release['id']}/cancel"), 404)
    assert one.caller not in str(other.budget())
    assert other.budget()["spent"] == data.budget()["spent"]
    assert not ok(other.ask("queries", sql=COUNT, epsilon=1))["replayed"]
    assert ok(data.call("GET", f"/v1/releases/{release['id']}"))["result"] == release["result"]
