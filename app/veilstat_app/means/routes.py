"""The route for mean vectors."""

from fastapi import APIRouter, Response

from veilstat_app.means.request import MeansRequest
from veilstat_app.releases.desk import RELEASE_ROUTE, Desk

router = APIRouter(tags=["means"])


@router.post("/v1/datasets/{name}/means", **RELEASE_ROUTE)
async def means(desk: Desk, request: MeansRequest) -> Response:
    """The mean of several columns at once, with a 95% bound on the norm of its error."""
    return await desk.respond("means", request)
