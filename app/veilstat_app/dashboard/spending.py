"""Spend over time. The database does the adding, off one index, so the reply is small however long the history is."""

import time

import sqlalchemy as sa

from veilstat_app.access.keys import shown_to
from veilstat_app.datasets.records import Dataset
from veilstat_app.releases.job import Mechanism
from veilstat_app.tables import releases
from veilstat_core.model import Model

MOST_PERIODS = 120
_DAY = 86_400
_STEPS = (1, 5, 15, 60, 300, 900, 3_600, 4 * 3_600, 12 * 3_600, _DAY, 7 * _DAY, 30 * _DAY, 365 * _DAY)


class Period(Model):
    start: int
    """In seconds since 1970."""
    caller: str
    mechanism: Mechanism
    releases: int
    share: float
    """Of the dataset's cap as it is now."""


class Spending(Model):
    step: int
    """The length of a period, in seconds."""
    now: float
    periods: list[Period]
    """Oldest first. Those with no release are left out."""


def visible_releases(dataset: Dataset, caller: str) -> sa.ColumnElement[bool]:
    return (releases.c.dataset == dataset.name) & shown_to(caller, releases.c.caller)


def spending(connection: sa.Connection, dataset: Dataset, caller: str) -> Spending:
    now, visible = time.time(), visible_releases(dataset, caller)
    first = connection.scalar(sa.select(sa.func.min(releases.c.created_at)).where(visible)) or now
    step = next((step for step in _STEPS if now - first <= step * MOST_PERIODS), _STEPS[-1])
    period = (sa.cast(releases.c.created_at, sa.BigInteger) // step).label("period")
    groups = (period, releases.c.caller, releases.c.mechanism)
    sums = sa.select(*groups, sa.func.count(), sa.func.sum(releases.c.units)).where(visible)
    periods = [
        Period(start=index * step, caller=who, mechanism=how, releases=count, share=int(units) / dataset.budget.cap)
        for index, who, how, count, units in connection.execute(sums.group_by(*groups).order_by(*groups))
    ]
    return Spending(step=step, now=now, periods=periods)
