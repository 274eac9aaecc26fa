"""One request's way through the service: validate, price, charge and commit, run, store."""

import hashlib
import json
from contextlib import ExitStack
from datetime import UTC, datetime

import numpy as np
import sqlalchemy as sa

from veilstat_app.datasets.records import find_dataset
from veilstat_app.ledger.amounts import Spend
from veilstat_app.ledger.charges import Entry, charge
from veilstat_app.logs import log_fault
from veilstat_app.problems import Conflict, NotAllowed, OverBudget
from veilstat_app.releases import pricing, store
from veilstat_app.releases.job import Receipt, ReleaseRequest, Result
from veilstat_app.releases.leases import Progress, Stopped
from veilstat_app.releases.store import Release, Status
from veilstat_app.services import Services
from veilstat_app.sessions.answering import answer_in_session, usable_session
from veilstat_app.tables import releases
from veilstat_core.data.dummy import dummy_rows
from veilstat_core.data.table import MemoryTable, Table
from veilstat_core.oracles.protocol import Population
from veilstat_core.oracles.watched import Watched

DUMMY_PEOPLE = 20_000
DUMMY_CELLS = 2_000_000


class Order:
    """A request that has passed every check that public facts allow, and has its price."""

    def __init__(self, services: Services, caller: str, name: str, kind: str, request: ReleaseRequest) -> None:
        self._services, self._caller, self._kind, self._request = services, caller, kind, request
        with services.database.reading() as connection:
            self._dataset = dataset = find_dataset(connection, caller, name)
        if request.booked_as not in dataset.declaration.mechanisms:
            raise NotAllowed(f"The steward allows only these mechanisms: {', '.join(dataset.declaration.mechanisms)}.")
        self.job = request.plan(dataset.facts)
        self._session = None
        if request.session is not None:
            with services.database.reading() as connection:
                self._session = usable_session(connection, dataset, caller, request.session, self.job)
        self._units = pricing.price(dataset, request, self.job)
        self._asked = request.model_dump(mode="json", exclude_defaults=True, exclude={"fresh", "quote", "dummy"})

    def quote(self) -> Release:
        result: Result = {"expected_error": None, "affordable": self._units <= self._dataset.left}
        if not self._session:
            result |= pricing.outlook(self._dataset, self._request.mechanism, self.job, self._units)
        return self._release(None, "quote", result)

    def rehearse(self) -> Release:
        """Run on made-up rows. A session's request gets central noise at the session's price."""
        facts = self._dataset.facts
        people = int(min(facts.population.people, DUMMY_PEOPLE, DUMMY_CELLS / len(facts.schema.columns)))
        table = MemoryTable(dummy_rows(facts.schema, people, np.random.default_rng()))
        population = Population(people, 0, facts.population.max_rows)
        units = self._session.units if self._session else self._units
        oracle = pricing.paid_oracle(self._request.mechanism, table, population, self._dataset.currency, units)
        return self._release(None, "dummy", self.job.run(oracle))

    def pay(self, idempotency_key: str | None) -> "Release | Purchase":
        """The stored or running release that this request repeats, or else a committed charge."""
        database, dataset, fresh = self._services.database, self._dataset, self._request.fresh
        fingerprint = _digest(dataset.name, dataset.version, self._caller, self._kind, self._asked)
        claim = (idempotency_key and _digest(fingerprint, idempotency_key)) if fresh else fingerprint

        def repeated() -> Release | None:
            if not claim:
                return None
            with database.reading() as connection:
                return store.find_repeat(connection, claim, claimed=fresh)

        if repeat := repeated():
            return repeat
        table = self._services.storage.open(str(dataset.file))
        asked = json.dumps(self._asked)
        entry = Entry(self._caller, self._kind, self._request.booked_as, self._units, asked, fingerprint, claim or None)
        try:
            with database.writing() as connection:
                receipt = charge(connection, dataset, entry, self._services.leases.expiry())
        except (sa.exc.IntegrityError, OverBudget) as refusal:
            # A copy of this request may have paid since the look above.
            if repeat := repeated():
                return repeat
            if isinstance(refusal, OverBudget):
                raise
            raise Conflict("A copy of this request has just failed. Nothing was charged: send it again.") from None
        return Purchase(self._services, self, receipt, table)

    def answer(self, table: Table, progress: Progress) -> Result:
        """Read the rows. Only a `Purchase` calls this."""
        if self._session:
            return answer_in_session(self._services, self._session, table, self.job, progress.advance)
        population, currency = self._dataset.facts.population, self._dataset.currency
        oracle = pricing.paid_oracle(self._request.mechanism, table, population, currency, self._units)
        return self.job.run(Watched(oracle, progress.advance))

    def running(self, receipt: Receipt) -> Release:
        return self._release(receipt.release_id, "running", None)

    def _release(self, release_id: str | None, status: Status, result: Result | None) -> Release:
        return Release(
            id=release_id,
            status=status,
            dataset=self._dataset.name,
            caller=self._caller,
            kind=self._kind,
            mechanism=self._request.booked_as,
            created_at=datetime.now(UTC),
            cost=Spend.of(self._units, self._dataset.currency, self._dataset.budget.cap),
            progress=0 if status == "running" else 1,
            request=self._asked,
            result=result,
        )


class Purchase:
    """An order whose charge is committed. It holds its lease from now until `deliver` ends."""

    def __init__(self, services: Services, order: Order, receipt: Receipt, table: Table) -> None:
        self._database, self._order, self._receipt, self._table = services.database, order, receipt, table
        self._lease = ExitStack()
        self._progress = self._lease.enter_context(services.leases.held(receipt.release_id))
        self.release = order.running(receipt)

    def deliver(self) -> Release:
        """Run the job, and return its release once that is stored. A failure keeps the charge and says nothing."""
        release_id = self._receipt.release_id
        with self._lease:
            try:
                result = self._order.answer(self._table, self._progress)
                stored = json.dumps(result, allow_nan=False)
                with self._database.writing() as connection:
                    if not store.finish(connection, release_id, stored):
                        raise Stopped
                    self._order.job.keep(connection, self._receipt)
            except Exception as error:
                if not isinstance(error, Stopped):
                    log_fault("release failed", error, release=release_id)
                with self._database.writing() as connection:
                    store.abandon(connection, releases.c.id == release_id, "failed")
                    return store.find_release(connection, self._receipt.caller, release_id)
        return self.release.model_copy(update={"status": "done", "progress": 1.0, "result": result})


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]
