"""What a device and the collector say to each other."""

from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from veilstat_core.devices.task import MAX_DRAWS, Task
from veilstat_core.model import Model

MAX_BATCH = 1_000

Ticket = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]{1,64}$")]
Outcome = Literal["accepted", "repeated", "late", "unasked", "unknown", "malformed"]
"""What became of a report. `repeated`: the ticket already has one. `unasked`: the ticket has fetched no task."""


class Assignment(Model):
    status: Literal["ready", "wait", "repeated", "late", "closed", "unknown"]
    """`wait`: no question needs a report just now, and the ticket stays good. The last four are final."""
    task: int | None = None
    """When ready, the task's position in `tasks`."""
    coins: list[Annotated[int, Field(ge=0, lt=2**32)]] = Field([])
    """The public coins that go with this ticket."""


class Assignments(Model):
    assignments: list[Assignment]
    """One for each ticket, in order."""
    tasks: list[Task]


class Report(Model):
    ticket: Ticket
    symbols: list[Annotated[int, Field(strict=True)]] = Field(min_length=1, max_length=MAX_DRAWS)


class Outcomes(Model):
    outcomes: list[Outcome]
    """One for each report, in order."""
