"""A collection, its ledger and its questions, as one caller may see them."""

import json
from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa

from veilstat_app.access.keys import shown_to
from veilstat_app.collections.questions import result_of
from veilstat_app.collections.records import Collection, Terms
from veilstat_app.collections.tables import collection_grants, questions, rounds
from veilstat_app.problems import Unknown
from veilstat_app.releases.job import Result
from veilstat_core.model import Model


class TicketCounts(Model):
    issued: int
    unused: int
    working: int
    """They have fetched a task, and have not yet reported or been found late."""
    reported: int
    lapsed: int
    """They fetched a task, and did not report in time."""


class CollectionView(Terms):
    name: str
    status: Literal["open", "closed"]
    created_at: datetime
    tickets: TicketCounts
    asked: int
    """The people that all questions together have asked for."""


class CollectionGrant(Model):
    name: str
    people: int
    spent: int
    remaining: int
    revoked: bool

    @classmethod
    def of(cls, row: Any) -> "CollectionGrant":
        people = row.people or 0
        remaining = max(0, people - row.spent)
        return cls(name=row.analyst, people=people, spent=row.spent, remaining=remaining, revoked=row.people is None)


class Question(Model):
    id: str
    collection: str
    caller: str
    kind: str
    status: Literal["running", "done", "stopped", "failed"]
    created_at: datetime
    epsilon: float
    """What it costs each person who answers."""
    people: int
    reports: int
    rounds: int
    """The rounds that have been opened."""
    request: dict[str, Any]
    result: Result | None = None
    """Histograms and means have one from their first report on, and a minimization when it ends."""


class CollectionStatement(CollectionView):
    analysts: list[CollectionGrant]
    """Every grant for the steward; only their own for an analyst."""
    history: list[Question]
    """The latest questions, without their results. `GET /v1/collections/{name}/questions` pages through all."""


def _of_its_rounds(total: sa.ColumnElement[Any], name: str) -> sa.ColumnElement[Any]:
    return sa.select(sa.func.coalesce(total, 0)).where(rounds.c.question == questions.c.id).label(name)


_QUESTIONS = sa.select(
    *(column for column in questions.c if column.name != "result"),
    _of_its_rounds(sa.func.sum(rounds.c.reports), "reports"),
    _of_its_rounds(sa.func.count(rounds.c.number), "rounds"),
)


def collection_view(connection: sa.Connection, collection: Collection) -> CollectionView:
    sums = sa.select(*map(sa.func.sum, (rounds.c.working, rounds.c.reports, rounds.c.lapsed)))
    totals = connection.execute(sums.where(rounds.c.collection == collection.name)).one()
    working, reported, lapsed = (int(total or 0) for total in totals)
    unused = collection.issued - working - reported - lapsed
    asked = sa.select(sa.func.sum(questions.c.people)).where(questions.c.collection == collection.name)
    return CollectionView(
        **dict(collection.terms),
        name=collection.name,
        status="closed" if collection.closed else "open",
        created_at=collection.created_at,
        tickets=TicketCounts(
            issued=collection.issued, unused=unused, working=working, reported=reported, lapsed=lapsed
        ),
        asked=int(connection.scalar(asked) or 0),
    )


def statement(connection: sa.Connection, collection: Collection, caller: str, limit: int) -> CollectionStatement:
    grant = collection_grants.c
    granted = collection_grants.select().where(grant.collection == collection.name, shown_to(caller, grant.analyst))
    return CollectionStatement(
        **dict(collection_view(connection, collection)),
        analysts=[CollectionGrant.of(row) for row in connection.execute(granted.order_by(grant.analyst))],
        history=history(connection, collection, caller, limit),
    )


def history(
    connection: sa.Connection, collection: Collection, caller: str, limit: int, before: str | None = None
) -> list[Question]:
    chosen = _visible(collection, caller)
    if before is not None:
        last = questions.alias()
        earlier = questions.c.number < sa.select(last.c.number).where(last.c.id == before).scalar_subquery()
        chosen = chosen.where(earlier)
    rows = connection.execute(chosen.order_by(questions.c.number.desc()).limit(limit))
    return [_question(collection, row, None) for row in rows]


def find_question(connection: sa.Connection, collection: Collection, caller: str, question: str) -> Question:
    chosen = _visible(collection, caller).add_columns(questions.c.result).where(questions.c.id == question)
    if (row := connection.execute(chosen).first()) is None:
        raise Unknown(f"You have no question {question!r} in this collection.")
    return _question(collection, row, result_of(connection, collection, row))


def _visible(collection: Collection, caller: str) -> Any:
    return _QUESTIONS.where(questions.c.collection == collection.name, shown_to(caller, questions.c.caller))


def _question(collection: Collection, row: Any, result: Result | None) -> Question:
    shown = {name: value for name, value in row._mapping.items() if name in Question.model_fields}
    return Question(
        **shown | {"epsilon": collection.terms.epsilon, "request": json.loads(row.request), "result": result}
    )
