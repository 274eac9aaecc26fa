"""What the service says about budgets and releases."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    """Fields that a later service adds are ignored."""

    model_config = ConfigDict(frozen=True)


class Spend(Record):
    epsilon: float
    """At the dataset's delta. On a zCDP ledger epsilons do not add up; rho and share do."""
    rho: float | None
    share: float
    """Of the dataset's cap."""

    def __str__(self) -> str:
        return f"epsilon {self.epsilon:g} ({100 * self.share:.3g}% of the cap)"


class Balance(Record):
    total: Spend
    spent: Spend
    remaining: Spend


class Grant(Balance):
    name: str
    revoked: bool


class Budget(Balance):
    dataset: str
    measure: Literal["zcdp", "pure"]
    delta: float
    analysts: list[Grant]
    """Every grant for the steward; only their own for an analyst."""
    by_mechanism: dict[str, Spend]
    page: str
    """The address of this budget on the dashboard."""

    def __str__(self) -> str:
        lines = [f"{self.dataset}: cap epsilon {self.total.epsilon:g}, delta {self.delta:g}"]
        lines += [f"  spent {self.spent}", f"  left  {self.remaining}"]
        lines += [f"  {grant.name} spent {grant.spent}, and has {grant.remaining} left" for grant in self.analysts]
        return "\n".join([*lines, f"  {self.page}"])

    __repr__ = __str__


class Release(Record):
    id: str | None
    """None for a dummy run, which is not stored."""
    status: Literal["running", "done", "failed", "cancelled", "dummy"]
    dataset: str
    caller: str
    kind: str
    mechanism: str
    created_at: datetime
    cost: Spend
    replayed: bool
    """Whether this is a stored answer, given again free of charge."""
    progress: float
    request: dict[str, Any]
    result: dict[str, Any] | None


class Quote(Record):
    cost: Spend
    affordable: bool
    expected_error: float | None
    """The 95% half-width or the excess loss, or None where public facts do not bound it."""
    plan: dict[str, Any]
    """Whatever else the service foresees, such as the method."""


class SessionStatus(Record):
    id: str
    owner: str
    shared: bool
    status: Literal["open", "exhausted", "closed"]
    created_at: datetime
    columns: list[str]
    cost: Spend
    updates_left: int
    tolerance: float | None
    """The half-width, in rows, of the interval that a count would now get."""
    typical_error: float
    answers: int
    direct_cost: Spend
    """What as many answers would have cost without the session."""
