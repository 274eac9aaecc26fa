"""The service's pages, and the reads that only the dashboard needs."""

from functools import cache
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import FileResponse, HTMLResponse, RedirectResponse, StreamingResponse

from veilstat_app.access.callers import Caller, Name
from veilstat_app.dashboard.audit import audit_csv
from veilstat_app.dashboard.meaning import Meaning, meaning
from veilstat_app.dashboard.reference import reference
from veilstat_app.dashboard.spending import Spending, spending
from veilstat_app.datasets.records import find_dataset
from veilstat_app.problems import Unknown
from veilstat_app.services import Shared
from veilstat_core.model import Model
from veilstat_core.privacy.costs import MAX_EPSILON, Currency

router = APIRouter(tags=["dashboard"])

STATIC = Path(__file__).with_name("static")
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = {
    "Content-Security-Policy": POLICY,
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


class Exposure(Model):
    spent: Meaning
    """What all answers so far let an attacker learn."""
    cap: Meaning
    """What they could learn once the whole budget is spent."""


@router.get("/", include_in_schema=False)
async def home() -> Response:
    return RedirectResponse("/dashboard")


@router.get("/dashboard", include_in_schema=False)
async def page() -> Response:
    return await page_file("index.html")


@router.get("/dashboard/{file:path}", include_in_schema=False)
async def page_file(file: str) -> Response:
    if (path := _files().get(file or "index.html")) is None:
        raise Unknown("The dashboard has no such file.")
    return FileResponse(path, headers=_HEADERS)


@router.get("/docs", include_in_schema=False)
def reference_page(request: Request) -> Response:
    return HTMLResponse(reference(request.app.openapi()), headers=_HEADERS)


@router.get("/v1/meaning")
def explain_epsilon(
    _: Caller,
    epsilon: Annotated[float, Query(gt=0, le=MAX_EPSILON, examples=[3])],
    delta: Annotated[float, Query(ge=0, le=0.01)] = 1e-6,
) -> Meaning:
    """What a dataset with this budget would let an attacker learn, once all of it is spent."""
    currency = Currency(delta)
    return meaning(currency.cost(currency.for_epsilon(epsilon)))


@router.get("/v1/datasets/{name}/exposure")
def read_exposure(services: Shared, caller: Caller, name: Name) -> Exposure:
    with services.database.reading() as connection:
        dataset = find_dataset(connection, caller, name)
    cost = dataset.currency.cost
    return Exposure(spent=meaning(cost(dataset.budget.spent)), cap=meaning(cost(dataset.budget.cap)))


@router.get("/v1/datasets/{name}/spending")
def read_spending(services: Shared, caller: Caller, name: Name) -> Spending:
    """Spend over time, by analyst and mechanism. An analyst sees their own."""
    with services.database.reading() as connection:
        return spending(connection, find_dataset(connection, caller, name), caller)


@router.get(
    "/v1/datasets/{name}/audit",
    response_class=StreamingResponse,
    responses={200: {"content": {"text/csv": {"schema": {"type": "string"}}}}},
)
def export_audit(services: Shared, caller: Caller, name: Name) -> Response:
    """Every release and every act of the steward, oldest first. An analyst gets those that concern them."""
    with services.database.reading() as connection:
        dataset = find_dataset(connection, caller, name)
    headers = {"Content-Disposition": f'attachment; filename="{name}-audit.csv"'}
    return StreamingResponse(audit_csv(services.database, dataset, caller), headers=headers, media_type="text/csv")


@cache
def _files() -> dict[str, Path]:
    """Only these are served, so no request names a path."""
    return {path.relative_to(STATIC).as_posix(): path for path in STATIC.rglob("*.*")}
