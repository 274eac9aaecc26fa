"""Reading and cancelling releases."""

from typing import Annotated

from fastapi import APIRouter, Query

from veilstat_app.access.callers import Caller, Name
from veilstat_app.datasets.records import find_dataset
from veilstat_app.releases import store
from veilstat_app.releases.store import Release
from veilstat_app.services import Shared
from veilstat_app.tables import releases

router = APIRouter(prefix="/v1", tags=["releases"])


@router.get("/datasets/{name}/releases")
def list_releases(
    services: Shared,
    caller: Caller,
    name: Name,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    before: Annotated[Name | None, Query(description="The id of the last release on the previous page.")] = None,
    running: Annotated[bool, Query(description="Only those still running.")] = False,
) -> list[Release]:
    """Newest first, without results. An analyst sees their own."""
    with services.database.reading() as connection:
        find_dataset(connection, caller, name)
        return store.history(connection, name, caller, limit=limit, before=before, running=running)


@router.get("/releases/{release_id}")
def read_release(services: Shared, caller: Caller, release_id: Name) -> Release:
    with services.database.reading() as connection:
        return store.find_release(connection, caller, release_id)


@router.post("/releases/{release_id}/cancel")
def cancel_release(services: Shared, caller: Caller, release_id: Name) -> Release:
    """Stop a running release. Its charge stays. A release that has ended is returned as it is."""
    with services.database.writing() as connection:
        store.find_release(connection, caller, release_id)
        store.abandon(connection, releases.c.id == release_id, "cancelled")
        return store.find_release(connection, caller, release_id)
