"""The quick part of a release: plan it, charge for it and, unless it is long, answer it.

A request that has its process to itself goes through on a thread of its caller's. When several are waiting, the brief
ones go through together, on one thread, with one commit for their charges and one for their results. Each is still
planned, priced and answered on its own, so its answer does not depend on its company.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from veilstat_app.batches import Batches, attempt, unwrapped
from veilstat_app.datasets.records import find_dataset, find_datasets
from veilstat_app.releases.order import Ask, Order
from veilstat_app.releases.purchase import Bid, Purchase, buy, replay, settle
from veilstat_app.releases.store import Release
from veilstat_app.services import Services

SLOW_SECONDS = 0.025
BAR_SECONDS = 10
"""A caller whose request was slow stays out of batches this long. It is fixed, so that it does not magnify a time."""
SHARE_SECONDS = 0.1
"""The most of one batch that a caller's requests take in all. The rest go to that caller's own queue."""


class Left(NamedTuple):
    """What is still to do, in the caller's own queue of short or of long work."""

    work: Callable[[], Release]
    long: bool
    running: Release | None = None
    """The release, if it has been charged."""


Step = Release | Left


class Intake:
    def __init__(self, services: Services) -> None:
        self._services, self._batches = services, Batches(self._together)
        self._local, self._present = not services.settings.dask_scheduler, 0
        self._barred_until: dict[str, float] = defaultdict(float)
        self._taken: dict[str, float] = defaultdict(float)

    async def begin(self, ask: Ask) -> Step:
        self._present += 1
        try:
            if self._present > 1 and self._local and ask.request.brief and (step := await self._batches.outcome(ask)):
                return step
            return await self._services.limits.in_turn(ask.caller, partial(self._alone, ask))
        finally:
            self._present -= 1

    def _alone(self, ask: Ask) -> Step:
        with self._services.database.reading() as connection:
            dataset = find_dataset(connection, ask.caller, ask.dataset)
        order = Order(self._services, dataset, ask)
        if ask.request.quote:
            return order.quote()
        if ask.request.dummy:
            return Left(order.rehearse, long=True) if order.job.long else order.rehearse()
        paid = unwrapped(buy(self._services, [order.bid()])[0])
        if not isinstance(paid, Purchase):
            return paid
        return paid.deliver() if ask.waits and not order.job.long else _left(paid, order)

    def _together(self, asks: Sequence[Ask]) -> list[Step | Exception | None]:
        """None sends a request back untouched, to go through alone."""
        self._taken.clear()
        with self._services.database.reading() as connection:
            datasets = find_datasets(connection, {(ask.caller, ask.dataset) for ask in asks})
        orders: dict[Ask, Order] = {}
        bids: dict[Ask, Bid] = {}

        def plan(ask: Ask) -> None:
            if self._admitted(ask):
                with self._timed(ask):
                    orders[ask] = Order(self._services, unwrapped(datasets[ask.caller, ask.dataset]), ask)
                    bids[ask] = orders[ask].bid()

        steps: dict[Ask, Step | Exception | None] = {ask: attempt(plan, ask) for ask in asks}
        looked: dict[Ask, Purchase] = {}
        for ask, paid in zip(bids, buy(self._services, list(bids.values())), strict=True):
            if isinstance(paid, Release) and paid.status == "done" and paid.result is None:
                steps[ask] = Left(partial(replay, self._services, paid), long=False)
            elif not isinstance(paid, Purchase):
                steps[ask] = paid
            elif ask.waits and orders[ask].light and self._admitted(ask):
                with self._timed(ask):
                    paid.look()
                looked[ask] = paid
            else:
                steps[ask] = _left(paid, orders[ask])
        steps.update(zip(looked, settle(self._services, list(looked.values())), strict=True))
        return list(steps.values())

    def _admitted(self, ask: Ask) -> bool:
        return self._taken[ask.caller] < SHARE_SECONDS and self._barred_until[ask.caller] < time.monotonic()

    @contextmanager
    def _timed(self, ask: Ask) -> Iterator[None]:
        start = time.thread_time()
        try:
            yield
        finally:
            seconds = time.thread_time() - start
            self._taken[ask.caller] += seconds
            if seconds > SLOW_SECONDS:
                self._barred_until[ask.caller] = time.monotonic() + BAR_SECONDS


def _left(purchase: Purchase, order: Order) -> Left:
    return Left(purchase.deliver, order.job.long, purchase.release("running"))
