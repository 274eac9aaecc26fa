"""A person's own side of a collection: their record is randomized here, and only the report leaves.

The device does not trust the collector. It builds each randomizer from the task's sizes and epsilon, so the collector
sets no probability. It debits that epsilon from its own cap, on disk, before anything is sent. It randomizes once for a
ticket, and a retry sends the same report. What the record holds never decides whether a report is sent.

    device = Device({"commute": "bus", "minutes": 35}, cap=4, ledger=Ledger("veilstat-device.db"))
    Collector("https://collector.example", "travel").answer(device, ticket)
"""

import json
import math
import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from os import PathLike
from typing import Any, Self

import httpx

from veilstat.errors import VeilstatError
from veilstat.transport import Transport, route
from veilstat_core.devices.messages import MAX_BATCH, Assignments, Outcomes
from veilstat_core.devices.task import MILLIONTHS, Task


class BadTask(VeilstatError):
    """The collector sent something that no device could follow. Nothing was spent on it."""


class Ledger:
    """The reports that were made, and what each cost, in an SQLite file. Keep it: a new file forgets the spend."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self._lock = threading.Lock()
        self._database = sqlite3.connect(path, timeout=30, isolation_level=None, check_same_thread=False)
        self._database.execute(
            "CREATE TABLE IF NOT EXISTS reports (person, ticket, millionths, symbols, PRIMARY KEY (person, ticket))"
        )

    def close(self) -> None:
        self._database.close()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """It excludes every other thread and process, and is on disk when the block ends."""
        with self._lock, self._database:
            self._database.execute("BEGIN IMMEDIATE")
            yield self._database


class Device:
    """A record, and the most epsilon that it will ever spend, on all collections together.

    Several people may share a ledger, each under their own `person`.
    """

    def __init__(self, record: Mapping[str, object], *, cap: float, ledger: Ledger, person: str = "") -> None:
        if not 0 < cap < math.inf:
            raise ValueError("cap is the most epsilon that the device may spend in all: give a positive number")
        self._record, self._cap, self._ledger, self._person = dict(record), round(cap * MILLIONTHS), ledger, person

    @property
    def spent(self) -> float:
        with self._ledger.transaction() as database:
            return self._spent(database) / MILLIONTHS

    def earlier_report(self, ticket: str) -> list[int] | None:
        with self._ledger.transaction() as database:
            return self._stored(database, ticket)

    def report(self, ticket: str, task: Task, coins: Sequence[int]) -> list[int] | None:
        """The ticket's one report, debited before it is returned. None if the cap cannot pay for it."""
        try:
            task.report({}, coins)
        except Exception as error:
            raise BadTask(f"The collector sent a task that this device cannot follow: {error}") from error
        with self._ledger.transaction() as database:
            symbols = self._stored(database, ticket)
            if symbols is None and self._spent(database) + task.millionths <= self._cap:
                symbols = task.report(self._record, coins)
                entry = (self._person, ticket, task.millionths, json.dumps(symbols))
                database.execute("INSERT INTO reports VALUES (?, ?, ?, ?)", entry)
        return symbols

    def _spent(self, database: sqlite3.Connection) -> int:
        (total,) = database.execute("SELECT sum(millionths) FROM reports WHERE person = ?", [self._person]).fetchone()
        return int(total or 0)

    def _stored(self, database: sqlite3.Connection, ticket: str) -> list[int] | None:
        found = database.execute("SELECT symbols FROM reports WHERE person = ? AND ticket = ?", [self._person, ticket])
        return next((list(json.loads(symbols)) for (symbols,) in found), None)


class Collector:
    """A collection, as devices reach it. It needs no key."""

    def __init__(self, url: str, collection: str, *, retries: int = 4, http: httpx.Client | None = None) -> None:
        self._collection = collection
        http = http or httpx.Client(base_url=url, timeout=60)
        self._transport = Transport(http, key="none", retries=retries, progress=False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._transport.http.close()

    def answer(self, device: Device, ticket: str) -> str:
        """Fetch the ticket's task, and report. It is always safe to call again.

        Returns "accepted"; or "wait" if no question needs a report just now, which leaves the ticket good; or one of
        "over_cap", "repeated", "late", "closed" and "unknown".
        """
        return self.answer_all([(device, ticket)])[0]

    def answer_all(self, holders: Sequence[tuple[Device, str]]) -> list[str]:
        """`answer` for many devices and their tickets, in batches."""
        starts = range(0, len(holders), MAX_BATCH)
        return [status for start in starts for status in self._answer_batch(holders[start : start + MAX_BATCH])]

    def _answer_batch(self, holders: Sequence[tuple[Device, str]]) -> list[str]:
        reports = [device.earlier_report(ticket) for device, ticket in holders]
        statuses = ["over_cap"] * len(holders)
        if fresh := [place for place, symbols in enumerate(reports) if symbols is None]:
            answer = self._post("tasks", tickets=[holders[place][1] for place in fresh])
            try:
                given = Assignments.model_validate(answer)
                pairs = list(zip(fresh, given.assignments, strict=True))
                tasks = {place: given.tasks[each.task or 0] for place, each in pairs if each.status == "ready"}
            except (ValueError, IndexError) as error:
                raise BadTask(f"The collector sent tasks that this device cannot read: {error}") from error
            for place, assignment in pairs:
                device, ticket = holders[place]
                if place in tasks:
                    reports[place] = device.report(ticket, tasks[place], assignment.coins)
                else:
                    statuses[place] = assignment.status
        if ready := [place for place, symbols in enumerate(reports) if symbols is not None]:
            sent = self._post("reports", reports=[{"ticket": holders[at][1], "symbols": reports[at]} for at in ready])
            for place, outcome in zip(ready, Outcomes.model_validate(sent).outcomes, strict=True):
                # The report that the collector already has is this one, from an earlier try.
                statuses[place] = "accepted" if outcome == "repeated" else outcome
        return statuses

    def _post(self, kind: str, **body: object) -> Any:
        path = route("collections", self._collection, kind, "batch")
        return self._transport.call("POST", path, json=body, repeatable=True)
