"""Where every release route hands in its request. It decides which thread does the work, and when to answer."""

import asyncio
import math
import re
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Request, Response

from veilstat_app.access.callers import Caller, Name
from veilstat_app.logs import log_fault
from veilstat_app.releases import store
from veilstat_app.releases.job import ReleaseRequest
from veilstat_app.releases.order import Order
from veilstat_app.releases.purchase import Purchase, delivered
from veilstat_app.releases.store import Release
from veilstat_app.services import Services, Shared

POLL_SECONDS = 0.1

RELEASE_ROUTE: dict[str, Any] = {
    "response_model": Release,
    "responses": {202: {"model": Release, "description": "Charged and running. Poll the release at `Location`."}},
    "openapi_extra": {
        "parameters": [
            {"name": name, "in": "header", "required": False, "schema": {"type": "string"}, "description": meaning}
            for name, meaning in {
                "Prefer": "`respond-async` answers 202 once charged. With `, wait=N`, only if long work outlasts N s.",
                "Idempotency-Key": "With `fresh`, a retry with the same key gets the stored answer and pays nothing.",
            }.items()
        ]
    },
}
"""The arguments that document a release route: `@router.post(path, **RELEASE_ROUTE)`."""

_background: set[asyncio.Task[Release]] = set()


@dataclass(frozen=True)
class _Desk:
    services: Services
    caller: str
    dataset: str
    patience: int | None
    """Seconds to wait for long work before answering 202. None waits for the end."""
    idempotency_key: str | None

    async def respond(self, kind: str, request: ReleaseRequest) -> Response:
        return as_response(await self.release(kind, request))

    async def release(self, kind: str, request: ReleaseRequest) -> Release:
        """The finished release or, with `Prefer: respond-async`, the running one."""
        limits = self.services.limits
        with ExitStack() as place:
            place.enter_context(limits.place_in_queue(self.caller))
            step = await limits.in_turn(self.caller, lambda: self._begin(kind, request))
            if isinstance(step, Release):
                return delivered(await self._awaited(step))
            work = step.deliver if isinstance(step, Purchase) else step
            # A task of its own finishes and stores paid work even if the caller hangs up.
            task = asyncio.create_task(self._at_length(work, place.pop_all()))
        _background.add(task)
        task.add_done_callback(_forget)
        if self.patience is not None and isinstance(step, Purchase):
            finished = self.patience and (await asyncio.wait([task], timeout=self.patience))[0]
            if not finished:
                return step.release
        return delivered(await asyncio.shield(task))

    def _begin(self, kind: str, request: ReleaseRequest) -> Release | Purchase | Callable[[], Release]:
        """Do all that is quick. What is left, if anything, belongs in the caller's queue of long work."""
        order = Order(self.services, self.caller, self.dataset, kind, request, self.idempotency_key)
        if request.quote:
            return order.quote()
        if request.dummy:
            return order.rehearse if order.job.long else order.rehearse()
        paid = order.pay()
        if isinstance(paid, Purchase) and not order.job.long and self.patience != 0:
            return paid.deliver()
        return paid

    async def _at_length(self, work: Callable[[], Release], place: ExitStack) -> Release:
        with place:
            return await self.services.limits.in_turn(self.caller, work, long=True)

    async def _awaited(self, release: Release) -> Release:
        """A repeat of a request that is still running waits for that one's answer."""

        def reread() -> Release:
            with self.services.database.reading() as connection:
                stored = store.find_release(connection, self.caller, str(release.id))
            return stored.model_copy(update={"replayed": True})

        deadline = time.monotonic() + (math.inf if self.patience is None else self.patience)
        while release.status == "running" and time.monotonic() < deadline:
            await asyncio.sleep(POLL_SECONDS)
            release = await self.services.limits.in_turn(self.caller, reread)
        return release


async def _desk(services: Shared, caller: Caller, name: Name, http: Request) -> _Desk:
    prefer, patience = http.headers.get("Prefer", "").lower(), None
    if "respond-async" in prefer:
        patience = int(wait[1]) if (wait := re.search(r"\bwait\s*=\s*([0-9]{1,9})", prefer)) else 0
    return _Desk(services, caller, name, patience, http.headers.get("Idempotency-Key"))


Desk = Annotated[_Desk, Depends(_desk)]
"""For a route under /v1/datasets/{name}."""


def as_response(release: Release) -> Response:
    if release.status == "running":
        return Response(release.model_dump_json(), 202, {"Location": f"/v1/releases/{release.id}"}, "application/json")
    return Response(release.model_dump_json(), media_type="application/json")


async def finish_background_work(services: Services, seconds: float) -> None:
    """At shutdown, give paid work some time to finish, and then stop it."""
    if _background:
        await asyncio.wait(_background, timeout=seconds)
    services.leases.stop_all()
    if _background:
        await asyncio.wait(_background)


def _forget(task: asyncio.Task[Release]) -> None:
    _background.discard(task)
    if not task.cancelled() and (error := task.exception()):
        log_fault("long work failed", error)
