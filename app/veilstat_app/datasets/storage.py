"""Coded tables on disk: one Arrow file for each upload, in record batches that split no person."""

import os
import secrets
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pyarrow as pa

from veilstat_app.settings import Settings
from veilstat_core.arrays import Array
from veilstat_core.data.rows import Rows
from veilstat_core.data.table import MemoryTable, Table

PEOPLE = "=person"
"""The stored column of person numbers. No declared name has an equals sign."""
ORPHAN_SECONDS = 300
"""Work in progress that no process has touched for this long was left by one that died."""


class Storage:
    def __init__(self, settings: Settings) -> None:
        self._folder = settings.data_dir.resolve() / "tables"
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._open: dict[str, MemoryTable] = {}
        self._in_progress: set[Path] = set()
        self._cluster = None
        if settings.dask_scheduler:
            from veilstat_app.datasets.cluster import Cluster

            self._cluster = Cluster(settings.dask_scheduler)

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A path for work in progress, in a folder of its own that goes when the block ends."""
        folder = self._folder / f"{secrets.token_hex(16)}.part"
        folder.mkdir(mode=0o700)
        self._in_progress.add(folder)
        try:
            yield folder / "file"
        finally:
            self._in_progress.remove(folder)
            shutil.rmtree(folder, ignore_errors=True)

    def write(self, batches: Iterable[Rows]) -> str:
        """Store at least one batch durably, and return the file's name. Nothing is left if `batches` raises."""
        with self.scratch() as path:
            _write(path, batches)
            _sync(path)
            stored = path.rename(path.parent.with_suffix(".arrow"))
            _sync(self._folder)
            return stored.name

    @contextmanager
    def temporary(self, batches: Iterable[Rows]) -> Iterator[Table]:
        """At least one batch, as a table that lasts for the block."""
        with self.scratch() as path:
            _write(path, batches)
            yield mapped(path)

    def open(self, file: str) -> Table:
        """The table, memory-mapped. Opening it evaluates nothing, and fails if it cannot be scanned now."""
        if (table := self._open.get(file)) is None:
            table = self._open[file] = mapped(self._folder / file)
        return self._cluster.table(self._folder / file, table) if self._cluster else table

    def remove(self, file: str) -> None:
        (self._folder / file).unlink(missing_ok=True)
        self._open.pop(file, None)

    def tidy(self) -> None:
        """Let go of tables that another process has removed, and erase the work of processes that died."""
        for file in list(self._open):
            if not (self._folder / file).exists():
                self._open.pop(file, None)
        for folder in self._folder.glob("*.part"):
            with suppress(FileNotFoundError):
                if folder in self._in_progress:
                    os.utime(folder)
                elif folder.stat().st_mtime < time.time() - ORPHAN_SECONDS:
                    shutil.rmtree(folder, ignore_errors=True)


def mapped(path: Path) -> MemoryTable:
    reader = pa.ipc.open_file(pa.memory_map(str(path)))
    return MemoryTable(*(to_rows(reader.get_batch(i)) for i in range(reader.num_record_batches)))


def to_arrow(values: Array) -> pa.Array:
    """Numbers, or bytes of one width."""
    return pa.array(values, pa.binary(values.itemsize) if values.dtype.kind == "S" else None)


def to_rows(record: pa.RecordBatch) -> Rows:
    """A view of the record, with no copy."""
    columns = {name: _to_numpy(cells) for name, cells in zip(record.schema.names, record.columns, strict=True)}
    people = columns.pop(PEOPLE, None)
    return Rows(columns, people)


def _to_numpy(cells: pa.Array) -> Array:
    if pa.types.is_fixed_size_binary(cells.type):
        width = cells.type.byte_width
        return np.frombuffer(cells.buffers()[1], f"S{width}", len(cells), cells.offset * width)
    return np.asarray(cells)


def _write(path: Path, batches: Iterable[Rows]) -> None:
    def record(rows: Rows) -> pa.RecordBatch:
        columns = rows.columns if rows.people is None else {**rows.columns, PEOPLE: rows.people}
        return pa.record_batch({name: to_arrow(values) for name, values in columns.items()})

    records = map(record, batches)
    first = next(records)
    with pa.OSFile(str(path), "wb") as sink, pa.ipc.new_file(sink, first.schema) as writer:
        writer.write(first)
        for following in records:
            writer.write(following)


def _sync(path: Path) -> None:
    """Wait until a file, or the names in a folder, would survive a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
