"""A dataset's budget, as one caller may see it."""

from collections import Counter
from datetime import datetime
from typing import Literal

import sqlalchemy as sa

from veilstat_app.access.keys import shown_to
from veilstat_app.datasets.records import Account, Dataset
from veilstat_app.ledger.acts import Act, visible_acts
from veilstat_app.ledger.amounts import Spend
from veilstat_app.releases import store
from veilstat_app.tables import acts, grants, releases
from veilstat_core.model import Model

RECENT = 50


class Balance(Model):
    total: Spend
    spent: Spend
    remaining: Spend


class Grant(Balance):
    name: str
    revoked: bool


class StewardAct(Model):
    act: Act
    created_at: datetime
    analyst: str | None
    amount: Spend | None


class Statement(Balance):
    dataset: str
    measure: Literal["zcdp", "pure"]
    delta: float
    analysts: list[Grant]
    """Every grant for the steward; only their own for an analyst."""
    by_mechanism: dict[str, Spend]
    """Of all releases for the steward; of their own for an analyst."""
    history: list[store.Release]
    """The latest releases, without their results. `GET /v1/datasets/{name}/releases` pages through all of them."""
    acts: list[StewardAct]
    """The steward's latest acts. An analyst sees those that concern the dataset or themselves."""


def statement(connection: sa.Connection, dataset: Dataset, caller: str) -> Statement:
    def spend(units: int) -> Spend:
        return Spend.of(units, dataset.currency, dataset.budget.cap)

    mine = grants.select().where(grants.c.dataset == dataset.name, shown_to(caller, grants.c.analyst))
    granted = connection.execute(mine.order_by(grants.c.analyst)).all()
    # Grouping by caller too lets the database read the sums straight off an index.
    sums = (
        sa.select(releases.c.mechanism, sa.func.sum(releases.c.units))
        .where(releases.c.dataset == dataset.name, shown_to(caller, releases.c.caller))
        .group_by(releases.c.caller, releases.c.mechanism)
    )
    by_mechanism: Counter[str] = Counter()
    for mechanism, units in connection.execute(sums):
        by_mechanism[mechanism] += int(units)
    done = visible_acts(dataset.name, caller)
    return Statement(
        **dict(_balance(dataset, dataset.budget)),
        dataset=dataset.name,
        measure="pure" if dataset.currency.pure else "zcdp",
        delta=dataset.currency.delta,
        analysts=[grant_view(dataset, row.analyst, row.cap, row.spent) for row in granted],
        by_mechanism={mechanism: spend(units) for mechanism, units in by_mechanism.items()},
        history=store.history(connection, dataset.name, caller, limit=RECENT),
        acts=[
            StewardAct(
                act=row.act,
                created_at=row.created_at,
                analyst=row.analyst,
                amount=spend(row.units) if row.units is not None else None,
            )
            for row in connection.execute(done.order_by(acts.c.number.desc()).limit(RECENT))
        ],
    )


def grant_view(dataset: Dataset, analyst: str, cap: int | None, spent: int) -> Grant:
    return Grant(**dict(_balance(dataset, Account(cap or 0, spent))), name=analyst, revoked=cap is None)


def _balance(dataset: Dataset, account: Account) -> Balance:
    """What remains of a grant is also held by what remains of the dataset's cap."""
    scale = dataset.currency, dataset.budget.cap
    return Balance(
        total=Spend.of(account.cap, *scale),
        spent=Spend.of(account.spent, *scale),
        remaining=Spend.left(min(account.left, dataset.budget.left), *scale),
    )
