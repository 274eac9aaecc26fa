"""Keeps the database's picture of running releases true, even when their process dies.

A running release has a lease, which its process renews along with its progress. Any process marks a release as failed
once its lease has run out.
"""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import sqlalchemy as sa

from veilstat_app.database import Database
from veilstat_app.logs import log_fault
from veilstat_app.releases import store
from veilstat_app.tables import releases

TICK_SECONDS = 0.5

Watch = Callable[[float], None]
"""Told each look's share of the plan, before the look. It raises `Stopped` to end the job."""


class Stopped(Exception):
    """The release was cancelled, or its server is shutting down."""


@dataclass
class Progress:
    done: float = 0.0
    stopped: bool = False
    since: float = field(default_factory=time.monotonic)

    def advance(self, share: float) -> None:
        if self.stopped:
            raise Stopped
        self.done = min(self.done + share, 0.99)


class Leases:
    def __init__(self, database: Database, seconds: float, chores: Sequence[Callable[[], None]]) -> None:
        self._database, self._seconds, self._chores = database, seconds, chores
        self._held: dict[str, Progress] = {}

    def expiry(self) -> float:
        """When a lease that is taken now runs out."""
        return time.time() + self._seconds

    def hold(self, release_id: str) -> Progress:
        progress = self._held[release_id] = Progress()
        return progress

    def drop(self, release_id: str) -> None:
        del self._held[release_id]

    def stop_all(self) -> None:
        for progress in list(self._held.values()):
            progress.stopped = True

    @contextmanager
    def tended(self) -> Iterator[None]:
        """Renew and expire leases in the background for the length of the block."""
        closing = threading.Event()

        def tend() -> None:
            while not closing.wait(TICK_SECONDS):
                for step in (self._renew, self._expire, *self._chores):
                    try:
                        step()
                    except Exception as error:
                        log_fault("upkeep failed", error)

        thread = threading.Thread(target=tend, name="leases", daemon=True)
        thread.start()
        try:
            yield
        finally:
            closing.set()
            thread.join()

    def _renew(self) -> None:
        recent = time.monotonic() - TICK_SECONDS / 2
        if not (held := sorted(item for item in self._held.copy().items() if item[1].since < recent)):
            return
        with self._database.writing() as connection:
            for release_id, progress in held:
                wanted = releases.update().where(releases.c.id == release_id, releases.c.status == "running")
                if not connection.execute(wanted.values(progress=progress.done, lease=self.expiry())).rowcount:
                    progress.stopped = True

    def _expire(self) -> None:
        lapsed = releases.c.lease < time.time()
        with self._database.reading() as connection:
            if not connection.scalar(sa.select(sa.exists().where(lapsed))):
                return
        with self._database.writing() as connection:
            store.abandon(connection, lapsed, "failed")
