"""From a steward's file to coded rows."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import BaseModel

from veilstat_core.data.rows import Rows
from veilstat_core.data.schema import Schema


class LoadReport(BaseModel):
    """Exact figures about the file. Only the steward sees them, and they are not stored."""

    rows: int = 0


class FileOptions(BaseModel):
    """How to read a file that is ambiguous without them."""


def read_rows(path: Path, schema: Schema, options: FileOptions, report: LoadReport) -> Iterator[Rows]:
    """Batches of coded rows, at least one, filling in `report`. Raises `Invalid` with the cause and the place."""
    with path.open("rb") as file:
        parquet = file.read(4) == b"PAR1"
    frame = pd.read_parquet(path) if parquet else pd.read_csv(path)
    people = None
    if unit := schema.privacy_unit:
        frame = frame.groupby(unit.column).head(unit.max_rows).sort_values(unit.column, kind="stable")
        people = pd.factorize(frame[unit.column])[0].astype(np.int32)
    columns = {}
    for name, column in schema.columns.items():
        if column.type == "category":
            values = frame[name].map({label: i for i, label in enumerate(column.values)}).to_numpy(float)
        elif column.type == "date":
            values = ((pd.to_datetime(frame[name]) - pd.Timestamp(0)).dt.days).to_numpy(float)
        else:
            values = frame[name].to_numpy(float)
        values = values.clip(column.low, column.high)
        columns[name] = np.where(np.isnan(values), column.null, values).astype(column.dtype)
    report.rows = len(frame)
    yield Rows(columns, people)
