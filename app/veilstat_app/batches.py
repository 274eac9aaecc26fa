"""Work that costs less in bulk. What arrives while one batch is under way makes up the next, so nothing waits idly."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

import anyio

A = TypeVar("A")
B = TypeVar("B")

MAX_BATCH = 64
QUIET_TURNS = 3

_running: set[asyncio.Task[None]] = set()


def attempt(work: Callable[[A], B], item: A) -> B | Exception:
    """An item's error belongs to that item, and not to its batch."""
    try:
        return work(item)
    except Exception as error:
        return error


def unwrapped(outcome: B | Exception) -> B:
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


class Batches(Generic[A, B]):
    """Runs `work` on a thread, for one batch at a time. For use from the event loop alone."""

    def __init__(self, work: Callable[[list[A]], Sequence[B | Exception]]) -> None:
        self._work, self._thread = work, anyio.CapacityLimiter(1)
        self._waiting: list[tuple[A, asyncio.Future[B | Exception]]] = []
        self._busy = False

    async def outcome(self, item: A) -> B:
        future: asyncio.Future[B | Exception] = asyncio.get_running_loop().create_future()
        self._waiting.append((item, future))
        if not self._busy:
            self._busy = True
            _running.add(task := asyncio.create_task(self._drain()))
            task.add_done_callback(_running.discard)
        outcome = await future
        return unwrapped(outcome)

    async def _gathered(self) -> None:
        """Let the event loop bring in what has already arrived. It and the thread slow each other down."""
        quiet = 0
        while quiet < QUIET_TURNS and (count := len(self._waiting)) < MAX_BATCH:
            await asyncio.sleep(0)
            quiet = 0 if len(self._waiting) > count else quiet + 1

    async def _drain(self) -> None:
        try:
            while self._waiting:
                await self._gathered()
                batch, self._waiting = self._waiting[:MAX_BATCH], self._waiting[MAX_BATCH:]
                items = [item for item, _ in batch]
                done = await anyio.to_thread.run_sync(attempt, self._work, items, limiter=self._thread)
                for place, (_, future) in enumerate(batch):
                    if not future.cancelled():
                        future.set_result(done if isinstance(done, Exception) else done[place])
        finally:
            self._busy = False
