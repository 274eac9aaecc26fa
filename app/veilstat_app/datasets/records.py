"""A dataset as the database holds it, and as one caller may use it."""

from collections.abc import Set
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import sqlalchemy as sa
from pydantic import Field

from veilstat_app.access.keys import STEWARD
from veilstat_app.problems import Conflict, Unknown
from veilstat_app.releases.job import Facts, Mechanism
from veilstat_app.tables import datasets, grants
from veilstat_core.data.schema import Schema
from veilstat_core.data.table import MAX_ROWS
from veilstat_core.oracles.protocol import Population
from veilstat_core.privacy.costs import Currency


class Declaration(Schema):
    public_rows: int | None = Field(None, ge=0, le=MAX_ROWS)
    """The number of people, if it is already public. Otherwise 1% of the budget buys a noisy count at each upload."""
    mechanisms: tuple[Mechanism, ...] = Field(("central", "local", "pmw"), min_length=1, max_length=3)
    """The mechanisms that may answer."""
    description: str | None = Field(None, max_length=2_000)

    def stores_like(self, other: "Declaration") -> bool:
        """Whether a file that was loaded under one declaration is right for the other."""
        cosmetic: Any = {"mechanisms": True, "description": True, "columns": {"__all__": {"description", "unit"}}}
        return self.model_dump(exclude=cosmetic) == other.model_dump(exclude=cosmetic)


@dataclass(frozen=True)
class Account:
    """A limit and what has been spent against it, in ledger units."""

    cap: int
    spent: int

    @property
    def left(self) -> int:
        return max(0, self.cap - self.spent)


@dataclass(frozen=True)
class Dataset:
    name: str
    version: int
    declaration: Declaration
    pending: Declaration | None
    file: str | None
    population: Population | None
    """None until a file is uploaded."""
    currency: Currency
    budget: Account
    grant: Account | None
    """The caller's. The steward has none, and is held by the dataset's cap alone."""

    @property
    def left(self) -> int:
        """What the caller can still spend."""
        return min(self.budget.left, (self.grant or self.budget).left)

    @property
    def facts(self) -> Facts:
        if self.population is None:
            raise Conflict(f"{self.name!r} has no data yet. The steward must upload a file first.")
        return Facts(self.name, self.declaration, self.population, self.currency.pure)


_VISIBLE = (
    sa.select(datasets, grants.c.cap.label("grant_cap"), grants.c.spent.label("grant_spent"))
    .outerjoin(grants, (grants.c.dataset == datasets.c.name) & (grants.c.analyst == sa.bindparam("caller")))
    .where(datasets.c.declaration.is_not(None), grants.c.cap.is_not(None) | (sa.bindparam("caller") == STEWARD))
)
_ONE = _VISIBLE.where(datasets.c.name == sa.bindparam("name"))
_SOME = _VISIBLE.where(datasets.c.name.in_(sa.bindparam("names")))
_GRANTED = sa.select(grants).where(
    grants.c.dataset.in_(sa.bindparam("names")),
    grants.c.analyst.in_(sa.bindparam("callers")),
    grants.c.cap.is_not(None),
)


def find_dataset(connection: sa.Connection, caller: str, name: str, *, lock: bool = False) -> Dataset:
    """The dataset, if the caller may see it. With `lock`, nobody else changes it until the transaction ends."""
    statement = _ONE.with_for_update(of=datasets, key_share=True) if lock else _ONE
    row = connection.execute(statement, {"caller": caller, "name": name}).first()
    if row is None:
        raise _unknown(name)
    return _dataset(row)


def find_datasets(connection: sa.Connection, wanted: Set[tuple[str, str]]) -> dict[tuple[str, str], Dataset | Unknown]:
    """What `find_dataset` returns or raises, for each caller and name."""
    among = {"callers": list({caller for caller, _ in wanted}), "names": list({name for _, name in wanted})}
    whole = {row.name: _dataset(row) for row in connection.execute(_SOME, {"caller": STEWARD, "names": among["names"]})}
    found: dict[tuple[str, str], Dataset] = {(STEWARD, name): dataset for name, dataset in whole.items()}
    for name, analyst, cap, spent in connection.execute(_GRANTED, among):
        if name in whole:
            found[analyst, name] = replace(whole[name], grant=Account(cap, spent))
    return {pair: found.get(pair) or _unknown(pair[1]) for pair in wanted}


def visible_datasets(connection: sa.Connection, caller: str) -> list[Dataset]:
    return [_dataset(row) for row in connection.execute(_VISIBLE.order_by(datasets.c.name), {"caller": caller})]


def _unknown(name: str) -> Unknown:
    return Unknown(f"There is no dataset {name!r}, or you have no grant on it.")


@lru_cache(maxsize=256)
def _declaration(stored: str) -> Declaration:
    return Declaration.model_validate_json(stored)


def _dataset(row: Any) -> Dataset:
    declaration = _declaration(row.declaration)
    counted = declaration.public_rows is None
    return Dataset(
        name=row.name,
        version=row.version,
        declaration=declaration,
        pending=_declaration(row.pending) if row.pending else None,
        file=row.file,
        population=Population(row.people, row.people_error, declaration.max_rows, counted) if row.file else None,
        currency=Currency(row.delta),
        budget=Account(row.cap, row.spent),
        grant=None if row.grant_cap is None else Account(row.grant_cap, row.grant_spent),
    )
