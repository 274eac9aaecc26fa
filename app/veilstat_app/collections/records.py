"""A collection as the database holds it, and as one caller may use it."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import sqlalchemy as sa
from pydantic import Field, field_validator

from veilstat_app.access.keys import STEWARD
from veilstat_app.collections.tables import collection_grants, collections
from veilstat_app.problems import Conflict, Unknown
from veilstat_core.data.schema import Schema
from veilstat_core.devices.task import MAX_EPSILON, Shape
from veilstat_core.oracles.local.remote import estimator_for
from veilstat_core.oracles.local.summary import Estimator


class Terms(Schema):
    """What a steward publishes. It never changes."""

    privacy_unit: None = None
    """Always null: a ticket stands for one person, with one record."""
    epsilon: float = Field(ge=0.001, le=MAX_EPSILON, strict=True)
    """What one ticket's one report costs its person, to three decimals."""
    report_seconds: float = Field(600, ge=1, le=30 * 86_400, strict=True)
    """How long a device has from fetching its task to reporting. After that its place goes to another ticket."""
    description: str | None = Field(None, max_length=2_000)

    @field_validator("epsilon")
    @classmethod
    def _in_thousandths(cls, epsilon: float) -> float:
        if round(epsilon, 3) != epsilon:
            raise ValueError("give at most three decimals")
        return epsilon


@dataclass(frozen=True)
class Collection:
    name: str
    terms: Terms
    closed: bool
    issued: int
    created_at: float

    def estimator(self, shape: str) -> Estimator:
        """For the reports of a round with this stored shape."""
        return estimator_for(Shape.model_validate_json(shape), self.terms.epsilon)

    def require_open(self) -> None:
        if self.closed:
            raise Conflict(f"The collection {self.name!r} is closed.")


_GRANTED = sa.exists().where(
    collection_grants.c.collection == collections.c.name,
    collection_grants.c.analyst == sa.bindparam("caller"),
    collection_grants.c.people.is_not(None),
)
_VISIBLE = collections.select().where(_GRANTED | (sa.bindparam("caller") == STEWARD))
_ONE = _VISIBLE.where(collections.c.name == sa.bindparam("name"))


def find_collection(connection: sa.Connection, caller: str, name: str, *, lock: bool = False) -> Collection:
    """The collection, if the caller may see it. With `lock`, nobody else changes it until the transaction ends."""
    statement = _ONE.with_for_update(of=collections, key_share=True) if lock else _ONE
    row = connection.execute(statement, {"caller": caller, "name": name}).first()
    if row is None:
        raise Unknown(f"There is no collection {name!r}, or you have no grant on it.")
    return _collection(row)


def visible_collections(connection: sa.Connection, caller: str) -> list[Collection]:
    return [_collection(row) for row in connection.execute(_VISIBLE.order_by(collections.c.name), {"caller": caller})]


@lru_cache(maxsize=256)
def _terms(stored: str) -> Terms:
    return Terms.model_validate_json(stored)


def _collection(row: Any) -> Collection:
    return Collection(row.name, _terms(row.declaration), row.closed, row.issued, row.created_at)
