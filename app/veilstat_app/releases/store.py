"""Stored releases: reading them, and ending a running one."""

import json
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa

from veilstat_app.access.keys import STEWARD, shown_to
from veilstat_app.ledger.amounts import Spend
from veilstat_app.problems import Unknown
from veilstat_app.releases.job import Mechanism, Result
from veilstat_app.tables import datasets, releases
from veilstat_core.model import Model
from veilstat_core.privacy.costs import Currency

Status = Literal["running", "done", "failed", "cancelled", "quote", "dummy"]


class Release(Model):
    id: str | None
    """Null for a quote or a dummy run, which are not stored."""
    status: Status
    dataset: str
    caller: str
    kind: str
    mechanism: Mechanism
    created_at: datetime
    cost: Spend
    """What the release cost when it was first made. For a quote or a dummy run, what the real request would cost."""
    replayed: bool = False
    """Whether this is a stored answer, given again free of charge."""
    progress: float = 1.0
    """The share of its planned looks at the data that the job has made."""
    request: dict[str, Any]
    result: Result | None = None
    """For a quote: `expected_error`, null where public facts do not bound it, and `affordable`."""


_SUMMARY = sa.select(*(column for column in releases.c if column.name != "result"), datasets.c.delta, datasets.c.cap)
_SUMMARY = _SUMMARY.join_from(releases, datasets)
_WHOLE = _SUMMARY.add_columns(releases.c.result)
_BY_ID = _WHOLE.where(releases.c.id == sa.bindparam("id"))
_MARKS: sa.BindParameter[str] = sa.bindparam("marks", expanding=True)
_EITHER = _SUMMARY.add_columns(sa.null().label("result")), _WHOLE
_BY_CLAIM = [chosen.where(releases.c.claim.in_(_MARKS)) for chosen in _EITHER]
_alike = releases.alias()
_LATEST = sa.select(sa.func.max(_alike.c.number)).where(_alike.c.fingerprint.in_(_MARKS)).group_by(_alike.c.fingerprint)
_BY_FINGERPRINT = [chosen.where(releases.c.number.in_(_LATEST)) for chosen in _EITHER]
_FINISH = (
    releases.update()
    .where(releases.c.id == sa.bindparam("release"), releases.c.status != "cancelled")
    .values(status="done", progress=1.0, lease=None, result=sa.bindparam("answer"))
)


def find_release(connection: sa.Connection, caller: str, release_id: str) -> Release:
    """An analyst's own release, or any release for the steward."""
    row = connection.execute(_BY_ID, {"id": release_id}).first()
    if row is None or caller not in (STEWARD, row.caller):
        raise Unknown(f"You have no release {release_id!r}.")
    return _release(row, row.result)


def find_repeats(
    connection: sa.Connection, claims: Sequence[str], fingerprints: Sequence[str], *, results: bool
) -> dict[str, Release]:
    """By their mark: the running or finished releases with these claims, and the latest with these fingerprints."""
    rows = {row.claim: row for row in connection.execute(_BY_CLAIM[results], {"marks": claims})} if claims else {}
    if fingerprints:
        rows |= {row.fingerprint: row for row in connection.execute(_BY_FINGERPRINT[results], {"marks": fingerprints})}
    return {mark: _release(row, row.result).model_copy(update={"replayed": True}) for mark, row in rows.items()}


def history(
    connection: sa.Connection,
    dataset: str,
    caller: str,
    *,
    limit: int,
    before: str | None = None,
    running: bool = False,
) -> list[Release]:
    """The releases that the caller may see, newest first and without their results."""
    chosen = _SUMMARY.where(releases.c.dataset == dataset, shown_to(caller, releases.c.caller))
    if before is not None:
        last = releases.alias()
        chosen = chosen.where(releases.c.number < sa.select(last.c.number).where(last.c.id == before).scalar_subquery())
    if running:
        live = releases.alias()
        chosen = chosen.where(releases.c.number.in_(sa.select(live.c.number).where(live.c.lease.is_not(None))))
    return [_release(row, None) for row in connection.execute(chosen.order_by(releases.c.number.desc()).limit(limit))]


def finish(connection: sa.Connection, results: Mapping[str, str]) -> bool:
    """Store results, given as JSON by release id. Returns False if any of the releases was cancelled."""
    changes = [{"release": release_id, "answer": results[release_id]} for release_id in sorted(results)]
    return connection.execute(_FINISH, changes).rowcount == len(changes)


def abandon(connection: sa.Connection, which: sa.ColumnElement[bool], status: Literal["failed", "cancelled"]) -> None:
    """End running releases without a result. Their charges stay, and the same request may be bought again."""
    ended = {"status": status, "lease": None, "fingerprint": None, "claim": None}
    connection.execute(releases.update().where(which, releases.c.status == "running").values(ended))


def _release(row: Any, result: str | None) -> Release:
    return Release(
        id=row.id,
        status=row.status,
        dataset=row.dataset,
        caller=row.caller,
        kind=row.kind,
        mechanism=row.mechanism,
        created_at=row.created_at,
        cost=Spend.of(row.units, Currency(row.delta), row.cap),
        progress=row.progress,
        request=json.loads(row.request),
        result=None if result is None else json.loads(result),
    )
