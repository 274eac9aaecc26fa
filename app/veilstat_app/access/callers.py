"""Who is calling. A route that takes a `Caller` or a `Steward` is closed to everyone else."""

from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import HTTPBearer
from pydantic import StringConstraints

from veilstat_app.access.keys import STEWARD
from veilstat_app.gate import CALLER
from veilstat_app.problems import BadKey, NotAllowed
from veilstat_app.services import Services

Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.@-]{0,63}$")]
"""The name of a dataset or of an analyst, or an id."""


class _Caller(HTTPBearer):
    async def __call__(self, request: Request) -> str:  # type: ignore[override]
        services: Services = request.app.state.services
        if (bearer := await super().__call__(request)) is None:
            raise BadKey("Send your key in the header 'Authorization: Bearer KEY'.")
        if (name := await services.keyring.holder(bearer.credentials)) is None:
            raise BadKey("This key is unknown or revoked. Ask the steward for a new one.")
        request.scope[CALLER] = name
        if name != STEWARD:
            services.limits.count_request(name)
        return name


Caller = Annotated[str, Depends(_Caller(scheme_name="HTTPBearer", auto_error=False))]


async def _steward(caller: Caller) -> str:
    if caller != STEWARD:
        raise NotAllowed("Only the steward may do this.")
    return caller


Steward = Annotated[str, Depends(_steward)]
