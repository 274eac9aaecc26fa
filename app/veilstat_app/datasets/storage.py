"""Coded tables on disk: one Arrow file for each upload, with a record batch for each partition."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from veilstat_app.settings import Settings
from veilstat_core.data.rows import Rows
from veilstat_core.data.table import MemoryTable, Table

PEOPLE = "=person"
"""The stored column of person numbers. No declared name has an equals sign."""


class Storage:
    def __init__(self, settings: Settings) -> None:
        self._folder = settings.data_dir.resolve() / "tables"
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._open: dict[str, Table] = {}

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A path for an upload in progress. Whatever is there goes when the block ends."""
        path = self._folder / f"{secrets.token_hex(16)}.part"
        try:
            yield path
        finally:
            path.unlink(missing_ok=True)

    def write(self, batches: Iterable[Rows]) -> str:
        """Store at least one batch durably, and return the file's name. Nothing is left if `batches` raises."""
        with self.scratch() as path:
            records = map(_record, batches)
            first = next(records)
            with path.open("wb") as sink:
                with pa.ipc.new_file(sink, first.schema) as writer:
                    writer.write(first)
                    for record in records:
                        writer.write(record)
                sink.flush()
                os.fsync(sink.fileno())
            return path.rename(path.with_suffix(".arrow")).name

    def open(self, file: str) -> Table:
        """The table, memory-mapped. Opening it reads no row."""
        if (table := self._open.get(file)) is None:
            reader = pa.ipc.open_file(pa.memory_map(str(self._folder / file)))
            batches = [_rows(reader.get_batch(i)) for i in range(reader.num_record_batches)]
            table = self._open[file] = MemoryTable(*batches)
        return table

    def remove(self, file: str) -> None:
        (self._folder / file).unlink(missing_ok=True)
        self._open.pop(file, None)

    def tidy(self) -> None:
        """Let go of tables that another process has removed."""
        for file in list(self._open):
            if not (self._folder / file).exists():
                self._open.pop(file, None)


def _record(rows: Rows) -> pa.RecordBatch:
    return pa.record_batch({**rows.columns} if rows.people is None else {**rows.columns, PEOPLE: rows.people})


def _rows(record: pa.RecordBatch) -> Rows:
    columns = {name: column.to_numpy() for name, column in zip(record.schema.names, record.columns, strict=True)}
    people = columns.pop(PEOPLE, None)
    return Rows(columns, people)
