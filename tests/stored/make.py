"""Store a data folder in today's format, as `python -m tests.stored.make NUMBER`. Never remake a released one."""

import json
import shutil
import sqlite3
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from tests.support import COLUMNS, in_process, ok, sample_frame
from veilstat.device import Collector, Device, Ledger

SUMMARY = (
    "SELECT team, COUNT(*) AS n, COUNT(DISTINCT person) AS people, SUM(x) AS x, SUM(age) AS age, "
    "COUNT(*) FILTER (WHERE won AND x > 2.5 AND day >= '2024-03-01') AS late FROM {t} GROUP BY team"
)


def fill(steward):
    frame = sample_frame(60).assign(person=np.arange(60) // 3, day=pd.date_range("2024-02-01", periods=60))
    frame.loc[::7, "x"] = np.nan
    columns = COLUMNS | {"day": {"type": "date", "min": "2024-01-01", "max": "2024-12-31"}}
    data = steward.load(frame, columns, privacy_unit={"column": "person", "max_rows": 3})
    analyst = data.analyst(share=0.5)
    release = ok(analyst.ask("queries", sql=SUMMARY, epsilon=100_000))
    session = analyst.result("sessions", columns=["team", "won"], epsilon=1)["session"]
    in_session = {"sql": "SELECT COUNT(*) AS n FROM {t} WHERE won", "mechanism": "pmw", "session": session}
    analyst.result("queries", **in_session)

    survey = {"name": "survey", "columns": {"team": COLUMNS["team"]}, "epsilon": 2}
    ok(steward.call("POST", "/v1/collections", json=survey), 201)
    tickets = ok(steward.call("POST", "/v1/collections/survey/tickets", json={"count": 2}), 201)["tickets"]
    asked = ok(steward.call("POST", "/v1/collections/survey/histograms", json={"columns": ["team"], "people": 2}), 202)
    report(steward, tickets[0])
    return {
        "dataset": data.name,
        "key": analyst.key,
        "release": release,
        "spent": data.budget()["spent"],
        "in_session": in_session,
        "ticket": tickets[1],
        "question": asked["id"],
    }


def report(steward, ticket):
    device = Device({"team": "red"}, cap=2, ledger=Ledger(":memory:"))
    assert Collector(str(steward.http.base_url), "survey", http=steward.http).answer(device, ticket) == "accepted"


if __name__ == "__main__":
    target = Path(__file__).with_name(f"format-{int(sys.argv[1])}")
    with tempfile.TemporaryDirectory() as folder:
        with in_process(folder) as api:
            expected = fill(api)
        shutil.copytree(f"{folder}/tables", target / "tables")
        sqlite3.connect(f"{folder}/veilstat.db").execute("VACUUM INTO ?", [str(target / "veilstat.db")])
    (target / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")
