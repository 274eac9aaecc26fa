"""Paying for a look at the rows, and then taking it. Every look in the service goes this way."""

import hashlib
import json
from collections.abc import Callable
from contextlib import ExitStack

import sqlalchemy as sa

from veilstat_app.datasets.records import Dataset
from veilstat_app.ledger.amounts import Spend
from veilstat_app.ledger.charges import Entry, charge
from veilstat_app.logs import log_fault
from veilstat_app.problems import Conflict, Failed, OverBudget
from veilstat_app.releases import store
from veilstat_app.releases.job import Receipt, Result
from veilstat_app.releases.leases import Stopped, Watch
from veilstat_app.releases.store import Release, Status
from veilstat_app.services import Services
from veilstat_app.tables import releases

Look = Callable[[Receipt, Watch], Result]
Keep = Callable[[sa.Connection, Receipt], None]


class Purchase:
    """A committed charge. It holds its lease from now until `deliver` ends."""

    def __init__(self, services: Services, dataset: Dataset, entry: Entry, look: Look, keep: Keep | None) -> None:
        self._database, self._look, self._keep = services.database, look, keep
        with self._database.writing() as connection:
            self._receipt = charge(connection, dataset, entry, services.leases.expiry())
        self._lease = ExitStack()
        self._progress = self._lease.enter_context(services.leases.held(self._receipt.release_id))
        self.release = release_of(dataset, entry, "running", release_id=self._receipt.release_id)

    def deliver(self) -> Release:
        """Take the look, and return its release once that is stored. A failure keeps the charge and says nothing."""
        receipt = self._receipt
        with self._lease:
            try:
                result = self._look(receipt, self._progress.advance)
                stored = json.dumps(result, allow_nan=False)
                with self._database.writing() as connection:
                    if not store.finish(connection, receipt.release_id, stored):
                        raise Stopped
                    if self._keep:
                        self._keep(connection, receipt)
            except Exception as error:
                if not isinstance(error, Stopped):
                    log_fault("release failed", error, release=receipt.release_id)
                with self._database.writing() as connection:
                    store.abandon(connection, releases.c.id == receipt.release_id, "failed")
                    return store.find_release(connection, receipt.caller, receipt.release_id)
        return self.release.model_copy(update={"status": "done", "progress": 1.0, "result": result})


def buy(services: Services, dataset: Dataset, entry: Entry, look: Look, keep: Keep | None = None) -> Release | Purchase:
    """The stored or running release that the entry repeats, or else a committed charge."""

    def repeated() -> Release | None:
        if entry.claim is None:
            return None
        with services.database.reading() as connection:
            return store.find_repeat(connection, entry.claim, claimed=entry.claim != entry.fingerprint)

    try:
        return repeated() or Purchase(services, dataset, entry, look, keep)
    except (sa.exc.IntegrityError, OverBudget) as refusal:
        # A copy of this request may have paid since the look above.
        if repeat := repeated():
            return repeat
        if isinstance(refusal, OverBudget):
            raise
        raise Conflict("A copy of this request has just failed. Nothing was charged: send it again.") from None


def bought_now(services: Services, dataset: Dataset, entry: Entry, look: Look) -> Release:
    """Buy and deliver on this thread."""
    paid = buy(services, dataset, entry, look)
    return delivered(paid.deliver() if isinstance(paid, Purchase) else paid)


def delivered(release: Release) -> Release:
    """The release, or the error that stands for its end."""
    if release.status == "failed":
        raise Failed(f"Release {release.id} failed after its charge, which stays. The steward's log has the place.")
    if release.status == "cancelled":
        raise Conflict(f"Release {release.id} was cancelled. Its charge stays.")
    return release


def release_of(
    dataset: Dataset, entry: Entry, status: Status, result: Result | None = None, release_id: str | None = None
) -> Release:
    return Release(
        id=release_id,
        status=status,
        dataset=dataset.name,
        caller=entry.caller,
        kind=entry.kind,
        mechanism=entry.mechanism,
        created_at=entry.created_at,
        cost=Spend.of(entry.units, dataset.currency, dataset.budget.cap),
        progress=0 if status == "running" else 1,
        request=entry.request,
        result=result,
    )


def digest(*parts: object) -> str:
    """A fingerprint or a claim for JSON values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]
