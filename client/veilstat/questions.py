"""The questions that a dataset, or a session on it, answers."""

from collections.abc import Sequence
from typing import Any, Literal, TypedDict, Unpack

import pandas as pd

from veilstat.frames import answer_frame, with_release
from veilstat.models import Feature, Halfspace, Model
from veilstat.records import Quote
from veilstat.transport import Json, Transport, route

Kind = Literal["queries", "means", "minimizations", "halfspaces", "sessions"]


class Payment(TypedDict, total=False):
    """Give one of `epsilon`, `rho` and `accuracy`, or none in a session."""

    epsilon: float
    rho: float
    accuracy: float
    """The wanted 95% half-width, or excess loss. The service finds the price."""
    min_rows: int
    """For `accuracy`, the fewest rows that you assume to be behind any mean or model."""
    mechanism: Literal["central", "local"]
    fresh: bool
    """Pay for a new draw, even if the same request has a stored answer."""
    dummy: bool
    """Run on made-up rows, free."""


class QueryOptions(Payment, total=False):
    find_clip: bool
    """Spend part of the price on finding where the values lie, where the declared bounds are loose."""


class MeanOptions(Payment, total=False):
    where: str
    method: str
    norm: float | Literal["inf"]
    radius: float
    body: Json
    boost: bool


class LinearOptions(Payment, total=False):
    where: str
    method: str
    scale: bool
    intercept: bool


class ModelOptions(LinearOptions, total=False):
    penalty: Json
    domain: Json


class HalfspaceOptions(LinearOptions, total=False):
    margin: float
    p: float


class Questions:
    def __init__(self, transport: Transport, name: str, standing: Json | None = None) -> None:
        """`standing` is the fields that every request carries."""
        self._transport, self.name, self._standing = transport, name, standing or {}

    def query(self, sql: str, **options: Unpack[QueryOptions]) -> pd.DataFrame:
        """One row for each group. A noisy column `x` comes with `x_low` and `x_high`, its 95% interval."""
        release = self.ask("queries", sql=sql, **options)
        return with_release(answer_frame(release["result"]), release, "rows")

    def batch(self, queries: Sequence[str], **options: Unpack[QueryOptions]) -> list[pd.DataFrame]:
        """Several queries for one price."""
        release = self.ask("queries", sql=list(queries), **options)
        return [
            with_release(answer_frame(part), release | {"result": part}, "rows")
            for part in release["result"]["results"]
        ]

    def mean(self, columns: Sequence[str], **options: Unpack[MeanOptions]) -> pd.DataFrame:
        """The mean vector, and a 95% bound on its whole error in the chosen norm."""
        release = self.ask("means", columns=list(columns), **options)
        frame = pd.DataFrame({name: release["result"][name] for name in ("mean", "error_bound")}, list(columns))
        return with_release(frame, release, "mean")

    def fit(
        self,
        loss: str | Json,
        target: str | None = None,
        features: Sequence[Feature] | None = None,
        **options: Unpack[ModelOptions],
    ) -> Model:
        return Model(loss, target, features, **options).fit(self)

    def halfspace(self, target: str, features: Sequence[Feature], **options: Unpack[HalfspaceOptions]) -> Halfspace:
        return Halfspace(target, features, **options).fit(self)

    def quote(self, kind: Kind, **request: Any) -> Quote:
        """The price and the expected error of a request, free: `quote("queries", sql=..., epsilon=0.1)`."""
        quoted = self.ask(kind, quote=True, **request)
        plan = quoted["result"]
        return Quote(
            cost=quoted["cost"], affordable=plan.pop("affordable"), expected_error=plan.pop("expected_error"), plan=plan
        )

    def ask(self, kind: Kind, **request: Any) -> Json:
        """Any request that the service takes, and its release as plain JSON."""
        return self._transport.release(self._route(kind), request | self._standing)

    def _route(self, *steps: str) -> str:
        return route("datasets", self.name, *steps)
