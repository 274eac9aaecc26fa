"""Answering a job through a session."""

from collections.abc import Callable
from dataclasses import dataclass

import sqlalchemy as sa

from veilstat_app.datasets.records import Dataset
from veilstat_app.problems import Unknown
from veilstat_app.releases.job import Job, Result
from veilstat_app.services import Services
from veilstat_core.data.table import Table


@dataclass(frozen=True)
class Session:
    id: str
    units: int
    """What it cost."""


def usable_session(connection: sa.Connection, dataset: Dataset, caller: str, session_id: str, job: Job) -> Session:
    """The session, if it is open to this caller and holds the job's columns. It refuses before anything is stored."""
    raise Unknown(f"You have no session {session_id!r} on this dataset.")


def answer_in_session(
    services: Services, session: Session, table: Table, job: Job, watch: Callable[[float], None]
) -> Result:
    """The job's result with `verified`. Every change to the session is committed before this returns."""
    raise NotImplementedError
