"""What a released version stored opens whole, on both databases."""

import json
import shutil
from pathlib import Path

import pytest
import sqlalchemy as sa

from tests.stored.make import SUMMARY, report
from tests.support import Api, ok
from veilstat_app.database import migrate

FORMATS = sorted((Path(__file__).parents[1] / "stored").glob("format-*"))


def copy_to_postgres(file, url):
    """At the revision that the file has."""
    source, layout = sa.create_engine(f"sqlite:///{file}"), sa.MetaData()
    target = sa.create_engine(sa.make_url(url).set(drivername="postgresql+psycopg"))
    with source.connect() as old, target.begin() as new:
        migrate(new, old.exec_driver_sql("SELECT version_num FROM alembic_version").scalar_one())
        layout.reflect(old, only=lambda name, _: name != "alembic_version")
        for table in layout.sorted_tables:
            if rows := old.execute(table.select()).mappings().all():
                new.execute(sa.Table(table.name, sa.MetaData(), autoload_with=new).insert(), list(map(dict, rows)))
                if "number" in table.c:
                    new.exec_driver_sql(f"SELECT setval('{table.name}_number_seq', {len(rows)})")


@pytest.mark.parametrize("stored", FORMATS, ids=lambda path: path.name)
def test_a_stored_folder_opens_whole(stored, start_app, tmp_path, database_url):
    folder, expected = shutil.copytree(stored, tmp_path / "data"), json.loads((stored / "expected.json").read_text())
    if database_url:
        copy_to_postgres(folder / "veilstat.db", database_url)
    with start_app(folder, database_url=database_url) as steward:
        analyst, release = Api(steward.http, expected["key"], name=expected["dataset"]), expected["release"]
        assert analyst.budget()["spent"] == expected["spent"]
        assert ok(analyst.call("GET", f"/v1/releases/{release['id']}"))["result"] == release["result"]
        assert ok(analyst.ask("queries", sql=SUMMARY, epsilon=100_000))["id"] == release["id"]

        again = analyst.result("queries", sql=SUMMARY, epsilon=100_000, fresh=True)["rows"]
        for now, then in zip(again, release["result"]["rows"], strict=True):
            for name in release["result"]["estimates"]:
                assert now[name]["value"] == pytest.approx(then[name]["value"], abs=20 * (name in ("x", "age")))

        assert analyst.result("queries", **expected["in_session"], fresh=True)["verified"]
        assert ok(analyst.call("GET", f"/sessions/{expected['in_session']['session']}"))["answers"] == 2

        report(steward, expected["ticket"])
        question = ok(steward.call("GET", f"/v1/collections/survey/questions/{expected['question']}"))
        assert (question["status"], question["reports"]) == ("done", 2)
