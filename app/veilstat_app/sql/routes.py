"""Asking for statistics in SQL."""

from functools import partial
from typing import Any

from fastapi import APIRouter, Request, Response

from veilstat_app.access.callers import Caller, Name
from veilstat_app.problems import Conflict
from veilstat_app.releases.desk import RELEASE_ROUTE, Desk, as_response
from veilstat_app.releases.store import find_release
from veilstat_app.services import Shared
from veilstat_app.sql.request import QueryRequest
from veilstat_app.sql.spreadsheet import as_csv

router = APIRouter(tags=["queries"])

_CSV: dict[int | str, dict[str, Any]] = {200: {"content": {"text/csv": {"schema": {"type": "string"}}}}}


@router.post("/v1/datasets/{name}/queries", **RELEASE_ROUTE | {"responses": RELEASE_ROUTE["responses"] | _CSV})
async def queries(desk: Desk, request: QueryRequest, http: Request) -> Response:
    """Statistics with 95% intervals. With `Accept: text/csv` the rows come as CSV, and `Location` names the release."""
    release = await desk.release("queries", request)
    if "text/csv" not in http.headers.get("Accept", "") or release.result is None or release.status == "quote":
        return as_response(release)
    headers = {"Location": f"/v1/releases/{release.id}"} if release.id else None
    text = await desk.services.limits.in_turn(desk.caller, partial(as_csv, release.result))
    return Response(text, headers=headers, media_type="text/csv")


@router.get("/v1/releases/{release_id}/csv", response_class=Response, responses=_CSV)
async def read_release_as_csv(services: Shared, caller: Caller, release_id: Name) -> Response:
    """The rows of a stored answer to a query. Free."""

    def read() -> str:
        with services.database.reading() as connection:
            release = find_release(connection, caller, release_id)
        if release.kind != "queries" or release.result is None:
            raise Conflict(f"Only a finished query has rows. Read this release at /v1/releases/{release_id}.")
        return as_csv(release.result)

    return Response(await services.limits.in_turn(caller, read), media_type="text/csv")
