"""One request's way through the service: validate and price it, then quote it, rehearse it or buy it."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from veilstat_app.datasets.records import Dataset
from veilstat_app.ledger.charges import Entry
from veilstat_app.problems import NotAllowed
from veilstat_app.releases import pricing
from veilstat_app.releases.job import Receipt, ReleaseRequest, Result
from veilstat_app.releases.leases import Watch
from veilstat_app.releases.purchase import Bid, digest, release_of
from veilstat_app.releases.store import Release
from veilstat_app.services import Services
from veilstat_app.sessions.answering import answer_in_session, usable_session
from veilstat_core.data.dummy import dummy_rows
from veilstat_core.data.table import MemoryTable, Table
from veilstat_core.oracles.protocol import Population
from veilstat_core.oracles.watched import Watched

DUMMY_PEOPLE = 20_000
DUMMY_CELLS = 2_000_000
LIGHT_OPERATIONS = 4_000_000


@dataclass(frozen=True, eq=False)
class Ask:
    """A request as it arrives."""

    caller: str
    dataset: str
    kind: str
    request: ReleaseRequest
    retry_key: str | None
    waits: bool
    """Whether the caller waits for short work, or wants a reply as soon as it is charged."""


class Order:
    """A request that has passed every check that public facts allow, and has its price."""

    def __init__(self, services: Services, dataset: Dataset, ask: Ask) -> None:
        request, caller = ask.request, ask.caller
        self._services, self._dataset, self._request = services, dataset, request
        if request.booked_as not in dataset.declaration.mechanisms:
            raise NotAllowed(f"The steward allows only these mechanisms: {', '.join(dataset.declaration.mechanisms)}.")
        self.job = request.plan(dataset.facts)
        self._session = None
        if request.session is not None:
            with services.database.reading() as connection:
                self._session = usable_session(connection, dataset, caller, request.session, self.job)
        asked = request.model_dump(mode="json", exclude_defaults=True, exclude={"fresh", "quote", "dummy"})
        fingerprint = digest(dataset.name, dataset.version, caller, ask.kind, asked)
        claim = (digest(fingerprint, ask.retry_key) if ask.retry_key else None) if request.fresh else fingerprint
        units = pricing.price(dataset, request, self.job)
        self._entry = Entry(dataset, caller, ask.kind, request.booked_as, units, asked, fingerprint, claim)

    @property
    def light(self) -> bool:
        """Whether public facts say that its look takes a millisecond or two."""
        return self.job.operations(self._dataset.facts.population) <= LIGHT_OPERATIONS

    def quote(self) -> Release:
        units = self._entry.units
        result: Result = {"expected_error": None, "affordable": units <= self._dataset.left}
        if not self._session:
            result |= pricing.outlook(self._dataset, self._request.mechanism, self.job, units)
        return release_of(self._entry, "quote", result)

    def rehearse(self) -> Release:
        """Run on made-up rows. A session's request gets central noise at the session's price."""
        facts = self._dataset.facts
        people = int(min(facts.population.people, DUMMY_PEOPLE, DUMMY_CELLS / len(facts.schema.columns)))
        table = MemoryTable(dummy_rows(facts.schema, people, np.random.default_rng()))
        population = Population(people, 0, facts.population.max_rows)
        units = (self._session or self._entry).units
        oracle = pricing.paid_oracle(self._request.mechanism, table, population, self._dataset.currency, units)
        return release_of(self._entry, "dummy", self.job.run(oracle))

    def bid(self) -> Bid:
        """The table is opened before the charge, so that a missing file or cluster costs nothing."""
        table = self._services.storage.open(str(self._dataset.file))
        return Bid(self._entry, partial(self._look, table), self.job.keep)

    def _look(self, table: Table, _: Receipt, watch: Watch) -> Result:
        if self._session:
            return answer_in_session(self._services, self._session, table, self.job, watch)
        population, currency = self._dataset.facts.population, self._dataset.currency
        oracle = pricing.paid_oracle(self._request.mechanism, table, population, currency, self._entry.units)
        return self.job.run(Watched(oracle, watch))
