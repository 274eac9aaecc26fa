"""The route for linear classifiers."""

from fastapi import APIRouter, Response

from veilstat_app.halfspaces.request import HalfspaceRequest
from veilstat_app.releases.desk import RELEASE_ROUTE, Desk

router = APIRouter(tags=["halfspaces"])


@router.post("/v1/datasets/{name}/halfspaces", **RELEASE_ROUTE)
async def halfspaces(desk: Desk, request: HalfspaceRequest) -> Response:
    """Learn a linear classifier with the margin Perceptron, the p-norm algorithm or Winnow.

    A row's score is the intercept plus each coefficient times its feature, and a positive score means true.
    """
    return await desk.respond("halfspaces", request)
