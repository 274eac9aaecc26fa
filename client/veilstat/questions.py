"""The questions that a dataset, or a session on it, answers."""

from typing import Any, Literal, TypedDict, Unpack

import pandas as pd

from veilstat.frames import answer_frame, with_release
from veilstat.records import Quote
from veilstat.transport import Json, Transport, route

Kind = Literal["queries", "batches", "bounds", "means", "minimizations", "halfspaces", "sessions"]


class Terms(TypedDict, total=False):
    """How a question is paid for. Give one of `epsilon`, `rho` and `accuracy`, or none in a session."""

    epsilon: float
    rho: float
    accuracy: float
    """The wanted 95% half-width, or excess loss. The service finds the price."""
    mechanism: Literal["central", "local"]
    fresh: bool
    """Pay for a new draw, even if the same request has a stored answer."""
    dummy: bool
    """Run on made-up rows, free."""


class Questions:
    def __init__(self, transport: Transport, name: str, standing: Json | None = None) -> None:
        self._transport, self.name, self._standing = transport, name, standing or {}

    def query(self, sql: str, **terms: Unpack[Terms]) -> pd.DataFrame:
        """One row for each group. A noisy column `x` comes with `x_low` and `x_high`, its 95% interval."""
        release = self.ask("queries", sql=sql, **terms)
        return with_release(answer_frame(release["result"]), release, "rows")

    def quote(self, kind: Kind, **request: Any) -> Quote:
        """The price and the expected error of a request, free: `quote("queries", sql=..., epsilon=0.1)`."""
        quoted = self.ask(kind, quote=True, **request)
        return Quote(cost=quoted["cost"], **quoted["result"])

    def ask(self, kind: Kind, **request: Any) -> Json:
        """Any request that the service takes, and its release as plain JSON. Fields that are None are left out."""
        given = {field: value for field, value in request.items() if value is not None}
        return self._transport.release(self._route(kind), given | self._standing)

    def _route(self, *steps: str) -> str:
        return route("datasets", self.name, *steps)
