"""Budgets and grants."""

import math
from fractions import Fraction
from typing import Self

import sqlalchemy as sa
from fastapi import APIRouter
from pydantic import ConfigDict, Field, model_validator

from veilstat_app.access.callers import Caller, Name, Steward
from veilstat_app.access.keys import STEWARD, require_analyst
from veilstat_app.datasets.records import Dataset, find_dataset, visible_datasets
from veilstat_app.ledger.acts import record_act
from veilstat_app.ledger.statements import Grant, Statement, grant_view, statement
from veilstat_app.problems import Conflict, Unknown
from veilstat_app.releases.job import Amount
from veilstat_app.services import Shared
from veilstat_app.tables import datasets, grants
from veilstat_core.model import Model

router = APIRouter(prefix="/v1", tags=["budgets"])


class NewCap(Model):
    epsilon: Amount = Field(examples=[5])
    """At the dataset's delta, which never changes."""


class NewGrant(Model):
    """The analyst's whole limit on this dataset, including what they have already spent. Give one field."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"share": 0.25}]})

    epsilon: Amount | None = None
    rho: Amount | None = None
    share: float | None = Field(None, gt=0, le=1, strict=True)
    """Of the dataset's cap as it is now."""

    def units(self, dataset: Dataset) -> int:
        if self.epsilon is not None:
            return dataset.currency.for_epsilon(self.epsilon)
        if self.rho is not None:
            return dataset.currency.for_rho(self.rho)
        return math.floor(Fraction(str(self.share)) * dataset.budget.cap)

    @model_validator(mode="after")
    def _one_amount(self) -> Self:
        if [self.epsilon, self.rho, self.share].count(None) != 2:
            raise ValueError("give exactly one of epsilon, rho and share")
        return self


@router.get("/budget")
def read_budgets(services: Shared, caller: Caller) -> list[Statement]:
    with services.database.reading() as connection:
        return [statement(connection, dataset, caller) for dataset in visible_datasets(connection, caller)]


@router.get("/datasets/{name}/budget")
def read_budget(services: Shared, caller: Caller, name: Name) -> Statement:
    with services.database.reading() as connection:
        return statement(connection, find_dataset(connection, caller, name), caller)


@router.put("/datasets/{name}/budget")
def change_cap(services: Shared, _: Steward, name: Name, new: NewCap) -> Statement:
    """Raise the cap, or lower it as far as what is spent. The act is recorded, and the promise is then the new cap."""
    with services.database.writing() as connection:
        dataset = find_dataset(connection, STEWARD, name, lock=True)
        cap = dataset.currency.for_epsilon(new.epsilon)
        if cap < dataset.budget.spent:
            spent = dataset.currency.epsilon(dataset.budget.spent)
            raise Conflict(f"Epsilon {spent:g} is already spent, so the cap cannot be lower than that.")
        connection.execute(datasets.update().where(datasets.c.name == name).values(cap=cap))
        record_act(connection, name, "cap_changed", units=cap)
    return read_budget(services, STEWARD, name)


@router.put("/datasets/{name}/grants/{analyst}")
def set_grant(services: Shared, _: Steward, name: Name, analyst: Name, new: NewGrant) -> Grant:
    """Grants may add up to more than the cap. Both limits hold on every charge."""
    with services.database.writing() as connection:
        dataset = find_dataset(connection, STEWARD, name, lock=True)
        require_analyst(connection, analyst)
        cap = new.units(dataset)
        spent = connection.scalar(_grant_update(name, analyst).values(cap=cap).returning(grants.c.spent))
        if spent is None:
            connection.execute(grants.insert().values(dataset=name, analyst=analyst, cap=cap, spent=0))
        record_act(connection, name, "granted", analyst=analyst, units=cap)
    return grant_view(dataset, analyst, cap, spent or 0)


@router.delete("/datasets/{name}/grants/{analyst}", status_code=204)
def revoke_grant(services: Shared, _: Steward, name: Name, analyst: Name) -> None:
    """The analyst loses sight of the dataset. What they spent still counts against any later grant."""
    with services.database.writing() as connection:
        find_dataset(connection, STEWARD, name, lock=True)
        if not connection.execute(_grant_update(name, analyst).values(cap=None)).rowcount:
            raise Unknown(f"{analyst!r} has no grant on {name!r}.")
        record_act(connection, name, "revoked", analyst=analyst)


def _grant_update(dataset: str, analyst: str) -> sa.Update:
    return grants.update().where(grants.c.dataset == dataset, grants.c.analyst == analyst)
