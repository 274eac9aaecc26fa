"""What every request passes through: a limit on its body, a last catch for faults, a log line and a metric."""

import time

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from veilstat_app.logs import log, log_fault
from veilstat_app.metrics import observe_request
from veilstat_app.problems import TooLarge, problem
from veilstat_app.settings import Settings

BODY_LIMIT = "veilstat.body_limit"
"""In the request's scope. A route that streams a file raises it, once it knows who is calling."""
CALLER = "veilstat.caller"
_HUNG_UP = 499


class Gate:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._settings = app, settings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        scope[BODY_LIMIT] = self._settings.max_body_bytes
        started, status = time.perf_counter(), _HUNG_UP

        async def noting_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, _limited(scope, receive), noting_status)
        except ClientDisconnect:
            pass
        except Exception as error:
            # Caught here because the web server would log the message, which may quote a cell.
            log_fault("request failed", error)
            if status == _HUNG_UP:
                await problem(500, "The service failed. Its log has the place.")(scope, receive, noting_status)
        # The route's pattern, not the path, which is the caller's own text.
        route, seconds = getattr(scope.get("route"), "path", "unknown"), time.perf_counter() - started
        observe_request(route, status, seconds)
        if self._settings.log_requests:
            ms = round(seconds * 1e3, 1)
            log.info("request", method=scope["method"], route=route, status=status, caller=scope.get(CALLER), ms=ms)


def _limited(scope: Scope, receive: Receive) -> Receive:
    announced, seen = int(Headers(scope=scope).get("content-length", 0)), 0

    async def within_limit() -> Message:
        nonlocal seen
        if announced <= scope[BODY_LIMIT]:
            message = await receive()
            seen += len(message.get("body", b""))
            if seen <= scope[BODY_LIMIT]:
                return message
        raise TooLarge(f"The body is over the limit of {scope[BODY_LIMIT]:,} bytes.")

    return within_limit
