"""A session as the database holds it, and who may see it. Nothing here reads its secret."""

from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import Any

import sqlalchemy as sa

from veilstat_app.access.keys import STEWARD
from veilstat_app.datasets.records import Dataset
from veilstat_app.problems import Unknown
from veilstat_app.sessions.tables import sessions
from veilstat_app.tables import releases
from veilstat_core.data.schema import Schema
from veilstat_core.oracles.pmw.terms import Terms
from veilstat_core.privacy.costs import Cost


@dataclass(frozen=True)
class Session:
    id: str
    release: str
    dataset: Dataset
    owner: str
    shared: bool
    closed: bool
    """By its owner or the steward. Its hypothesis is erased."""
    outdated: bool
    """Opened on an earlier version of the dataset."""
    created_at: float
    units: int
    """What it cost."""
    schema: Schema
    """Its columns."""
    rows: float
    typical_error: float
    answer_units: float
    terms: Terms
    misses: int
    answers: int
    revision: int


_CALLER = sa.bindparam("caller", type_=sa.Text)
_VISIBLE = (
    sa.select(*(column for column in sessions.c if column.name != "secret"))
    .add_columns(releases.c.caller, releases.c.version, releases.c.units, releases.c.created_at)
    .join_from(sessions, releases)
    .where(releases.c.dataset == sa.bindparam("dataset"))
    .where(sessions.c.shared | (releases.c.caller == _CALLER) | (_CALLER == STEWARD))
)
_ONE = _VISIBLE.where(sessions.c.id == sa.bindparam("id"))


def find_session(connection: sa.Connection, dataset: Dataset, caller: str, session_id: str) -> Session:
    """The caller's own session or a shared one. The steward sees them all."""
    row = connection.execute(_ONE, {"dataset": dataset.name, "caller": caller, "id": session_id}).first()
    if row is None:
        raise Unknown(
            f"You have no session {session_id!r} on this dataset. Another analyst's session is theirs alone: "
            "open your own, or use one that the steward shares."
        )
    return _session(row, dataset)


def visible_sessions(connection: sa.Connection, dataset: Dataset, caller: str, limit: int) -> list[Session]:
    newest = _VISIBLE.order_by(releases.c.number.desc()).limit(limit)
    return [_session(row, dataset) for row in connection.execute(newest, {"dataset": dataset.name, "caller": caller})]


@lru_cache(maxsize=256)
def _schema(stored: str) -> Schema:
    return Schema.model_validate_json(stored)


def _session(row: Any, dataset: Dataset) -> Session:
    reserve = Cost(Fraction(row.reserve), dataset.currency.pure)
    return Session(
        id=row.id,
        release=row.release,
        dataset=dataset,
        owner=row.caller,
        shared=row.shared,
        closed=row.closed,
        outdated=row.version != dataset.version,
        created_at=row.created_at,
        units=row.units,
        schema=_schema(row.columns),
        rows=row.rows,
        typical_error=row.typical_error,
        answer_units=row.answer_units,
        terms=Terms(reserve, row.updates, row.first_threshold, row.last_threshold),
        misses=row.misses,
        answers=row.answers,
        revision=row.revision,
    )
