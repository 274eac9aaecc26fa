"""The one place where budget is spent. There are no refunds."""

import json
import secrets
import time
from dataclasses import dataclass, field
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


def charge(connection: sa.Connection, dataset: Dataset, entry: Entry, lease: float | None) -> Receipt:
    """Enter a running release, and spend its price from the dataset's cap and the caller's grant.

    Each UPDATE tests and spends in one statement, so no race can pass a cap. A refusal raises, which rolls all of it
    back. The caller must commit before reading any row. A second entry with the same claim raises `IntegrityError`.
    """
    refuse_if_unaffordable(dataset, entry.units)
    release_id = f"{time.time_ns() // 1_000_000:011x}{secrets.token_hex(10)}"
    place = {"id": release_id, "dataset": dataset.name, "version": dataset.version}
    running = {"status": "running", "progress": 0.0, "lease": lease}
    connection.execute(_ENTER, vars(entry) | place | running | {"request": json.dumps(entry.request)})
    if entry.units:
        _spend(connection, dataset, entry)
    return Receipt(release_id, dataset.name, dataset.version, entry.caller, dataset.currency.cost(entry.units))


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


def _spend(connection: sa.Connection, dataset: Dataset, entry: Entry) -> None:
    amount = {"of": dataset.name, "units": entry.units}
    if not connection.execute(_SPEND_CAP, amount | {"at": dataset.version}).rowcount:
        refuse_if_unaffordable(find_dataset(connection, entry.caller, dataset.name), entry.units)
        raise Conflict("The dataset changed while this request was being read. Nothing was charged: send it again.")
    if entry.caller != STEWARD and not connection.execute(_SPEND_GRANT, amount | {"by": entry.caller}).rowcount:
        raise OverBudget("Your grant was just spent or lowered, and cannot pay for this request. Nothing was charged.")
