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
    """Calls `function` once for each batch, until `MAX_BYTES` are held. A pickled copy carries no results with it.

    The results are shared between callers: never write to one.
    """

    def __init__(self, function: Callable[[Rows], T]) -> None:
        self._function, self._lock = function, threading.Lock()
        self._held: WeakKeyDictionary[Rows, T] = WeakKeyDictionary()

    def __call__(self, rows: Rows) -> T:
        if (result := self._held.get(rows)) is None:
            result = self._function(rows)
            with self._lock:
                if result.nbytes + sum(held.nbytes for held in self._held.values()) <= MAX_BYTES:
                    self._held[rows] = result
        return result

    def __reduce__(self) -> tuple[Any, ...]:
        return Remembered, (self._function,)
