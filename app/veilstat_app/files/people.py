"""Bringing each person's rows together, in a table that may be larger than memory."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilstat_app.files.cells import mask
from veilstat_core.threads import CORES

SORT_MEMORY = "768MB"
SORT_THREADS = min(CORES, 4)


def by_person(batches: Iterable[pa.RecordBatch], max_rows: int, length: int, folder: Path) -> Iterator[pa.RecordBatch]:
    """Each person's first `max_rows` rows in file order, which no other person's rows can change.

    The last column of `batches` holds the ids. In what comes out, about `length` rows at a time, a number that counts
    people stands in its place. A person may run on from one batch into the next.
    """
    people, last_id, last_rank = 0, None, 0
    for batch in _sorted(batches, length, folder):
        ids, index = batch.column(batch.num_columns - 1), np.arange(len(batch))
        starts = np.concatenate([[ids[0] != last_id], mask(pc.not_equal(ids[1:], ids[:-1]))])
        ranks = index - np.maximum.accumulate(np.where(starts, index, -1 - last_rank))
        numbers = people - 1 + np.cumsum(starts)
        people, last_id, last_rank = numbers[-1] + 1, ids[-1], ranks[-1]
        name = batch.schema.names[-1]
        yield batch.set_column(batch.num_columns - 1, name, pa.array(numbers, pa.int32())).filter(ranks < max_rows)


def _sorted(batches: Iterable[pa.RecordBatch], length: int, folder: Path) -> Iterator[pa.RecordBatch]:
    """By the last column, and then in the order given. There is at least one batch in, and none out is empty."""
    import duckdb

    with tempfile.TemporaryDirectory(dir=folder) as work:
        # DuckDB reads from a file, so that a refusal of the upload does not have to travel through it.
        spool = f"{work}/rows"
        schema = _spool(batches, spool)
        config = {"memory_limit": SORT_MEMORY, "threads": str(SORT_THREADS), "temp_directory": f"{work}/spill"}
        with duckdb.connect(config={**config}) as database, pa.OSFile(spool) as file:
            rows = database.from_arrow(pa.ipc.open_stream(file))
            ordered = rows.order(f"c{len(schema) - 1}, line").select("* EXCLUDE (line)")
            try:
                for batch in ordered.to_arrow_reader(length):
                    yield batch.rename_columns(schema.names).cast(schema)
            except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
                raise OSError("no room to sort the rows") from error


def _spool(batches: Iterable[pa.RecordBatch], path: str) -> pa.Schema:
    """Write the rows with their line numbers, under names that need no quoting."""
    writer, line = None, 0
    with pa.OSFile(path, "wb") as sink:
        for batch in batches:
            columns = {f"c{place}": cells for place, cells in enumerate(batch.columns)}
            record = pa.record_batch(columns | {"line": np.arange(line, line + len(batch), dtype=np.uint32)})
            writer = writer or pa.ipc.new_stream(sink, record.schema)
            writer.write(record)
            line += len(batch)
    return batch.schema
