"""The routes that devices call. A ticket in the body is their only credential, so a page on any site may call them."""

from collections.abc import Callable
from importlib.resources import files
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Response
from fastapi.middleware.cors import CORSMiddleware
from fastapi.routing import APIRoute
from pydantic import ConfigDict, Field
from starlette.types import Receive, Scope, Send

from veilstat_app.access.callers import Name
from veilstat_app.collections.reports import assign, receive
from veilstat_app.problems import Conflict, Unknown
from veilstat_app.services import Services, Shared
from veilstat_core.devices.messages import MAX_BATCH, Assignments, Outcome, Outcomes, Report, Ticket
from veilstat_core.errors import Invalid
from veilstat_core.model import Model

T = TypeVar("T")

SCRIPT = files("veilstat_app.collections") / "device.js"
_DEVICES = "(devices)"
"""All devices share one caller's threads, so that a crowd of them starves no analyst."""
_EXAMPLE: Any = {"ticket": "yS0Yl8mcaxlZ2Hjbf1XKNw", "symbols": [2]}
_REFUSALS: dict[Outcome, tuple[type[Exception], str]] = {
    "repeated": (Conflict, "This ticket already has its report, which still counts."),
    "late": (Conflict, "This ticket's time ran out, or its question has ended."),
    "unasked": (Conflict, "This ticket has no task. Fetch one first."),
    "unknown": (Unknown, "This collection issued no such ticket."),
    "malformed": (Invalid, "Give as many symbols as the task's shape has draws, each below its number of symbols."),
}


class _OpenRoute(APIRoute):
    """Only these routes answer other sites. The ones that take a key never do."""

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        await CORSMiddleware(super().handle, allow_origins=["*"], allow_methods=["GET", "POST"])(scope, receive, send)


router = APIRouter(prefix="/v1", route_class=_OpenRoute)


class OneTicket(Model):
    ticket: Ticket = Field(examples=[_EXAMPLE["ticket"]])


class TicketBatch(Model):
    tickets: list[Ticket] = Field(min_length=1, max_length=MAX_BATCH, examples=[[_EXAMPLE["ticket"]]])


class OneReport(Report):
    model_config = ConfigDict(json_schema_extra={"examples": [_EXAMPLE]})


class ReportBatch(Model):
    reports: list[Annotated[Report | Any, Field(union_mode="left_to_right")]] = Field(
        min_length=1, max_length=MAX_BATCH, examples=[[_EXAMPLE]]
    )
    """An item that is not a report is refused alone."""


async def _in_turn(services: Services, work: Callable[[], T]) -> T:
    return await services.limits.in_turn(_DEVICES, work)


@router.post("/collections/{name}/tasks")
async def fetch_task(services: Shared, name: Name, body: OneTicket) -> Assignments:
    """The ticket's task, if a question needs a report. Asking again gives the same task."""
    return await _in_turn(services, lambda: assign(services.database, name, [body.ticket]))


@router.post("/collections/{name}/tasks/batch")
async def fetch_tasks(services: Shared, name: Name, body: TicketBatch) -> Assignments:
    return await _in_turn(services, lambda: assign(services.database, name, body.tickets))


@router.post("/collections/{name}/reports")
async def send_report(services: Shared, name: Name, report: OneReport) -> Outcomes:
    """Once this has answered 200, the report is on disk. A refused one changes nothing."""
    (outcome,) = await _in_turn(services, lambda: receive(services.database, name, [report]))
    if outcome in _REFUSALS:
        refusal, detail = _REFUSALS[outcome]
        raise refusal(detail)
    return Outcomes(outcomes=[outcome])


@router.post("/collections/{name}/reports/batch")
async def send_reports(services: Shared, name: Name, body: ReportBatch) -> Outcomes:
    """Each report is accepted or refused on its own."""
    return Outcomes(outcomes=await _in_turn(services, lambda: receive(services.database, name, body.reports)))


@router.get("/device.js", response_class=Response, responses={200: {"content": {"text/javascript": {}}}})
def device_script() -> Response:
    """The browser's device. Host a copy apart from the collector, and pin it by its hash."""
    return Response(SCRIPT.read_bytes(), media_type="text/javascript")
