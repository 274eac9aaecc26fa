"""Rows in partitions, and the scan that visits them."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

import numpy as np

from veilstat_core.data.rows import Rows
from veilstat_core.threads import summed

T = TypeVar("T")

PARTITION_ROWS = 2**18
"""So many floats stay in the processor's cache from one operation to the next."""
STRIDE_ROWS = 2**20
"""On fewer rows a comparison of codes ends before another thread wakes to take the GIL, so two cores gain nothing."""
MAX_ROWS = 2**31
"""No table is longer. With at most 2**30 from each row, a sum stays inside 64 bits."""

# glibc gives freed memory back to the system until it has seen a block this large freed. Without this, each of a scan's
# intermediate arrays is paged in afresh, which takes many times as long as the arithmetic.
np.empty(30 * 2**20, np.uint8)


class Table(Protocol):
    """Partitions of rows, none of which splits a person. Only oracles may hold one."""

    @property
    def headcounts(self) -> Sequence[int]:
        """The exact number of people in each partition. Secret."""

    def total(self, work: Callable[..., T], *arguments: Sequence[Any], striding: bool = False) -> T:
        """The sum of `work(rows, *its arguments)` over the partitions. Each of `arguments` has an item for each.

        With `striding` and no arguments, it may be given several partitions as one batch.
        """


class MemoryTable:
    """Partitions in this process, in memory or memory-mapped, scanned by all cores."""

    def __init__(self, *batches: Rows) -> None:
        self.partitions = [part for batch in batches for part in batch.split(PARTITION_ROWS)]
        self._strides = [part for batch in batches for part in batch.split(STRIDE_ROWS)]
        self.headcounts = [part.headcount for part in self.partitions]
        if not 0 <= sum(map(len, self.partitions)) <= MAX_ROWS or not self.partitions:
            raise ValueError(f"a table is at least one batch, which may be empty, and at most {MAX_ROWS} rows")

    def total(self, work: Callable[..., T], *arguments: Sequence[Any], striding: bool = False) -> T:
        return summed(work, list(zip(self._strides if striding else self.partitions, *arguments, strict=True)))
