"""Giving out tasks, and taking in reports.

A ticket is bound to one round for good and counts there at most once, so a ticket never costs more than one epsilon.
Its mark and the round's tally change in one transaction, which is on disk before the device hears "accepted".
"""

import hashlib
import random
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import sqlalchemy as sa

from veilstat_app.access.keys import STEWARD, hashed
from veilstat_app.collections.questions import catch_up, lapse
from veilstat_app.collections.records import Collection, find_collection
from veilstat_app.collections.tables import questions, rounds, tickets
from veilstat_app.database import Database
from veilstat_core.arrays import Array
from veilstat_core.devices.messages import Assignment, Assignments, Outcome, Report
from veilstat_core.devices.task import Shape, Task
from veilstat_core.privacy.randomizers.response import Randomizer
from veilstat_core.queries.base import BLOCK_CELLS

_HELD = tickets.select().where(tickets.c.hash.in_(sa.bindparam("hashes", expanding=True)))


def assign(database: Database, name: str, presented: Sequence[str]) -> Assignments:
    """Each ticket's task. A ticket that asks again before its deadline gets the same one."""
    hashes = [hashed(ticket) for ticket in presented]
    with database.reading() as connection:
        held = _held(connection, name, hashes)
        if not held:
            return Assignments(assignments=[Assignment(status="unknown")] * len(hashes), tasks=[])
        collection = find_collection(connection, STEWARD, name)
    if not collection.closed and any(ticket.round is None for ticket in held.values()):
        catch_up(database, collection)
        with database.writing() as connection:
            _seat(connection, find_collection(connection, STEWARD, name, lock=True), hashes)
    with database.reading() as connection:
        held, now = _held(connection, name, hashes), time.time()
        stored = _of_working(connection, held, now, rounds.c.task)
    tasks = {number: Task.model_validate_json(task) for number, task in stored.items()}
    places = {number: place for place, number in enumerate(tasks)}

    def assignment(ticket: Any) -> Assignment:
        match _ended(ticket, now):
            case None:
                coins = _coins([ticket.hash], tasks[ticket.round].randomizer)[0].tolist()
                return Assignment(status="ready", task=places[ticket.round], coins=coins)
            case "unasked":
                return Assignment(status="closed" if collection.closed else "wait")
            case status:
                return Assignment.model_validate({"status": status})

    # A ticket gets its coins once in a batch, or a thousand copies of it would buy a very long answer.
    unanswered = {each: assignment(held.get(each)) for each in set(hashes)}
    again = {each: Assignment(status="repeated") if one.status == "ready" else one for each, one in unanswered.items()}
    return Assignments(assignments=[unanswered.pop(each, again[each]) for each in hashes], tasks=list(tasks.values()))


def receive(database: Database, name: str, reports: Sequence[object]) -> list[Outcome]:
    """Count the good reports, and say what became of each. Anything that is not a `Report` is malformed."""
    hashes = [hashed(report.ticket) if isinstance(report, Report) else "" for report in reports]
    with database.reading() as connection:
        outcomes, accepted = _sift(connection, name, reports, hashes)
    if not accepted:
        return outcomes
    with database.writing() as connection:
        collection = find_collection(connection, STEWARD, name, lock=True)
        # Only this second look, under the lock, decides. The first keeps strangers from taking the lock at all.
        outcomes, accepted = _sift(connection, name, reports, hashes)
        for number, symbols in accepted.items():
            _count(connection, collection, number, symbols)
    catch_up(database, collection)
    return outcomes


def _held(connection: sa.Connection, name: str, hashes: Sequence[str]) -> dict[str, Any]:
    return {row.hash: row for row in connection.execute(_HELD, {"hashes": hashes}) if row.collection == name}


def _of_working(connection: sa.Connection, held: dict[str, Any], now: float, column: sa.Column[str]) -> dict[int, str]:
    """A column of each round that one of these tickets is working on."""
    numbers = {ticket.round for ticket in held.values() if _ended(ticket, now) is None}
    return dict(connection.execute(sa.select(rounds.c.number, column).where(rounds.c.number.in_(numbers))).all())


def _ended(ticket: Any, now: float) -> Outcome | None:
    """Why the ticket cannot report now, if it cannot."""
    if ticket is None:
        return "unknown"
    if ticket.round is None:
        return "unasked"
    if ticket.reported:
        return "repeated"
    return "late" if ticket.deadline is None or ticket.deadline < now else None


def _coins(hashes: Sequence[str], randomizer: Randomizer) -> Array:
    """Coins follow from the ticket, so they need no storing, and a device cannot choose those that suit it."""
    words = randomizer.coin_words
    stream = b"".join(hashlib.shake_128(each.encode()).digest(4 * words) for each in hashes)
    return np.frombuffer(stream, "<u4").reshape(len(hashes), words)


def _seat(connection: sa.Connection, collection: Collection, hashes: Sequence[str]) -> None:
    """Give each unused ticket to an open round that has a free place, chosen at random."""
    now = time.time()
    lapse(connection, collection.name, tickets.c.deadline < now)
    free_places = rounds.c.wanted - rounds.c.reports - rounds.c.working
    with_room = sa.select(rounds.c.number, free_places).where(rounds.c.collection == collection.name, rounds.c.open)
    free = +Counter(dict(connection.execute(with_room).all()))
    unused = [ticket.hash for ticket in _held(connection, collection.name, hashes).values() if ticket.round is None]
    seated = defaultdict(list)
    random.shuffle(unused)
    for each in unused[: free.total()]:
        number = random.choice([number for number, places in free.items() if places])
        free[number] -= 1
        seated[number].append(each)
    for number, group in seated.items():
        deadline = now + collection.terms.report_seconds
        connection.execute(tickets.update().where(tickets.c.hash.in_(group)).values(round=number, deadline=deadline))
        taken = rounds.update().where(rounds.c.number == number).values(working=rounds.c.working + len(group))
        connection.execute(taken)


def _sift(
    connection: sa.Connection, name: str, reports: Sequence[object], hashes: Sequence[str]
) -> tuple[list[Outcome], dict[int, dict[str, list[int]]]]:
    """Each report's outcome, and for each round the symbols of the tickets that are accepted."""
    held, now = _held(connection, name, hashes), time.time()
    stored = _of_working(connection, held, now, rounds.c.shape)
    shapes = {number: Shape.model_validate_json(shape) for number, shape in stored.items()}
    accepted: dict[int, dict[str, list[int]]] = {}

    def outcome(report: object, ticket: Any) -> Outcome:
        if not isinstance(report, Report):
            return "malformed"
        if ended := _ended(ticket, now):
            return ended
        if ticket.hash in accepted.get(ticket.round, ()):
            return "repeated"
        shape = shapes[ticket.round]
        if len(report.symbols) != shape.draws or not all(0 <= symbol < shape.symbols for symbol in report.symbols):
            return "malformed"
        accepted.setdefault(ticket.round, {})[ticket.hash] = report.symbols
        return "accepted"

    return [outcome(report, held.get(each)) for report, each in zip(reports, hashes, strict=True)], accepted


def _count(connection: sa.Connection, collection: Collection, number: int, symbols: dict[str, list[int]]) -> None:
    this = rounds.c.number == number
    stored = connection.execute(sa.select(*(each for each in rounds.c if each.name != "task")).where(this)).one()
    estimator, hashes = collection.estimator(stored.shape), list(symbols)
    tally: Any = 0 if stored.tally is None else np.frombuffer(stored.tally, "<i8")
    length = max(1, BLOCK_CELLS // estimator.cells)
    for some in (hashes[start : start + length] for start in range(0, len(hashes), length)):
        reported = np.array([symbols[each] for each in some], np.int64)
        tally = tally + estimator.tally(reported, _coins(some, estimator.randomizer))
    reports = stored.reports + len(hashes)
    counts = {"reports": reports, "working": stored.working - len(hashes), "open": reports < stored.wanted}
    connection.execute(tickets.update().where(tickets.c.hash.in_(hashes)).values(reported=True, deadline=None))
    connection.execute(rounds.update().where(this).values(tally=tally.astype("<i8").tobytes(), **counts))
    if reports == stored.wanted:
        connection.execute(questions.update().where(questions.c.id == stored.question).values(due=True))
