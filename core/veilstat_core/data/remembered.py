"""A row function's results, kept for as long as one request keeps asking about the same partitions."""

import threading
from collections.abc import Callable
from typing import Any, Generic, Protocol, TypeVar
from weakref import WeakKeyDictionary

from veilstat_core.data.rows import Rows

MAX_BYTES = 2**28


class _Sized(Protocol):
    @property
    def nbytes(self) -> int: ...


T = TypeVar("T", bound=_Sized)


class Remembered(Generic[T]):
    """One function's result for each batch, until `MAX_BYTES` are held. A pickled copy carries no results with it.

    It does not hold the function, whose owner holds it: that cycle would keep the results until a full collection.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._held: WeakKeyDictionary[Rows, T] = WeakKeyDictionary()

    def result(self, function: Callable[[Rows], T], rows: Rows) -> T:
        """It is shared between callers: never write to it."""
        if (result := self._held.get(rows)) is None:
            result = function(rows)
            with self._lock:
                if result.nbytes + sum(held.nbytes for held in self._held.values()) <= MAX_BYTES:
                    self._held[rows] = result
        return result

    def __reduce__(self) -> tuple[Any, ...]:
        return Remembered, ()
