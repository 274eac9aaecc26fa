"""Made-up rows that follow a schema and nothing else."""

import numpy as np

from veilstat_core.arrays import Array
from veilstat_core.data.rows import Rows
from veilstat_core.data.schema import Column, Schema

NULL_SHARE = 0.05


def dummy_rows(schema: Schema, count: int, rng: np.random.Generator) -> Rows:
    """`count` people with a row each, every cell uniform within its declared range."""

    def cells(column: Column) -> Array:
        if column.type == "float":
            values: Array = rng.uniform(column.low, column.high, count)
        else:
            values = rng.integers(int(column.low), int(column.high), count, endpoint=True)
        if column.nullable:
            values[rng.random(count) < NULL_SHARE] = column.null
        return values.astype(column.dtype)

    return Rows({name: cells(column) for name, column in schema.columns.items()})
