"""Who is calling. A route that takes a `Caller` or a `Steward` is closed to everyone else."""

from functools import partial
from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import StringConstraints

from veilstat_app.access.keys import STEWARD, holder
from veilstat_app.gate import CALLER
from veilstat_app.problems import BadKey, NotAllowed
from veilstat_app.services import Shared

Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.@-]{0,63}$")]
"""The name of a dataset or of an analyst, or an id."""

_Credentials = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


async def _caller(services: Shared, credentials: _Credentials, request: Request) -> str:
    if credentials is None:
        raise BadKey("Send your key in the header 'Authorization: Bearer KEY'.")
    name = await services.database.look_up(partial(holder, key=credentials.credentials))
    if name is None:
        raise BadKey("This key is unknown or revoked. Ask the steward for a new one.")
    request.scope[CALLER] = name
    if name != STEWARD:
        services.limits.count_request(name)
    return name


Caller = Annotated[str, Depends(_caller)]


async def _steward(caller: Caller) -> str:
    if caller != STEWARD:
        raise NotAllowed("Only the steward may do this.")
    return caller


Steward = Annotated[str, Depends(_steward)]
