"""The route for convex minimization."""

from fastapi import APIRouter, Response

from veilstat_app.minimizations.request import MinimizationRequest
from veilstat_app.releases.desk import RELEASE_ROUTE, Desk

router = APIRouter(tags=["minimizations"])


@router.post("/v1/datasets/{name}/minimizations", **RELEASE_ROUTE)
async def minimizations(desk: Desk, request: MinimizationRequest) -> Response:
    """Fit a model, or minimize any other convex loss. The coefficients are in the columns' own units."""
    return await desk.respond("minimizations", request)
