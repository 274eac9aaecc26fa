"""Publish a collection, issue its tickets, grant people to analysts, and close it."""

import secrets
import time

import sqlalchemy as sa
from fastapi import APIRouter
from pydantic import ConfigDict, Field

from veilstat_app.access.callers import Name, Steward
from veilstat_app.access.keys import STEWARD, hashed, require_analyst
from veilstat_app.collections.questions import catch_up, stop
from veilstat_app.collections.records import Terms, find_collection
from veilstat_app.collections.tables import collection_grants, collections, tickets
from veilstat_app.collections.views import CollectionGrant, CollectionView, collection_view
from veilstat_app.problems import Conflict, Unknown
from veilstat_app.services import Shared
from veilstat_core.data.table import MAX_ROWS
from veilstat_core.model import Model

MAX_TICKETS = 100_000

router = APIRouter(prefix="/v1/collections")


class NewCollection(Terms):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "name": "travel",
                    "epsilon": 2,
                    "columns": {
                        "commute": {"type": "category", "values": ["walk", "cycle", "bus", "car"]},
                        "minutes": {"type": "float", "min": 0, "max": 120},
                        "late": {"type": "bool"},
                    },
                }
            ]
        }
    )

    name: Name


class TicketOrder(Model):
    count: int = Field(ge=1, le=MAX_TICKETS, strict=True, examples=[100])


class Tickets(Model):
    tickets: list[str]
    """Shown once: only their hashes are stored. Give each person one."""


class NewCollectionGrant(Model):
    people: int = Field(ge=1, le=MAX_ROWS, strict=True, examples=[20_000])
    """How many reports the analyst may ask for in all, including those already asked for."""


@router.post("", status_code=201)
def publish_collection(services: Shared, _: Steward, new: NewCollection) -> CollectionView:
    """Publish a schema and the epsilon of each person's report."""
    fresh = {"closed": False, "issued": 0, "created_at": time.time()}
    declaration = new.model_dump_json(exclude={"name"})
    try:
        with services.database.writing() as connection:
            connection.execute(collections.insert().values(name=new.name, declaration=declaration, **fresh))
            return collection_view(connection, find_collection(connection, STEWARD, new.name))
    except sa.exc.IntegrityError:
        raise Conflict(f"The collection {new.name!r} exists. Use another name.") from None


@router.post("/{name}/tickets", status_code=201)
def issue_tickets(services: Shared, _: Steward, name: Name, order: TicketOrder) -> Tickets:
    """Each ticket admits one report. A person who is given two spends epsilon twice, if their device's cap allows."""
    issued = [secrets.token_urlsafe(16) for _ in range(order.count)]
    rows = [{"hash": each, "collection": name, "reported": False} for each in sorted(map(hashed, issued))]
    with services.database.writing() as connection:
        collection = find_collection(connection, STEWARD, name, lock=True)
        collection.require_open()
        connection.execute(tickets.insert(), rows)
        connection.execute(_update(name).values(issued=collection.issued + order.count))
    return Tickets(tickets=issued)


@router.put("/{name}/grants/{analyst}")
def set_collection_grant(
    services: Shared, _: Steward, name: Name, analyst: Name, new: NewCollectionGrant
) -> CollectionGrant:
    with services.database.writing() as connection:
        find_collection(connection, STEWARD, name, lock=True)
        require_analyst(connection, analyst)
        changed = _grant_update(name, analyst).values(people=new.people).returning(collection_grants)
        first = collection_grants.insert().values(collection=name, analyst=analyst, people=new.people, spent=0)
        row = connection.execute(changed).first() or connection.execute(first.returning(collection_grants)).one()
    return CollectionGrant.of(row)


@router.delete("/{name}/grants/{analyst}", status_code=204)
def revoke_collection_grant(services: Shared, _: Steward, name: Name, analyst: Name) -> None:
    """The analyst loses sight of the collection, and their running questions stop."""
    with services.database.writing() as connection:
        find_collection(connection, STEWARD, name, lock=True)
        if not connection.execute(_grant_update(name, analyst).values(people=None)).rowcount:
            raise Unknown(f"{analyst!r} has no grant on {name!r}.")
        stop(connection, name, caller=analyst)


@router.post("/{name}/close")
def close_collection(services: Shared, _: Steward, name: Name) -> CollectionView:
    """Take no more reports, for good. Running questions end with the results of their reports so far."""
    with services.database.writing() as connection:
        collection = find_collection(connection, STEWARD, name, lock=True)
        connection.execute(_update(name).values(closed=True))
        stop(connection, name)
    catch_up(services.database, collection)
    with services.database.reading() as connection:
        return collection_view(connection, find_collection(connection, STEWARD, name))


def _update(name: str) -> sa.Update:
    return collections.update().where(collections.c.name == name)


def _grant_update(name: str, analyst: str) -> sa.Update:
    return collection_grants.update().filter_by(collection=name, analyst=analyst)
