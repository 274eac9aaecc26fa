import re
import socket

from typer.testing import CliRunner

from tests.support import Api, ok
from veilstat_app.cli import main


def test_the_demo_takes_its_tour_and_ignores_a_configured_database():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    run = CliRunner().invoke(main, ["demo", "--exit", f"--port={port}"], env={"VEILSTAT_DATABASE_URL": "not a URL"})
    assert run.exit_code == 0, run.output
    counts = [float(count.replace(",", "")) for count in re.findall(r"women of 40 or over +([\d,]+)", run.output)]
    assert len(counts) == run.output.count("log-odds of income") == 3
    assert all(abs(count - 5_803) < 1_000 for count in counts)
    assert all(word in run.output for word in ("What it cost", f":{port}/dashboard", "Steward's key", "Analyst's key"))


def test_a_lost_stewards_key_can_be_replaced(start_app, tmp_path):
    with start_app(tmp_path) as steward:
        run = CliRunner().invoke(main, ["reset-key"], env={"VEILSTAT_DATA_DIR": str(tmp_path)})
        assert ok(Api(steward.http, run.output.split()[-1]).call("GET", "/v1/me"))["role"] == "steward"
        assert steward.call("GET", "/v1/me").status_code == 401


def test_a_bad_setting_is_named_and_not_shown(tmp_path):
    run = CliRunner().invoke(
        main, ["serve"], env={"VEILSTAT_DATA_DIR": str(tmp_path), "VEILSTAT_STEWARD_KEY": "hunter2"}
    )
    assert run.exit_code == 2
    assert "VEILSTAT_STEWARD_KEY" in run.output
    assert "hunter2" not in run.output
