"""Errors as RFC 9457 problem documents."""

import json
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any, ClassVar

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from sqlalchemy.exc import OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeout
from starlette.exceptions import HTTPException

from veilstat_app.logs import log_fault
from veilstat_core.errors import Invalid

MEDIA_TYPE = "application/problem+json"


class Problem(BaseModel):
    type: str
    title: str
    status: int
    detail: str
    """What went wrong, and how to mend the request."""


class Refusal(HTTPException):
    """An error whose text is safe to show to the caller."""

    status: ClassVar[int]
    kind: ClassVar[str] = "about:blank"
    extra_headers: ClassVar[dict[str, str]] = {}

    def __init__(self, detail: str) -> None:
        super().__init__(self.status, detail, self.extra_headers)


class BadKey(Refusal):
    status = 401
    extra_headers: ClassVar = {"WWW-Authenticate": "Bearer"}


class NotAllowed(Refusal):
    status = 403


class OverBudget(Refusal):
    status = 403
    kind = "urn:veilstat:over-budget"


class Unknown(Refusal):
    status = 404


class Conflict(Refusal):
    status = 409


class TooLarge(Refusal):
    status = 413


class TooMany(Refusal):
    status = 429
    extra_headers: ClassVar = {"Retry-After": "1"}


class Failed(Refusal):
    """A release that failed after its charge."""

    status = 500
    kind = "urn:veilstat:release-failed"


class Cancelled(Failed):
    status = 409


DOCUMENTED: dict[int | str, dict[str, Any]] = {
    status: {"description": meaning, "content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}}}
    for status, meaning in {
        401: "The key is missing, wrong or revoked.",
        403: "Not allowed, or not enough budget.",
        404: "Unknown, or a dataset with no grant.",
        409: "In conflict with the present state.",
        413: "Too large.",
        422: "Invalid.",
        429: "Too many requests, or too much queued.",
        503: "The database or the disk is unavailable.",
    }.items()
}


def problem(status: int, detail: str, kind: str = "about:blank", headers: Mapping[str, str] | None = None) -> Response:
    document = {"type": kind, "title": HTTPStatus(status).phrase, "status": status, "detail": detail}
    return Response(json.dumps(document), status, headers, MEDIA_TYPE)


def answer_with_problems(app: FastAPI) -> None:
    @app.exception_handler(HTTPException)
    async def refused(_: Request, error: HTTPException) -> Response:
        if error.status_code == HTTPStatus.BAD_REQUEST:
            return problem(422, "The body is not JSON that can be read: check its encoding and its nesting.")
        return problem(error.status_code, error.detail, getattr(error, "kind", "about:blank"), error.headers)

    @app.exception_handler(Invalid)
    async def invalid(_: Request, error: Invalid) -> Response:
        return problem(422, str(error))

    @app.exception_handler(RequestValidationError)
    async def malformed(_: Request, error: RequestValidationError) -> Response:
        return problem(422, "; ".join(map(_describe, error.errors()[:10])))

    @app.exception_handler(OperationalError)
    @app.exception_handler(PoolTimeout)
    @app.exception_handler(OSError)
    async def unavailable(_: Request, error: Exception) -> Response:
        log_fault("storage unavailable", error)
        return problem(503, "The database or the disk is unavailable. Try again.", headers={"Retry-After": "1"})


def _describe(error: Mapping[str, Any]) -> str:
    if error["type"] == "json_invalid":
        return f"The body is not JSON: {error['ctx']['error']}, at character {error['loc'][-1]}"
    place = ".".join(str(step)[:100] for step in error["loc"][1:]) or error["loc"][0]
    message = "there is no such field" if error["type"] == "extra_forbidden" else error["msg"]
    return f"{place}: {message.removeprefix('Value error, ')[:500]}"
