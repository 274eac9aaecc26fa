"""Open, list, read and close sessions, and download their synthetic rows."""

import math
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response

from veilstat_app.access.callers import Caller, Name
from veilstat_app.access.keys import STEWARD
from veilstat_app.datasets.records import find_dataset
from veilstat_app.ledger.amounts import Spend
from veilstat_app.problems import Conflict, NotAllowed
from veilstat_app.releases.desk import RELEASE_ROUTE, Desk
from veilstat_app.services import Services, Shared
from veilstat_app.sessions.opening import SessionRequest
from veilstat_app.sessions.records import Session, find_session, visible_sessions
from veilstat_app.sessions.state import load_hypothesis
from veilstat_app.sessions.synthetic import MAX_ROWS, as_csv, as_parquet, most_rows
from veilstat_app.sessions.tables import session_arrays, sessions
from veilstat_app.tables import releases
from veilstat_core.errors import Invalid
from veilstat_core.model import Model

router = APIRouter(prefix="/v1/datasets/{name}/sessions", tags=["sessions"])

_FORMATS = {"csv": ("text/csv", as_csv), "parquet": ("application/vnd.apache.parquet", as_parquet)}
_FILE: dict[int | str, dict[str, Any]] = {200: {"content": {media_type: {} for media_type, _ in _FORMATS.values()}}}


class SessionView(Model):
    id: str
    dataset: str
    owner: str
    shared: bool
    status: Literal["open", "exhausted", "closed"]
    """An exhausted session has no updates left. It still answers, unverified."""
    created_at: datetime
    columns: list[str]
    cost: Spend
    updates: int
    updates_left: int
    tolerance: float | None
    """The half-width, in rows, of the interval that a count would now get. Null unless the session is open."""
    typical_error: float
    """A noisy estimate, in rows, of how far a count with conditions on three columns really is from the truth."""
    answers: int
    """The requests that it has checked against the real rows."""
    direct_cost: Spend
    """What as many central answers would have cost, each priced as one count with the typical error."""


@router.post("", **RELEASE_ROUTE)
async def open_session(desk: Desk, request: SessionRequest) -> Response:
    """Pay once. Then ask with `"mechanism": "pmw"` and the result's `session`, at no further cost."""
    if request.shared and desk.caller != STEWARD:
        raise NotAllowed("Only the steward may open a session for all analysts.")
    return await desk.respond("session", request)


@router.get("")
def list_sessions(
    services: Shared, caller: Caller, name: Name, limit: Annotated[int, Query(ge=1, le=1000)] = 100
) -> list[SessionView]:
    """Newest first. An analyst sees their own and the shared ones."""
    with services.database.reading() as connection:
        return list(map(_view, visible_sessions(connection, find_dataset(connection, caller, name), caller, limit)))


@router.get("/{session_id}")
def read_session(services: Shared, caller: Caller, name: Name, session_id: Name) -> SessionView:
    return _view(_find(services, caller, name, session_id))


@router.delete("/{session_id}", status_code=204)
def close_session(services: Shared, caller: Caller, name: Name, session_id: Name) -> None:
    """Close it and erase its hypothesis. Nothing is refunded, and the request that opened it now buys a new one."""
    session = _find(services, caller, name, session_id)
    if caller not in (session.owner, STEWARD):
        raise NotAllowed("Only the steward may close a shared session.")
    with services.database.writing() as connection:
        # The new revision stops an update that is under way from storing its weights.
        connection.execute(sessions.update().filter_by(id=session_id).values(closed=True, revision=-1))
        connection.execute(session_arrays.delete().filter_by(session=session_id))
        connection.execute(releases.update().filter_by(id=session.release).values(fingerprint=None, claim=None))


@router.get("/{session_id}/rows", response_class=Response, responses=_FILE)
async def download_synthetic_rows(
    services: Shared,
    caller: Caller,
    name: Name,
    session_id: Name,
    format: Literal["csv", "parquet"] = "csv",
    rows: Annotated[
        int | None, Query(ge=1, le=MAX_ROWS, description="By default, about as many as the table has.")
    ] = None,
) -> Response:
    """Made-up rows that follow the session's hypothesis. Free."""
    media_type, write = _FORMATS[format]

    def content() -> bytes:
        session = _find(services, caller, name, session_id)
        if session.closed:
            raise Conflict(f"Session {session_id} was closed, and its hypothesis is erased.")
        most = most_rows(session.schema)
        if rows and rows > most:
            raise Invalid(f"With columns this wide, a file holds at most {most:,} rows. Ask for fewer.")
        _, hypothesis = load_hypothesis(services.database, session, session.revision)
        return write(hypothesis.sample(rows or min(round(session.rows), most)), session.schema)

    with services.limits.place_in_queue(caller):
        body = await services.limits.in_turn(caller, content, long=True)
    return Response(body, 200, {"Content-Disposition": f'attachment; filename="{name}-synthetic.{format}"'}, media_type)


def _find(services: Services, caller: str, name: str, session_id: str) -> Session:
    with services.database.reading() as connection:
        return find_session(connection, find_dataset(connection, caller, name), caller, session_id)


def _view(session: Session) -> SessionView:
    dataset, left = session.dataset, session.terms.updates - session.misses
    status: Any = "closed" if session.closed or session.outdated else "open" if left else "exhausted"
    return SessionView(
        id=session.id,
        dataset=dataset.name,
        owner=session.owner,
        shared=session.shared,
        status=status,
        created_at=datetime.fromtimestamp(session.created_at, UTC),
        columns=list(session.schema.columns),
        cost=Spend.of(session.units, dataset.currency, dataset.budget.cap),
        updates=session.terms.updates,
        updates_left=left,
        tolerance=session.terms.tolerance(session.misses) * dataset.declaration.max_rows if status == "open" else None,
        typical_error=session.typical_error,
        answers=session.answers,
        direct_cost=Spend.of(math.ceil(session.answers * session.answer_units), dataset.currency, dataset.budget.cap),
    )
