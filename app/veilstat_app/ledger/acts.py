"""The record of what the steward did to a dataset."""

import time
from typing import Literal

import sqlalchemy as sa

from veilstat_app.tables import acts

Act = Literal["declared", "mended", "uploaded", "deleted", "cap_changed", "granted", "revoked"]


def record_act(
    connection: sa.Connection, dataset: str, act: Act, *, analyst: str | None = None, units: int | None = None
) -> None:
    connection.execute(
        acts.insert().values(dataset=dataset, created_at=time.time(), act=act, analyst=analyst, units=units)
    )
