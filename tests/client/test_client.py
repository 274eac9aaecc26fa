import datetime
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import veilstat
from tests.support import STEWARD_KEY, sample_frame
from veilstat.columns import declared

EXACT = 1e4


def test_importing_the_package_and_its_commands_is_light():
    code = "import sys, veilstat.commands; sys.exit(bool({'pandas', 'httpx', 'numpy'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
    assert all(getattr(veilstat, name) for name in veilstat.__all__)


def test_connects_from_the_environment(live, create, monkeypatch):
    dataset = create()
    monkeypatch.setenv("VEILSTAT_URL", live.url)
    monkeypatch.delenv("VEILSTAT_KEY", raising=False)
    with pytest.raises(veilstat.BadKey, match="VEILSTAT_KEY"):
        veilstat.connect()
    monkeypatch.setenv("VEILSTAT_KEY", STEWARD_KEY)
    with veilstat.connect() as client:
        assert dataset.name in [found.name for found in client.datasets()]


def test_short_declarations():
    days = datetime.date(2020, 1, 1), pd.Timestamp("2021-06-30")
    assert declared({"a": (0, 5), "b": range(1, 4), "c": [1, 2], "d": bool, "e": days}, nullable=["c"]) == {
        "a": {"type": "float", "min": 0, "max": 5},
        "b": {"type": "int", "min": 1, "max": 3},
        "c": {"type": "category", "values": ["1", "2"], "nullable": True},
        "d": {"type": "bool"},
        "e": {"type": "date", "min": "2020-01-01", "max": "2021-06-30"},
    }


@pytest.mark.parametrize("spec", [("a", "b"), (1, 2, 3), range(0, 9, 2), "int", list, None])
def test_an_unclear_declaration_is_refused(spec):
    with pytest.raises(ValueError, match="Declare 'a' as"):
        declared({"a": spec})


def test_a_grouped_mean_from_a_path_is_a_frame_with_intervals_and_its_cost(create, tmp_path):
    rows = sample_frame()
    rows.to_csv(tmp_path / "rows.csv", index=False, sep=";", decimal=",")
    dataset = create(tmp_path / "rows.csv", file_options={"decimal": "comma"})
    sql = f"SELECT team, AVG(x) AS x FROM {dataset.name} WHERE team <> 'blue' GROUP BY team"
    answer = dataset.query(sql, epsilon=EXACT).set_index("team")

    assert dataset.load_report["rows"] == 500
    assert list(answer) == ["x", "x_low", "x_high"]
    assert answer.loc["red", "x"] == pytest.approx(rows[rows.team == "red"].x.mean(), abs=0.01)
    assert (answer.x_low <= answer.x_high).all()
    assert answer.attrs["release"].cost.epsilon == pytest.approx(EXACT)
    assert dataset.query(sql, epsilon=EXACT).attrs["release"].replayed


def test_batches_empty_answers_and_means(create):
    dataset = create()
    count = f"SELECT COUNT(*) AS n FROM {dataset.name}"
    everyone, nothing = dataset.batch([count, f"{count} HAVING COUNT(*) > 9000"], epsilon=EXACT)
    assert everyone.n[0] == 500
    assert (len(nothing), list(nothing)) == (0, ["n", "n_low", "n_high"])
    means = dataset.mean(["x", "age"], epsilon=EXACT)["mean"]
    assert means.to_dict() == pytest.approx(sample_frame()[["x", "age"]].mean().to_dict(), abs=0.2)


def test_quotes_and_dummy_runs_are_free(create):
    dataset = create(epsilon=1, delta=0, public_rows=500)
    count = f"SELECT COUNT(*) AS n FROM {dataset.name}"
    quote = dataset.quote("queries", sql=count, accuracy=30)
    assert quote.affordable
    assert quote.expected_error <= 30
    assert dataset.query(count, epsilon=1, dummy=True).attrs["release"].status == "dummy"
    assert dataset.budget().spent.share == 0
    assert dataset.query(count, accuracy=30).attrs["release"].cost == quote.cost == dataset.budget().spent


def test_several_rows_for_a_person_with_the_id_in_the_index(create):
    rows = sample_frame().set_index(pd.Index(np.arange(500) // 10, name="id"))
    assert create(rows, person="id", max_rows=4).load_report["rows"] == 200
    with pytest.raises(ValueError, match="max_rows"):
        create(rows, person="id")


def test_a_refused_table_leaves_nothing_in_the_way(create, name, tmp_path):
    with pytest.raises(veilstat.Invalid, match="team"):
        create(sample_frame().assign(team="pink"), name=name)
    with pytest.raises(FileNotFoundError):
        create(tmp_path / "absent.csv", name=name)
    dataset = create(name=name)
    with pytest.raises(veilstat.Conflict):
        create(sample_frame().assign(team="pink"), name=name)
    assert dataset.describe()["people"] == 500


def test_a_draft_is_completed_only_by_paying(client, create):
    rows = sample_frame(2000)
    draft = client.draft(rows)
    with pytest.raises(ValueError, match="x, age, team"):
        create(rows, draft)
    dataset = create(rows, draft | {"x": (0, 10)}, discover=EXACT)
    schema = dataset.schema()
    assert sorted(schema.loc["team", "values"]) == ["green", "red"]
    assert schema.loc["age", "max"] < 300
    assert list(dataset.history().kind) == ["row_count", "discovery"]


def test_what_was_not_found_stops_the_upload_and_can_be_mended(client, create, name):
    with pytest.raises(veilstat.Conflict, match="team"):
        create(sample_frame(3), {"team": str, "won": bool}, name, discover=0.01)
    dataset = client.dataset(name)
    dataset.mend({"team": ["red", "green"]}, description="Games")
    assert dataset.upload(sample_frame(3))["rows"] == 3
    assert (list(dataset.schema().index), dataset.describe()["description"]) == (["team", "won"], "Games")


def test_an_analyst_from_grant_to_revocation_meets_each_typed_error(live, client, create, name, tmp_path):
    dataset = create(epsilon=4, delta=0, public_rows=500)
    analyst = veilstat.connect(live.url, client.add_analyst(name))
    theirs, count = analyst.dataset(dataset.name), f"SELECT COUNT(*) FROM {dataset.name}"
    with pytest.raises(veilstat.NotFound):
        theirs.budget()
    assert dataset.grant(name, share=0.25).total.epsilon == 1
    release = theirs.query(count, epsilon=0.75).attrs["release"]
    with pytest.raises(veilstat.OverBudget, match=r"0\.25"):
        theirs.query(count, epsilon=0.5)
    with pytest.raises(veilstat.NotAllowed):
        theirs.set_cap(9)
    with pytest.raises(veilstat.Invalid, match="team"):
        theirs.query(f"{count} WHERE taem = 'red'", epsilon=0.1)

    dataset.set_cap(5)
    assert "spent epsilon 0.75 (15% of the cap)" in str(theirs.budget())
    assert theirs.budget().page == f"{live.url}/dashboard#/datasets/{dataset.name}"
    assert client.cancel(release.id).result == client.release(release.id).result
    theirs.export_audit(tmp_path / "audit.csv")
    assert release.id in pd.read_csv(tmp_path / "audit.csv").id.tolist()

    dataset.revoke(name)
    assert analyst.datasets() == []
    client.revoke_key(name)
    with pytest.raises(veilstat.BadKey):
        analyst.datasets()
    assert client.analysts().set_index("name").revoked[name]
    assert veilstat.connect(live.url, client.renew_key(name)).datasets() == []


@pytest.mark.parametrize("odd", ["..", "a?b", "a#b"])
def test_a_name_cannot_lead_to_another_route(client, odd):
    with pytest.raises(veilstat.Invalid, match="name"):
        client.dataset(odd).describe()


def test_a_session_answers_for_nothing_more(create):
    dataset = create()
    session = dataset.open_session(["team", "won"], epsilon=100)
    spent = dataset.budget().spent
    assert session.query(f"SELECT COUNT(*) AS n FROM {dataset.name} WHERE won").n[0] == pytest.approx(
        sample_frame().won.sum(), abs=25
    )
    assert dataset.budget().spent == spent
    assert session.synthetic(20).shape == (20, 2)
    assert session.status().answers == 1
    session.close()
    assert [found.status for found in dataset.sessions()] == ["closed"]
