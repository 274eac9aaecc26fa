"""Paying for a look at the rows, and then taking it. Every look in the service goes this way.

Several purchases may share the commit of their charges, and that of their results. A shared transaction is all or
nothing. A charge is tried again on its own only after a refusal, which is certain to have rolled everything back.
"""

import hashlib
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import sqlalchemy as sa

from veilstat_app.batches import attempt, unwrapped
from veilstat_app.ledger.amounts import Spend
from veilstat_app.ledger.charges import Entry, charge
from veilstat_app.logs import log_fault
from veilstat_app.problems import Cancelled, Conflict, Failed, OverBudget, Refusal
from veilstat_app.releases import store
from veilstat_app.releases.job import Receipt, Result
from veilstat_app.releases.leases import Stopped, Watch
from veilstat_app.releases.store import Release, Status
from veilstat_app.services import Services
from veilstat_app.tables import releases


@dataclass(frozen=True, eq=False)
class Bid:
    """What is to be charged, and the look that the charge allows."""

    entry: Entry
    look: Callable[[Receipt, Watch], Result]
    keep: Callable[[sa.Connection, Receipt], None] | None = None
    """Stores more, in the transaction that stores the result."""


class Purchase:
    """A committed charge. It holds its lease from now until it is settled."""

    def __init__(self, services: Services, bid: Bid, receipt: Receipt) -> None:
        self._services, self.bid, self.receipt = services, bid, receipt
        self._progress = services.leases.hold(receipt.release_id)
        self.result: Result | None = None
        self.text: str | None = None
        """The result as JSON, once a look has succeeded."""

    def release(self, status: Status, result: Result | None = None) -> Release:
        return release_of(self.bid.entry, status, result, self.receipt.release_id)

    def look(self) -> None:
        """A failure keeps the charge and says nothing."""
        try:
            self.result = self.bid.look(self.receipt, self._progress.advance)
            self.text = json.dumps(self.result, allow_nan=False)
        except Exception as error:
            _note_failure(self, error)

    def deliver(self) -> Release:
        """Take the look, and return its release once that is stored."""
        self.look()
        return unwrapped(settle(self._services, [self])[0])


def buy(services: Services, bids: Sequence[Bid]) -> list[Release | Purchase | Exception]:
    """For each bid, the stored or running release that it repeats, or else a committed charge, or why there is none.

    Among several bids a repeat may lack its result, which can be megabytes long. `replay` reads it.
    """
    found: dict[Bid, Release | Purchase | None] = dict(zip(bids, _repeats(services, bids), strict=True))
    payable = [bid for bid in bids if found[bid] is None and bid.entry.units <= bid.entry.dataset.left]
    if len(payable) > 1:
        with suppress(sa.exc.IntegrityError, Refusal):
            found.update(zip(payable, _pay(services, payable), strict=True))
    return [found[bid] or attempt(partial(_buy_alone, services), bid) for bid in bids]


def settle(services: Services, purchases: Sequence[Purchase]) -> list[Release | Exception]:
    """Store the outcomes of looks that were taken, and give up their leases."""
    try:
        if len(purchases) > 1:
            with suppress(Exception):
                return [*_store(services, purchases)]
        return [attempt(partial(_settle_alone, services), purchase) for purchase in purchases]
    finally:
        for purchase in purchases:
            services.leases.drop(purchase.receipt.release_id)


def bought_now(services: Services, bid: Bid) -> Release:
    """Buy and deliver on this thread."""
    paid = unwrapped(buy(services, [bid])[0])
    return delivered(paid.deliver() if isinstance(paid, Purchase) else paid)


def replay(services: Services, repeated: Release) -> Release:
    """The release as it is stored now, with its result."""
    with services.database.reading() as connection:
        stored = store.find_release(connection, repeated.caller, str(repeated.id))
    return stored.model_copy(update={"replayed": True})


def delivered(release: Release) -> Release:
    """The release, or the error that stands for its end."""
    if release.status == "failed":
        raise Failed(f"Release {release.id} failed after its charge, which stays. The steward's log has the place.")
    if release.status == "cancelled":
        raise Cancelled(f"Release {release.id} was cancelled. Its charge stays.")
    return release


def release_of(entry: Entry, status: Status, result: Result | None = None, release_id: str | None = None) -> Release:
    return Release(
        id=release_id,
        status=status,
        dataset=entry.dataset.name,
        caller=entry.caller,
        kind=entry.kind,
        mechanism=entry.mechanism,
        created_at=entry.created_at,
        cost=Spend.of(entry.units, entry.dataset.currency, entry.dataset.budget.cap),
        progress=0 if status == "running" else 1,
        request=entry.request,
        result=result,
    )


def digest(*parts: object) -> str:
    """A fingerprint or a claim for JSON values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def _repeats(services: Services, bids: Sequence[Bid]) -> list[Release | None]:
    entries, found = [bid.entry for bid in bids], {}
    claims = [entry.claim for entry in entries if entry.claim and entry.claim != entry.fingerprint]
    fingerprints = [entry.claim for entry in entries if entry.claim and entry.claim == entry.fingerprint]
    if claims or fingerprints:
        with services.database.reading() as connection:
            found = store.find_repeats(connection, claims, fingerprints, results=len(bids) == 1)
    return [found.get(entry.claim) if entry.claim else None for entry in entries]


def _pay(services: Services, bids: Sequence[Bid]) -> list[Purchase]:
    with services.database.writing() as connection:
        receipts = charge(connection, [bid.entry for bid in bids], services.leases.expiry())
    return [Purchase(services, bid, receipt) for bid, receipt in zip(bids, receipts, strict=True)]


def _buy_alone(services: Services, bid: Bid) -> Release | Purchase:
    try:
        return _pay(services, [bid])[0]
    except (sa.exc.IntegrityError, OverBudget) as refusal:
        # A copy of this request may have paid since `buy` looked.
        if repeat := _repeats(services, [bid])[0]:
            return repeat
        if isinstance(refusal, OverBudget):
            raise
        raise Conflict("A copy of this request has just failed. Nothing was charged: send it again.") from None


def _store(services: Services, purchases: Sequence[Purchase]) -> list[Release]:
    """Raises `Stopped`, and stores nothing, if any has no result or was cancelled."""
    texts = {purchase.receipt.release_id: purchase.text for purchase in purchases if purchase.text is not None}
    if len(texts) < len(purchases):
        raise Stopped
    with services.database.writing() as connection:
        if not store.finish(connection, texts):
            raise Stopped
        for purchase in purchases:
            if purchase.bid.keep:
                purchase.bid.keep(connection, purchase.receipt)
    return [purchase.release("done", purchase.result) for purchase in purchases]


def _settle_alone(services: Services, purchase: Purchase) -> Release:
    try:
        return _store(services, [purchase])[0]
    except Exception as error:
        _note_failure(purchase, error)
        receipt = purchase.receipt
        with services.database.writing() as connection:
            store.abandon(connection, releases.c.id == receipt.release_id, "failed")
            return store.find_release(connection, receipt.caller, receipt.release_id)


def _note_failure(purchase: Purchase, error: Exception) -> None:
    if not isinstance(error, Stopped):
        log_fault("release failed", error, release=purchase.receipt.release_id)
