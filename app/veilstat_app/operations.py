"""Routes for those who run the service."""

import sqlalchemy as sa
from fastapi import APIRouter
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST

from veilstat_app.access.callers import Steward
from veilstat_app.metrics import exposition
from veilstat_app.services import Shared

router = APIRouter(tags=["operations"])


@router.get("/healthz")
def health(services: Shared) -> dict[str, str]:
    """Answers once the database does. It needs no key."""
    with services.database.reading() as connection:
        connection.execute(sa.select(1))
    return {"status": "ok"}


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(services: Shared, _: Steward) -> PlainTextResponse:
    """Request times, budgets and releases, for Prometheus."""
    return PlainTextResponse(exposition(services.database), media_type=CONTENT_TYPE_LATEST)
