"""A question's life: it is charged and posed, goes through its rounds, and ends with a result."""

import json
import secrets
import time
from collections import Counter
from typing import Any

import numpy as np
import sqlalchemy as sa

from veilstat_app.access.keys import STEWARD, hashed
from veilstat_app.collections.models import MinimizationInquiry
from veilstat_app.collections.records import Collection, find_collection
from veilstat_app.collections.requests import HistogramInquiry, Inquiry, MeansInquiry
from veilstat_app.collections.tables import collection_grants, questions, rounds, tickets
from veilstat_app.database import Database
from veilstat_app.logs import log_fault
from veilstat_app.problems import OverBudget, TooMany
from veilstat_app.releases.job import Result
from veilstat_core.oracles.local.remote import Replay, Round, Unanswered

MAX_RUNNING = 16
"""For each caller, in one collection."""
KINDS: dict[str, type[Inquiry]] = {kind.kind: kind for kind in (HistogramInquiry, MeansInquiry, MinimizationInquiry)}


def pose(database: Database, caller: str, name: str, inquiry: Inquiry, idempotency_key: str | None) -> str:
    """Charge the question and open its first round, in one transaction. Returns its id."""
    with database.reading() as connection:
        collection = find_collection(connection, caller, name)
    request = inquiry.model_dump_json(exclude_unset=True)
    claim = idempotency_key and hashed(json.dumps([name, caller, inquiry.kind, request, idempotency_key]))
    first = _next_step(inquiry, collection, Replay([], final=False))
    with database.writing() as connection:
        collection = find_collection(connection, caller, name, lock=True)
        if claim and (earlier := connection.scalar(sa.select(questions.c.id).where(questions.c.claim == claim))):
            return str(earlier)
        collection.require_open()
        _charge(connection, caller, name, inquiry.people)
        question = secrets.token_hex(12)
        asked = {"caller": caller, "kind": inquiry.kind, "request": request, "people": inquiry.people}
        state = {"created_at": time.time(), "status": "running", "due": False, "claim": claim or None}
        connection.execute(questions.insert().values(id=question, collection=name, **asked, **state))
        _take_step(connection, name, question, first, "done")
    return question


def stop(connection: sa.Connection, name: str, **matching: str) -> None:
    """End running questions of a locked collection. `catch_up` then gives them the results of their reports so far."""
    running = questions.update().filter_by(collection=name, status="running", **matching)
    stopped = connection.scalars(running.values(status="stopped", due=True).returning(questions.c.id)).all()
    ending = rounds.update().where(rounds.c.question.in_(stopped), rounds.c.open).values(open=False)
    lapse(connection, name, tickets.c.round.in_(connection.scalars(ending.returning(rounds.c.number)).all()))


def lapse(connection: sa.Connection, name: str, which: sa.ColumnElement[bool]) -> None:
    """End working tickets of a locked collection without a report, which frees their places."""
    working = tickets.update().where(tickets.c.collection == name, tickets.c.deadline.is_not(None), which)
    for number, count in Counter(connection.scalars(working.values(deadline=None).returning(tickets.c.round))).items():
        freed = {"working": rounds.c.working - count, "lapsed": rounds.c.lapsed + count}
        connection.execute(rounds.update().where(rounds.c.number == number).values(freed))


def catch_up(database: Database, collection: Collection) -> None:
    """Work out what follows each round that has ended: another round, or the result.

    The work is done outside any lock, and kept only if the question has not moved meanwhile. So any process may do it
    at any time, and a crash between a round's last report and this loses nothing.
    """
    with database.reading() as connection:
        due = questions.select().where(questions.c.collection == collection.name, questions.c.due)
        waiting = [
            (question, _rounds(connection, collection, question.id)) for question in connection.execute(due).all()
        ]
    for question, past in waiting:
        stopped = question.status == "stopped"
        step: Unanswered | str | None = None
        status = "stopped" if stopped else "done"
        try:
            if any(each.reports for each in past):
                step = _next_step(_inquiry(question), collection, Replay(past, final=stopped))
        except Exception as error:
            log_fault("question failed", error, question=question.id)
            status = "failed"
        tallied = sa.select(sa.func.sum(rounds.c.reports)).where(rounds.c.question == question.id).scalar_subquery()
        unmoved = questions.update().where(
            questions.c.id == question.id,
            questions.c.due,
            questions.c.status == question.status,
            tallied == sum(each.reports for each in past),
        )
        with database.writing() as connection:
            find_collection(connection, STEWARD, collection.name, lock=True)
            if connection.execute(unmoved.values(due=False)).rowcount:
                _take_step(connection, collection.name, question.id, step, status)


def result_of(connection: sa.Connection, collection: Collection, question: Any) -> Result | None:
    """The stored result or, for a kind that has one, that of the reports so far."""
    if question.result is not None:
        return dict(json.loads(question.result))
    if question.status == "failed" or not KINDS[question.kind].provisional:
        return None
    past = _rounds(connection, collection, question.id)
    return _inquiry(question).run(collection.terms, Replay(past, final=True)) if past[0].reports else None


def _charge(connection: sa.Connection, caller: str, name: str, people: int) -> None:
    running = sa.select(sa.func.count()).where(
        questions.c.collection == name, questions.c.caller == caller, questions.c.status == "running"
    )
    if connection.execute(running).scalar_one() >= MAX_RUNNING:
        raise TooMany(f"You have {MAX_RUNNING} questions running in this collection. Let some finish, or stop them.")
    grant = collection_grants.c
    mine = (grant.collection == name) & (grant.analyst == caller)
    spend = collection_grants.update().where(mine, grant.people - grant.spent >= people)
    if caller != STEWARD and not connection.execute(spend.values(spent=grant.spent + people)).rowcount:
        left = max(0, connection.scalar(sa.select(grant.people - grant.spent).where(mine)) or 0)
        raise OverBudget(
            f"Your grant has {left:,} people left, and this question asks for {people:,}. "
            "Ask fewer, or ask the steward for more. Nothing was charged."
        )


def _next_step(inquiry: Inquiry, collection: Collection, replay: Replay) -> Unanswered | str:
    """The next round, or the result as JSON. A result that cannot be stored fails here, and so fails alone."""
    try:
        return json.dumps(inquiry.run(collection.terms, replay), allow_nan=False)
    except Unanswered as unanswered:
        return unanswered


def _take_step(connection: sa.Connection, name: str, question: str, step: Unanswered | str | None, ending: str) -> None:
    if isinstance(step, Unanswered):
        fresh = {"open": True, "wanted": step.people, "working": 0, "reports": 0, "lapsed": 0}
        task = {"task": step.task.model_dump_json(), "shape": step.task.shape.model_dump_json()}
        connection.execute(rounds.insert().values(question=question, collection=name, **task, **fresh))
    else:
        connection.execute(questions.update().where(questions.c.id == question).values(status=ending, result=step))


def _inquiry(question: Any) -> Inquiry:
    return KINDS[question.kind].model_validate_json(question.request)


def _rounds(connection: sa.Connection, collection: Collection, question: str) -> list[Round]:
    stored = sa.select(rounds.c.shape, rounds.c.reports, rounds.c.tally).where(rounds.c.question == question)
    return [
        Round(collection.estimator(shape), reports, np.frombuffer(tally or b"", "<i8"))
        for shape, reports, tally in connection.execute(stored.order_by(rounds.c.number))
    ]
