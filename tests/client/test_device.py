"""The Python device does not trust the collector."""

import datetime
import runpy
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import pytest

from tests.surveys import Survey, device
from veilstat import Unavailable
from veilstat.device import BadTask, Collector, Ledger
from veilstat_core.devices.task import Task

ODD_VALUES = [None, np.nan, np.inf, -(10**400), "", "red", b"x", [], {}, pd.NA, pd.NaT, True, np.float32(3)]
ODD_VALUES += [Decimal("sNaN"), Decimal(5), datetime.date.max, np.arange(3), 1j, np.timedelta64(1, "D"), object()]
COLUMNS = {
    "number": {"type": "float", "min": 0, "max": 10},
    "day": {"type": "date", "min": "2020-01-01", "max": "2021-01-01"},
    "team": {"type": "category", "values": ["red", "blue"]},
}
FORMULA = {"features": [{"factors": [{"column": name}]} for name in COLUMNS]}
TASK = {
    "epsilon": 0.1,
    "columns": COLUMNS,
    "function": {"kind": "vector", "formula": FORMULA},
    "shape": {"kind": "window", "draws": 1, "symbols": 1000, "width": 1, "size": 3},
}


class Hostile:
    """A collector that gives every ticket the same task, and notes the reports."""

    def __init__(self, task=TASK, coins=(0, 0), deaf=False):
        self.task, self.coins, self.deaf, self.heard = task, coins, deaf, []
        self.collector = Collector(
            "", "c", retries=0, http=httpx.Client(base_url="http://mock", transport=httpx.MockTransport(self))
        )

    def __call__(self, request):
        if "/tasks" in request.url.path:
            given = {"status": "ready", "task": 0, "coins": self.coins}
            return httpx.Response(200, json={"assignments": [given], "tasks": [self.task]})
        self.heard.append(request.content)
        if self.deaf:
            raise httpx.ReadError("lost")
        return httpx.Response(200, json={"outcomes": ["accepted"]})


def test_devices_answer_a_real_collection_singly_and_in_batches(steward):
    survey, ledger = Survey(steward, epsilon=40), Ledger(":memory:")
    collector, tickets = survey.collector(), survey.tickets(4)
    holders = [(device({"team": "blue"}, 40, ledger, ticket), ticket) for ticket in tickets]
    assert collector.answer(*holders[0]) == "wait"
    question = survey.ask("histograms", columns=["team"], people=3)
    assert collector.answer(*holders[0]) == "accepted"
    assert sorted(collector.answer_all([*holders, (device(), "made-up")])) == [*["accepted"] * 3, "unknown", "wait"]
    assert survey.question(question)["result"]["rows"][2]["share"]["value"] == pytest.approx(1)
    assert sorted(holder.spent for holder, _ in holders) == [0, 40, 40, 40]


def test_the_cap_holds_exactly_across_threads_and_restarts(tmp_path):
    hostile = Hostile()

    def answer(number):
        ledger = Ledger(tmp_path / "ledger.db")
        status = hostile.collector.answer(device(cap=1, ledger=ledger), f"ticket-{number}")
        ledger.close()
        return status

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(answer, range(14))) == ["accepted"] * 10 + ["over_cap"] * 4
    assert len(hostile.heard) == 10


def test_it_debits_before_sending_and_a_retry_sends_the_same_report():
    hostile, person = Hostile(deaf=True), device()
    for _ in range(5):
        with pytest.raises(Unavailable):
            hostile.collector.answer(person, "ticket")
        assert person.spent == 0.1
        hostile.task = TASK | {"epsilon": 5}
    assert len(hostile.heard) == 5
    assert len(set(hostile.heard)) == 1


@pytest.mark.parametrize("name", COLUMNS)
def test_no_value_makes_it_fail_or_fall_silent(name):
    bins = {"column": name, "start": 0, "width": 1e-300, "count": 2, "null": False}
    by_cell = {"function": {"kind": "cell", "bins": [bins]}, "shape": TASK["shape"] | {"kind": "subset"}}
    for task, coins in ((TASK, [0, 0]), (TASK | by_cell, [])):
        assert all(len(Task(**task).report({name: value}, coins)) == 1 for value in ODD_VALUES)


@pytest.mark.parametrize(
    "change",
    [
        {"epsilon": 0},
        {"epsilon": -1},
        {"keep_probability": 1},
        {"shape": TASK["shape"] | {"width": 1000}},
        {"shape": TASK["shape"] | {"kind": "cap", "symbols": 2**30}},
        {"shape": TASK["shape"] | {"size": 2}},
        {"columns": {}},
        {"function": {"kind": "vector", "formula": FORMULA | {"matrix": [[1, 2]]}}},
    ],
)
def test_a_task_that_makes_no_sense_costs_nothing(change):
    hostile, person = Hostile(TASK | change), device()
    with pytest.raises(BadTask):
        hostile.collector.answer(person, "ticket")
    assert (person.spent, hostile.heard) == (0, [])


def test_it_needs_none_of_the_servers_libraries():
    heavy = "{'numba', 'opendp', 'scipy', 'pandas', 'veilstat_app'}"
    subprocess.run(
        [sys.executable, "-c", f"import sys, veilstat.device; assert not {heavy} & set(sys.modules)"], check=True
    )


def test_the_survey_example_runs(live, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["survey.py", "500"])
    monkeypatch.setenv("VEILSTAT_URL", live.url)
    monkeypatch.setenv("VEILSTAT_KEY", live.steward.key)
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "survey.py"), run_name="__main__")
    printed = capsys.readouterr().out
    assert "being late, from 300 reports" in printed
    assert "No device spent more than epsilon 3." in printed
