"""Tables that Dask workers scan from shared storage.

A task carries a path, the numbers of some partitions and the function to sum. Its answer is an exact partial sum. Rows
do not travel, and workers add no central noise and know no ledger: the server adds the partial sums and then the noise,
once. Dask runs a lost worker's tasks again, and each task's answer is counted once.
"""

import io
import pkgutil
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import cloudpickle
import distributed
import numba
import numpy as np

from veilstat_app.datasets.storage import mapped
from veilstat_core.data.table import MemoryTable

T = TypeVar("T")

TASKS_PER_WORKER = 4
CONNECT_SECONDS = 5
NO_WORKER_SECONDS = 60
"""How long a scan that is under way waits for a worker, when the last one has gone."""


class Cluster:
    """One process's connection to the scheduler, made when it is needed and again if it is lost."""

    def __init__(self, address: str) -> None:
        self._address, self._lock = address, threading.Lock()
        self._client: distributed.Client | None = None

    def table(self, path: Path, local: MemoryTable) -> "ClusterTable":
        """Raises `OSError` if no worker could scan it, so that a request is refused before its charge."""
        with self._lock:
            if self._client is None or self._client.status != "running":
                if self._client is not None:
                    self._client.close()
                self._client = distributed.Client(self._address, timeout=CONNECT_SECONDS, set_as_default=False)
            client = self._client
        if not (workers := len(client.nthreads())):
            raise ConnectionError("the Dask cluster has no worker")
        return ClusterTable(client, workers, path, local)


@dataclass(frozen=True)
class _Fault:
    """Stands for an exception on a worker, whose text might quote a cell and would go into Dask's logs."""

    kind: str


class ClusterTable:
    def __init__(self, client: distributed.Client, workers: int, path: Path, local: MemoryTable) -> None:
        self._client, self._path, self._local = client, path, local
        self.headcounts = local.headcounts
        count = len(local.partitions)
        self._shares = [
            run.tolist() for run in np.array_split(np.arange(count), min(count, TASKS_PER_WORKER * workers))
        ]

    def total(self, work: Callable[..., T], *arguments: Sequence[Any], striding: bool = False) -> T:
        # Pickled here, so that the scheduler needs none of our code and no log can show an argument.
        payloads = [_pickled(work, [[items[i] for i in share] for items in arguments]) for share in self._shares]
        futures = self._client.map(_scan, [str(self._path)] * len(payloads), self._shares, payloads, pure=False)
        try:
            for future in futures:
                self._wait(future)
            sums = self._client.gather(futures)
        finally:
            for future in futures:
                future.release()
        if fault := next((part for part in sums if isinstance(part, _Fault)), None):
            if not self._path.exists():
                # A new version took the file's place during a paid job. This process still has the old one mapped.
                return self._local.total(work, *arguments)
            raise RuntimeError(f"a worker's scan failed with {fault.kind}")
        result: T = sum(sums[1:], sums[0])
        return result

    def _wait(self, future: "distributed.Future[Any]") -> None:
        manned = time.monotonic()
        while time.monotonic() - manned < NO_WORKER_SECONDS:
            try:
                future.exception(timeout=1)
                return
            except TimeoutError:
                if self._client.nthreads():
                    manned = time.monotonic()
        raise ConnectionError("the Dask cluster has lost every worker")


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        """Send a kernel by its name. Numba would send its code, and the worker would compile it in mid-scan."""
        if numba.extending.is_jitted(value):
            return pkgutil.resolve_name, (f"{value.__module__}:{value.__qualname__}",)
        return super().reducer_override(value)


def _pickled(*values: Any) -> bytes:
    _Pickler(payload := io.BytesIO()).dump(values)
    return payload.getvalue()


def _scan(path: str, share: Sequence[int], payload: bytes) -> Any:
    """On a worker. It scans as a single machine does, with numpy's warnings off."""
    try:
        work, arguments = cloudpickle.loads(payload)
        partitions = mapped(Path(path)).partitions
        return MemoryTable(*(partitions[i] for i in share)).total(work, *arguments)
    except Exception as error:
        return _Fault(type(error).__name__)
