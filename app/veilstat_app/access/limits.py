"""Limits for each caller in each process, so that nobody's requests, paid or free, starve another's."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import anyio

from veilstat_app.problems import TooMany
from veilstat_app.settings import Settings

T = TypeVar("T")

SHORT_AT_ONCE = 4
LONG_AT_ONCE = 2
BURST_SECONDS = 5


class Limits:
    """For use from the event loop alone."""

    def __init__(self, settings: Settings) -> None:
        self._rate, self._max_queued = settings.max_requests_per_second, settings.max_queued
        self._paid_until: dict[str, float] = {}
        self._queued: Counter[str] = Counter()
        self._short: dict[str, anyio.CapacityLimiter] = defaultdict(lambda: anyio.CapacityLimiter(SHORT_AT_ONCE))
        self._long: dict[str, anyio.CapacityLimiter] = defaultdict(lambda: anyio.CapacityLimiter(LONG_AT_ONCE))

    def count_request(self, caller: str) -> None:
        """Each request books 1 / rate seconds. A caller may be booked a few seconds ahead, and no further."""
        now = time.monotonic()
        booked = max(self._paid_until.get(caller, now), now)
        if booked - now >= BURST_SECONDS:
            raise TooMany(f"You may send {self._rate:g} requests a second. Wait a moment, or send a batch.")
        self._paid_until[caller] = booked + 1 / self._rate

    @contextmanager
    def place_in_queue(self, caller: str) -> Iterator[None]:
        if self._queued[caller] >= self._max_queued:
            raise TooMany(f"You have {self._max_queued} requests waiting or running. Let some finish, or cancel them.")
        self._queued[caller] += 1
        try:
            yield
        finally:
            self._queued[caller] -= 1

    async def in_turn(self, caller: str, work: Callable[[], T], *, long: bool = False) -> T:
        """Run `work` on a thread, once fewer than a few of this caller's short, or long, pieces are running."""
        return await anyio.to_thread.run_sync(work, limiter=(self._long if long else self._short)[caller])
