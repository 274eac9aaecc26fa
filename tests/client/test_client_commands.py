import json

import pytest
from typer.testing import CliRunner

from tests.support import STEWARD_KEY, sample_frame
from veilstat_app.cli import main


@pytest.fixture
def run(live, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sample_frame().to_csv("rows.csv", index=False)

    def ran(*words, key=STEWARD_KEY, status=0):
        result = CliRunner().invoke(main, words, env={"VEILSTAT_URL": live.url, "VEILSTAT_KEY": key})
        assert result.exit_code == status, result.output
        return result

    return ran


def test_from_a_file_to_an_analysts_answer(run, name, tmp_path):
    schema = json.loads(run("draft", "rows.csv", "--read", "separator=comma").stdout)
    schema["columns"] = {"team": schema["columns"]["team"] | {"values": ["red", "green"], "nullable": False}}
    (tmp_path / "schema.json").write_text(json.dumps(schema | {"public_rows": 500}))
    created = run("create", name, "rows.csv", "--schema", "schema.json", "--epsilon", "100", "--delta", "0")
    assert json.loads(created.stdout) == json.loads(run("upload", name, "rows.csv").stdout)
    key = run("add-analyst", name).stdout.strip()
    assert "epsilon 50" in run("grant", name, name, "--share", "0.5").stdout
    assert "green" in run("schema", name, key=key).stdout

    query = "query", name, f"SELECT team, COUNT(*) AS n FROM {name} GROUP BY team", "--epsilon", "40"
    assert json.loads(run(*query, "--quote", key=key).stdout)["cost"]["share"] == 0.4
    answer = run(*query, key=key)
    assert str((sample_frame().team == "red").sum()) in answer.stdout
    assert answer.stderr == "Cost: epsilon 40 (40% of the cap)\n"
    assert run(*query, "--csv", key=key).stdout.splitlines()[0] == "team,n,n_low,n_high"
    assert "spent epsilon 40" in run("budget", key=key).stdout

    run("revoke", name, name)
    assert "no grant" in run("budget", name, key=key, status=1).stderr
    run("revoke-key", name)
    assert "revoked" in run("budget", key=key, status=1).stderr


@pytest.mark.parametrize(
    "schema",
    ["{", "[]", '{"columns": {}, "name": "a"}', '{"columns": {"x": 5}}', '{"columns": {"x": {"type": "int"}}}'],
)
def test_a_bad_schema_is_one_line_of_error(run, name, tmp_path, schema):
    (tmp_path / "schema.json").write_text(schema)
    refusal = run("create", name, "rows.csv", "--schema", "schema.json", "--epsilon", "1", status=1).stderr
    assert refusal.startswith("Error: ")
    assert refusal.count("\n") == 1
