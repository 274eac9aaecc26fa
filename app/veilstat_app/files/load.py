"""From a steward's file to coded rows, in bounded memory.

What is stored for a person follows from that person's own rows, the header, the schema and the steward's options.
Other rows can have the whole upload refused, and can do nothing else. So two files that differ by one person, if both
load, give tables that differ by that person alone.
"""

from collections import deque
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
from pydantic import BaseModel, ConfigDict

from veilstat_app.datasets.storage import PEOPLE, to_rows
from veilstat_app.files.coding import Coded, Coder, column_names
from veilstat_app.files.header import positions
from veilstat_app.files.options import FileOptions
from veilstat_app.files.people import by_person
from veilstat_app.files.sources import Chunk, open_source
from veilstat_core.data.rows import Rows
from veilstat_core.data.schema import Schema
from veilstat_core.data.table import STRIDE_ROWS
from veilstat_core.threads import CORES

CODING_THREADS = min(CORES, 4)
BATCH_BYTES = 2**25


class ColumnReport(BaseModel):
    clamped: int
    empty: int
    undeclared: int


class LoadReport(BaseModel):
    """Exact figures about the file. Only the steward sees them, and they are not stored."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    rows: int = 0
    """How many were stored."""
    people: int = 0
    rows_over_max_rows: int = 0
    """Left out, because their person already had `max_rows`."""
    empty_rows: int = 0
    """Left out, because they have no cell at all."""
    cells_clamped: int = 0
    cells_empty: int = 0
    cells_undeclared: int = 0
    """Labels that the schema does not list, which were stored as NULL."""
    columns: dict[str, ColumnReport] = {}
    """The same three counts, for each column that has any."""
    dropped_columns: list[str] = []
    """In the file, and not declared."""


def read_rows(
    path: Path, schema: Schema, options: FileOptions, report: LoadReport, spelt: Collection[str] = ()
) -> Iterator[Rows]:
    """Batches of coded rows, at least one, filling in `report`. Raises `Invalid` with the cause and the place.

    The categories named in `spelt` come as bytes in place of codes. Rows are sorted by person in the folder of `path`.
    """
    batches = _coded(path, schema, options, report, spelt)
    empty = next(batches)
    row_bytes = sum(kind.byte_width for kind in empty.schema.types[: len(schema.columns)])
    length = min(STRIDE_ROWS, BATCH_BYTES // row_bytes)
    if schema.privacy_unit:
        batches = by_person(chain([empty], batches), schema.max_rows, length, path.parent)
        empty = empty.set_column(len(schema.columns), PEOPLE, pa.array([], pa.int32()))
    for batch in _regrouped(empty, batches, length):
        rows = to_rows(batch)
        report.rows += len(rows)
        report.people += rows.headcount
        report.rows_over_max_rows -= len(rows)
        yield rows


def _coded(
    path: Path, schema: Schema, options: FileOptions, report: LoadReport, spelt: Collection[str]
) -> Iterator[pa.RecordBatch]:
    """An empty batch, which shows the stored types, and then the file's rows in order."""
    names = column_names(schema)
    source = open_source(path, options, names)
    places = list(positions(source.names, dict.fromkeys(names)).values())
    report.dropped_columns = [source.names[place] for place in sorted(set(range(len(source.names))) - set(places))]
    coder = Coder(schema, options, source.separator, spelt)
    tallies = np.zeros((len(schema.columns), 3), np.int64)
    for coded in _in_order(coder, chain([Chunk.of_nothing(len(names))], source.chunks(places))):
        coder.numbers.refuse_mixed_marks()
        tallies += coded.tallies
        report.empty_rows += coded.empty_rows
        report.rows_over_max_rows += len(coded.rows)  # Until `read_rows` takes off those that are kept.
        yield coded.rows
    coder.numbers.refuse_doubts()
    report.cells_clamped, report.cells_empty, report.cells_undeclared = tallies.sum(axis=0).tolist()
    for name, (clamped, empty, undeclared) in zip(schema.columns, tallies.tolist(), strict=True):
        if clamped or empty or undeclared:
            report.columns[name] = ColumnReport(clamped=clamped, empty=empty, undeclared=undeclared)


def _in_order(coder: Coder, chunks: Iterable[Chunk]) -> Iterator[Coded]:
    """Code a few chunks on other threads, while this one parses the next."""
    with ThreadPoolExecutor(CODING_THREADS, thread_name_prefix="load") as threads:
        pending: deque[Future[Coded]] = deque()
        for chunk in chunks:
            pending.append(threads.submit(coder.code, chunk))
            if len(pending) > CODING_THREADS:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _regrouped(empty: pa.RecordBatch, batches: Iterable[pa.RecordBatch], length: int) -> Iterator[pa.RecordBatch]:
    """The same rows, `length` at a time, or as many more as keep a person whole. With no rows, `empty`."""
    waiting, count = [empty], 0
    for batch in batches:
        waiting.append(batch)
        count += len(batch)
        while count > length:
            rows, stop = pa.concat_batches(waiting), length
            if PEOPLE in rows.schema.names:
                people = rows[PEOPLE].to_numpy()
                stop = int(np.searchsorted(people, people[length - 1], side="right"))
            if stop == count:
                break
            yield rows[:stop]
            waiting, count = [rows[stop:]], count - stop
    yield pa.concat_batches(waiting)
