"""A hypothesis's rows as a file."""

import pyarrow as pa

from veilstat_app.sql.spreadsheet import inert
from veilstat_core.arrays import Array
from veilstat_core.data.rows import Rows
from veilstat_core.data.schema import Column, Schema

MAX_ROWS = 1_000_000
MAX_BYTES = 2**28
_NUMBER_BYTES = 24


def most_rows(schema: Schema) -> int:
    """As many rows as are sure to fit in `MAX_BYTES` of text. A file is made in memory, and costs its asker nothing."""

    def widest(column: Column) -> int:
        if column.type != "category":
            return _NUMBER_BYTES
        return max(len(inert(label).encode()) + label.count('"') for label in column.values) + len('""')

    return min(MAX_ROWS, MAX_BYTES // sum(widest(column) + len(",") for column in schema.columns.values()))


def as_parquet(rows: Rows, schema: Schema) -> bytes:
    from pyarrow import parquet

    table = pa.table({name: _decoded(rows[name], column) for name, column in schema.columns.items()})
    parquet.write_table(table, sink := pa.BufferOutputStream())
    return bytes(sink.getvalue())


def as_csv(rows: Rows, schema: Schema) -> bytes:
    """A name or label that a spreadsheet would take for a formula gets a leading apostrophe."""
    from pyarrow import csv

    def guarded(column: Column) -> Column:
        if column.type != "category":
            return column
        return column.model_copy(update={"values": tuple(map(inert, column.values))})

    arrays = [_decoded(rows[name], guarded(column)) for name, column in schema.columns.items()]
    csv.write_csv(pa.table(arrays, [inert(name) for name in schema.columns]), sink := pa.BufferOutputStream())
    return bytes(sink.getvalue())


def _decoded(stored: Array, column: Column) -> pa.Array:
    if column.type == "float":
        return pa.array(stored, from_pandas=True)
    numbers = pa.array(stored.astype("int64"), mask=stored == column.null)
    if column.type == "category":
        return pa.DictionaryArray.from_arrays(numbers.cast(pa.int32()), pa.array(column.values))
    if column.type == "date":
        return numbers.cast(pa.int32()).cast(pa.date32())
    return numbers.cast(pa.bool_()) if column.type == "bool" else numbers
