"""Where every release route hands in its request. It decides which thread does the work, and when to answer."""

import asyncio
import math
import re
import time
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from fastapi import Depends, Request, Response

from veilstat_app.access.callers import Caller, Name
from veilstat_app.logs import log_fault
from veilstat_app.releases.intake import Intake, Left
from veilstat_app.releases.job import ReleaseRequest
from veilstat_app.releases.order import Ask
from veilstat_app.releases.purchase import delivered, replay
from veilstat_app.releases.store import Release
from veilstat_app.services import Services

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
    intake: Intake
    caller: str
    dataset: str
    patience: int | None
    """Seconds to wait for long work before answering 202. None waits for the end."""
    idempotency_key: str | None

    async def respond(self, kind: str, request: ReleaseRequest) -> Response:
        return as_response(await self.release(kind, request))

    async def release(self, kind: str, request: ReleaseRequest) -> Release:
        """The finished release or, with `Prefer: respond-async`, the running one."""
        ask = Ask(self.caller, self.dataset, kind, request, self.idempotency_key, waits=self.patience != 0)
        with ExitStack() as place:
            place.enter_context(self.services.limits.place_in_queue(self.caller))
            step = await self.intake.begin(ask)
            if isinstance(step, Release):
                return delivered(await self._awaited(step))
            # A task of its own finishes and stores paid work even if the caller hangs up.
            task = asyncio.create_task(self._at_length(step, place.pop_all()))
        _background.add(task)
        task.add_done_callback(_forget)
        if self.patience is not None and step.running and (step.long or not ask.waits):
            finished = self.patience and (await asyncio.wait([task], timeout=self.patience))[0]
            if not finished:
                return step.running
        return delivered(await asyncio.shield(task))

    async def _at_length(self, step: Left, place: ExitStack) -> Release:
        with place:
            return await self.services.limits.in_turn(self.caller, step.work, long=step.long)

    async def _awaited(self, release: Release) -> Release:
        """A repeat of a request that is still running waits for that one's answer."""
        deadline = time.monotonic() + (math.inf if self.patience is None else self.patience)
        while release.status == "running" and time.monotonic() < deadline:
            await asyncio.sleep(POLL_SECONDS)
            release = await self.services.limits.in_turn(self.caller, partial(replay, self.services, release))
        return release


async def _desk(caller: Caller, name: Name, http: Request) -> _Desk:
    prefer, patience = http.headers.get("Prefer", "").lower(), None
    if "respond-async" in prefer:
        patience = int(wait[1]) if (wait := re.search(r"\bwait\s*=\s*([0-9]{1,9})", prefer)) else 0
    state = http.app.state
    return _Desk(state.services, state.intake, caller, name, patience, http.headers.get("Idempotency-Key"))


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
