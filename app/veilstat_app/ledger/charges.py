"""The one place where budget is spent. There are no refunds."""

import json
import secrets
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

import sqlalchemy as sa

from veilstat_app.access.keys import STEWARD
from veilstat_app.datasets.records import Dataset, find_dataset
from veilstat_app.problems import Conflict, OverBudget
from veilstat_app.releases.job import Mechanism, Receipt
from veilstat_app.tables import datasets, grants, releases


@dataclass(frozen=True)
class Entry:
    """What a charge is for."""

    dataset: Dataset
    """As the caller saw it when the request was priced."""
    caller: str
    kind: str
    mechanism: Mechanism
    units: int
    request: dict[str, Any]
    fingerprint: str | None = None
    """The same for every repeat of the request."""
    claim: str | None = None
    """No two entries have one claim. If it is the fingerprint, any earlier entry with that fingerprint is a repeat."""
    created_at: float = field(default_factory=time.time)


_UNITS = sa.bindparam("units", type_=sa.BigInteger)
_ENTER = releases.insert()
_SPEND_CAP = (
    datasets.update()
    .where(datasets.c.name == sa.bindparam("of"), datasets.c.version == sa.bindparam("at"))
    .where(datasets.c.cap - datasets.c.spent >= _UNITS)
    .values(spent=datasets.c.spent + _UNITS)
)
_SPEND_GRANT = (
    grants.update()
    .where(grants.c.dataset == sa.bindparam("of"), grants.c.analyst == sa.bindparam("by"))
    .where(grants.c.cap - grants.c.spent >= _UNITS)
    .values(spent=grants.c.spent + _UNITS)
)


def charge(connection: sa.Connection, entries: Sequence[Entry], lease: float | None) -> list[Receipt]:
    """Enter running releases, and spend their prices from their datasets' caps and their callers' grants.

    Each UPDATE tests and spends in one statement, so no race can pass a cap. A refusal raises, which rolls all of it
    back. The caller must commit before reading any row. A second entry with the same claim raises `IntegrityError`.
    Rows are written in a fixed order, so that two such transactions cannot each wait for the other.
    """
    receipts = []
    rows: list[dict[str, Any]] = []
    for entry in entries:
        dataset = entry.dataset
        refuse_if_unaffordable(dataset, entry.units)
        release_id = f"{time.time_ns() // 1_000_000:011x}{secrets.token_hex(10)}"
        place = {"id": release_id, "dataset": dataset.name, "version": dataset.version}
        running = {"status": "running", "progress": 0.0, "lease": lease}
        rows.append(vars(entry) | place | running | {"request": json.dumps(entry.request)})
        cost = dataset.currency.cost(entry.units)
        receipts.append(Receipt(release_id, dataset.name, dataset.version, entry.caller, cost))
    connection.execute(_ENTER, sorted(rows, key=lambda row: row["claim"] or ""))
    for _, alike in groupby(sorted((entry for entry in entries if entry.units), key=_table), key=_table):
        _spend(connection, list(alike))
    return receipts


def refuse_if_unaffordable(dataset: Dataset, units: int) -> None:
    if units <= dataset.left:
        return
    currency = dataset.currency
    limit = "The dataset's budget" if units > dataset.budget.left else "Your grant"
    raise OverBudget(
        f"{limit} cannot pay for this request, which costs epsilon {currency.epsilon(units):g}. "
        f"You can still spend epsilon {currency.affordable_epsilon(dataset.left):g} on one request: "
        "lower the price, or ask the steward for more. Nothing was charged."
    )


def _table(entry: Entry) -> tuple[str, int]:
    return entry.dataset.name, entry.dataset.version


def _spend(connection: sa.Connection, entries: Sequence[Entry]) -> None:
    """For entries on one version of one dataset."""
    dataset, units = entries[0].dataset, sum(entry.units for entry in entries)
    amount = {"of": dataset.name, "at": dataset.version, "units": units}
    if units > dataset.budget.cap or not connection.execute(_SPEND_CAP, amount).rowcount:
        refuse_if_unaffordable(find_dataset(connection, entries[0].caller, dataset.name), units)
        raise Conflict("The dataset changed while this request was being read. Nothing was charged: send it again.")
    owed: Counter[str] = Counter()
    for entry in entries:
        owed[entry.caller] += entry.units
    debits = [{"of": dataset.name, "by": caller, "units": owed[caller]} for caller in sorted(owed.keys() - {STEWARD})]
    if debits and connection.execute(_SPEND_GRANT, debits).rowcount != len(debits):
        raise OverBudget("Your grant was just spent or lowered, and cannot pay for this request. Nothing was charged.")
