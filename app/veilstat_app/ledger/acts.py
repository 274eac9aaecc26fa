"""The record of what the steward did to a dataset."""

import time
from typing import Any, Literal

import sqlalchemy as sa

from veilstat_app.access.keys import shown_to
from veilstat_app.tables import acts

Act = Literal["declared", "mended", "uploaded", "deleted", "cap_changed", "granted", "revoked"]


def visible_acts(dataset: str, caller: str) -> Any:
    """An analyst sees the acts that concern the dataset or themselves."""
    return acts.select().where(acts.c.dataset == dataset, acts.c.analyst.is_(None) | shown_to(caller, acts.c.analyst))


def record_act(
    connection: sa.Connection, dataset: str, act: Act, *, analyst: str | None = None, units: int | None = None
) -> None:
    connection.execute(
        acts.insert().values(dataset=dataset, created_at=time.time(), act=act, analyst=analyst, units=units)
    )
