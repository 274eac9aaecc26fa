import json
import re
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from tests.support import COLUMNS, STEWARD_KEY, ok, refused, sample_frame
from veilstat_app.settings import Settings
from veilstat_app.tables import metadata

JSON = {"Content-Type": "application/json"}


def test_the_migrations_build_the_declared_tables(either_steward):
    with either_steward.http.app.state.services.database.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_every_setting_is_documented():
    manual = (Path(__file__).parents[2] / "docs/operations.md").read_text()
    documented = set(re.findall(r"^\| `VEILSTAT_(\w+)`", manual, re.MULTILINE))
    assert documented == {name.upper() for name in Settings.model_fields}


def test_bodies_past_the_limit_are_refused_whether_announced_or_not(start_app, tmp_path):
    with start_app(tmp_path, max_body_bytes=2000, max_upload_bytes=50_000) as steward:
        data = steward.load()
        for content in (b" " * 3000, iter([b" " * 1500] * 2)):
            assert "2,000" in refused(data.call("POST", "/queries", JSON, content=content), 413)
        assert "50,000" in refused(data.upload(sample_frame(20_000)), 413)
        assert len(list((tmp_path / "tables").iterdir())) == 1


@pytest.mark.parametrize("body", [b"{", b"[" * 100_000, b"\xff\xfe\xff", b'{"sql": "SELECT 1", "epsilon": NaN}', b""])
def test_unreadable_json_is_invalid(steward, body):
    refused(steward.declare().call("POST", "/queries", JSON, content=body))


def test_an_analyst_past_the_rate_is_told_to_wait(start_app, tmp_path):
    with start_app(tmp_path, max_requests_per_second=0.01) as steward:
        hasty, other = steward.analyst(), steward.analyst()
        ok(hasty.call("GET", "/v1/me"))
        reply = hasty.call("GET", "/v1/me")
        assert (reply.status_code, reply.headers["Retry-After"]) == (429, "1")
        ok(other.call("GET", "/v1/me"))


def test_logs_are_json_and_hold_no_key_and_no_cell(live):
    data = live.steward.declare(COLUMNS)
    assert "Hush-Hush" in refused(data.upload(sample_frame().assign(team="Hush-Hush")))
    ok(data.upload(sample_frame().assign(x=7.0)))
    analyst = data.analyst(share=0.1)
    ok(analyst.ask("queries", sql="SELECT COUNT(*) FROM {t} WHERE 1 / (x - 7) > ln(x - 8)", epsilon=1))
    ok(analyst.call("GET", "/v1/me"))
    lines = [json.loads(line) for line in live.log().splitlines() if not line.startswith("Serving at")]
    mine = {"route": "/v1/datasets/{name}/queries", "status": 200, "caller": analyst.caller}
    assert any(mine.items() <= line.items() for line in lines)
    assert not any(secret in live.log() for secret in ("Hush-Hush", STEWARD_KEY, analyst.key))


def test_metrics_show_requests_budgets_and_releases(either_steward):
    data = either_steward.load(budget={"epsilon": 1, "delta": 0})
    text = data.http.get("/metrics", headers={"Authorization": f"Bearer {data.key}"}).text
    assert f'veilstat_budget_spent_ratio{{dataset="{data.name}"}} 0.01' in text
    assert f'veilstat_releases{{dataset="{data.name}",kind="row_count",status="done"}} 1.0' in text
    assert 'veilstat_request_seconds_count{route="/v1/datasets/{name}/data",status="200"}' in text
