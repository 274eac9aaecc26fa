"""Asking for statistics in SQL."""

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool

from veilstat_app.releases.desk import RELEASE_ROUTE, Desk, as_response
from veilstat_app.sql.request import QueryRequest
from veilstat_app.sql.spreadsheet import as_csv

router = APIRouter(tags=["queries"])

_CSV = {200: {"content": {"text/csv": {"schema": {"type": "string"}}}}}


@router.post("/v1/datasets/{name}/queries", **RELEASE_ROUTE | {"responses": RELEASE_ROUTE["responses"] | _CSV})
async def queries(desk: Desk, request: QueryRequest, http: Request) -> Response:
    """Statistics with 95% intervals. With `Accept: text/csv` the rows come as CSV, and `Location` names the release."""
    release = await desk.release("queries", request)
    if "text/csv" not in http.headers.get("Accept", "") or release.result is None or release.status == "quote":
        return as_response(release)
    headers = {"Location": f"/v1/releases/{release.id}"} if release.id else None
    return Response(await run_in_threadpool(as_csv, release.result), headers=headers, media_type="text/csv")
