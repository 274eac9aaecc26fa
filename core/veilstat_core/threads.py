"""Work on every core, for functions that spend their time outside the GIL."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")

CORES = os.cpu_count() or 1
_threads = ThreadPoolExecutor(CORES, thread_name_prefix="scan")


def summed(work: Callable[..., T], calls: Sequence[Sequence[Any]]) -> T:
    """The sum of `work(*call)`, in any order. This thread takes part, so busy helpers delay nobody."""
    pending = iter(calls)

    def drain() -> Any:
        # A warning about 0/0 or overflow would tell a log what some cell holds.
        with np.errstate(all="ignore"):
            return sum(work(*call) for call in pending)

    helpers = [_threads.submit(drain) for _ in range(min(CORES, len(calls)) - 1)]
    result: T = drain() + sum(helper.result() for helper in helpers if not helper.cancel())
    return result


def in_runs(work: Callable[[slice], None], length: int, run: int) -> None:
    """Call `work` for each run of that many positions."""

    def once(start: int) -> int:
        work(slice(start, min(start + run, length)))
        return 0

    summed(once, [(start,) for start in range(0, length, run)])
