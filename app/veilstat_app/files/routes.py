"""From a file to a schema: a free draft, and a paid discovery of bounds and labels."""

from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool

from veilstat_app.access.callers import Steward
from veilstat_app.datasets.routes import FILE_BODY
from veilstat_app.datasets.uploads import received
from veilstat_app.files.drafts import Draft, draft_schema
from veilstat_app.files.options import FileOptions
from veilstat_app.services import Shared

router = APIRouter(tags=["files"])


@router.post("/v1/drafts", openapi_extra=FILE_BODY)
async def make_draft(services: Shared, _: Steward, options: Annotated[FileOptions, Query()], request: Request) -> Draft:
    """Name a file's columns and suggest their types. Nothing is stored, and no bound or label comes from the rows."""
    async with received(services, request) as path:
        return await run_in_threadpool(draft_schema, path, options)
