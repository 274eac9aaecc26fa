"""Analysts and keys."""

from datetime import datetime
from typing import Literal

import sqlalchemy as sa
from fastapi import APIRouter
from pydantic import Field

from veilstat_app.access.callers import Caller, Name, Steward
from veilstat_app.access.keys import STEWARD, enrol, new_key, replace_key
from veilstat_app.problems import Conflict, Unknown
from veilstat_app.services import Services, Shared
from veilstat_app.tables import callers
from veilstat_core.model import Model

router = APIRouter(prefix="/v1", tags=["access"])


class NewAnalyst(Model):
    name: Name = Field(examples=["analyst-1"])


class Key(Model):
    name: str
    key: str
    """Shown only now. The service keeps a hash."""


class Analyst(Model):
    name: str
    revoked: bool
    created_at: datetime


class Identity(Model):
    name: str
    role: Literal["steward", "analyst"]


@router.get("/me")
async def who_am_i(caller: Caller) -> Identity:
    return Identity(name=caller, role="steward" if caller == STEWARD else "analyst")


@router.post("/analysts", status_code=201)
def add_analyst(services: Shared, _: Steward, analyst: NewAnalyst) -> Key:
    key = new_key()
    try:
        with services.database.writing() as connection:
            enrol(connection, analyst.name, key)
    except sa.exc.IntegrityError:
        raise Conflict(f"The name {analyst.name!r} is taken. Choose another, or give that analyst a new key.") from None
    return Key(name=analyst.name, key=key)


@router.get("/analysts")
def list_analysts(services: Shared, _: Steward) -> list[Analyst]:
    with services.database.reading() as connection:
        rows = connection.execute(callers.select().where(callers.c.name != STEWARD).order_by(callers.c.name))
        return [Analyst(name=row.name, revoked=row.key_hash is None, created_at=row.created_at) for row in rows]


@router.post("/analysts/{analyst}/key")
def renew_analyst_key(services: Shared, _: Steward, analyst: Name) -> Key:
    """Replace the analyst's key, revoked or not. Their grants and their spend stay."""
    key = new_key()
    _set_analyst_key(services, analyst, key)
    return Key(name=analyst, key=key)


@router.delete("/analysts/{analyst}", status_code=204)
def revoke_analyst(services: Shared, _: Steward, analyst: Name) -> None:
    """Revoke the analyst's key. Their history stays in the ledger."""
    _set_analyst_key(services, analyst, None)


@router.post("/steward/key")
def renew_steward_key(services: Shared, _: Steward) -> Key:
    """Replace the steward's key. The old one stops working at once."""
    if services.settings.steward_key:
        raise Conflict("The steward's key comes from VEILSTAT_STEWARD_KEY. Change it there, and restart.")
    key = new_key()
    with services.database.writing() as connection:
        replace_key(connection, STEWARD, key)
    return Key(name=STEWARD, key=key)


def _set_analyst_key(services: Services, analyst: str, key: str | None) -> None:
    with services.database.writing() as connection:
        if analyst == STEWARD or not replace_key(connection, analyst, key):
            raise Unknown(f"There is no analyst {analyst!r}.")
