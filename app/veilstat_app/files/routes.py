"""From a file to a schema: a free draft, and a paid discovery of bounds and labels."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from veilstat_app.access.callers import Name, Steward
from veilstat_app.datasets.routes import FILE_BODY
from veilstat_app.datasets.uploads import received
from veilstat_app.files.discovery import Discovery, DiscoveryRequest
from veilstat_app.files.drafts import PROVISIONAL, Draft, Type, draft_schema
from veilstat_app.files.options import FileOptions
from veilstat_app.releases.desk import as_response
from veilstat_app.releases.store import Release
from veilstat_app.services import Shared
from veilstat_core.data.schema import Column

router = APIRouter(tags=["files"])


@router.post("/v1/drafts", openapi_extra=FILE_BODY)
async def make_draft(services: Shared, _: Steward, options: Annotated[FileOptions, Query()], request: Request) -> Draft:
    """Name a file's columns and suggest their types. Nothing is stored, and no bound or label comes from the rows."""
    async with received(services, request) as path:
        return await run_in_threadpool(draft_schema, path, options)


@router.get("/v1/drafts/provisional")
def provisional_columns(_: Steward) -> dict[Type, Column]:
    """For each type, the column to declare until a discovery finds its bounds or labels."""
    return PROVISIONAL


@router.post("/v1/datasets/{name}/discoveries", response_model=Release, openapi_extra=FILE_BODY)
async def discover_schema(
    services: Shared, _: Steward, name: Name, asked: Annotated[DiscoveryRequest, Query()], request: Request
) -> Response:
    """Pay from the dataset's budget to have bounds and labels found privately in a file, which is not kept.

    The result has `columns`, ready to mend the dataset with; `not_found`, the columns with too few people for the
    price; and `clamped` and `unlisted`, the noisy share of each column's cells outside what was found. A retry with
    the same `Idempotency-Key` header gets the stored result, and pays nothing.
    """
    discovery = await run_in_threadpool(Discovery, services, name, asked)
    async with received(services, request) as path:
        release = await run_in_threadpool(discovery.run, path, request.headers.get("Idempotency-Key"))
    return as_response(release)
