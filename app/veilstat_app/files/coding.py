"""From a chunk of a file's cells to the stored codes of its declared columns."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from veilstat_app.datasets.storage import PEOPLE, to_arrow
from veilstat_app.files.cells import Unreadable, refuse_any
from veilstat_app.files.dates import read_dates
from veilstat_app.files.numbers import Numbers
from veilstat_app.files.options import FileOptions
from veilstat_app.files.sources import Chunk
from veilstat_app.files.words import UNDECLARED, Labels, read_bools, read_ids, read_spellings
from veilstat_core.arrays import Array, Floats, Ints
from veilstat_core.data.schema import Column, Schema
from veilstat_core.errors import Invalid, suggestion
from veilstat_core.statistics.labels import MAX_LABEL_BYTES

_NOT_NULLABLE = "Mend the cell, or declare the column nullable"


@dataclass(frozen=True)
class Coded:
    rows: pa.RecordBatch
    """The declared columns, and then the ids if there is a privacy unit."""
    tallies: Ints
    """For each declared column, how many cells were clamped, empty and undeclared."""
    empty_rows: int


class Coder:
    """Codes the chunks of one file, on any number of threads. Each cell is coded by itself."""

    def __init__(self, schema: Schema, options: FileOptions, separator: str, spelt: Collection[str]) -> None:
        self._schema, self._options, self._spelt = schema, options, spelt
        self._labels = {name: Labels(c.values) for name, c in schema.columns.items() if c.type == "category"}
        self.numbers = Numbers(options, separator)

    def code(self, chunk: Chunk) -> Coded:
        """`chunk` has the columns that `column_names` lists."""
        tallies, stored = np.zeros((len(self._schema.columns), 3), np.int64), {}
        for place, (name, cells) in enumerate(zip(column_names(self._schema), chunk.cells, strict=True)):
            try:
                if name not in self._schema.columns:
                    stored[PEOPLE] = read_ids(cells)
                elif name in self._spelt:
                    stored[name] = to_arrow(read_spellings(cells, MAX_LABEL_BYTES))
                else:
                    stored[name] = to_arrow(self._codes(name, cells, tallies[place]))
            except Unreadable as fault:
                cell = cells[fault.index]
                shown = repr(str(cell)[:80]) if cell.is_valid and str(cell) else "the cell"
                raise Invalid(f"Row {chunk.numbers[fault.index]}, column {name!r}: {shown} {fault}.") from None
        return Coded(pa.record_batch(stored), tallies, chunk.empty_rows)

    def _codes(self, name: str, cells: pa.Array, tally: Ints) -> Array:
        column = self._schema.columns[name]
        values = self._values(name, column, cells)
        empty, outside = np.isnan(values), (values < column.low) | (values > column.high)
        if column.type == "category":
            if not column.nullable and outside.any():
                hint = suggestion(str(cells[outside.argmax()]), column.values)
                refuse_any(outside, f"is not a declared category. {hint} {_NOT_NULLABLE}")
            tally[:] = 0, np.count_nonzero(empty), np.count_nonzero(outside)
            values = np.where(values == UNDECLARED, column.null, values) if tally[2] else values
        else:
            tally[:] = np.count_nonzero(outside), np.count_nonzero(empty), 0
            values = values.clip(column.low, column.high) if tally[0] else values
        if not column.nullable:
            refuse_any(empty, f"is empty. {_NOT_NULLABLE}")
        return (np.where(empty, column.null, values) if tally[1] else values).astype(column.dtype, copy=False)

    def _values(self, name: str, column: Column, cells: pa.Array) -> Floats:
        """NaN stands for an empty cell."""
        if pa.types.is_dictionary(cells.type):
            cells = cells.dictionary_decode()
        if column.type == "category":
            return self._labels[name].read(cells)
        if column.type == "bool":
            return read_bools(cells)
        if column.type == "date":
            return read_dates(cells, column, self._options.day_first)
        values = self.numbers.read(name, cells, whole=column.type == "int")
        if column.type == "int":
            advice = (
                "Declare the column as float, or give decimal=point or decimal=comma if the mark sets off thousands"
            )
            refuse_any(np.floor(values) < values, f"is not a whole number. {advice}")
        return values


def column_names(schema: Schema) -> list[str]:
    """What a file must have: the declared columns, and then the id column."""
    return [*schema.columns, *([schema.privacy_unit.column] if schema.privacy_unit else [])]
