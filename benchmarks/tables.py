"""Tables to measure on: Adult, which ships with the service, or one that the reader brings."""

import json
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd

from veilstat_core.data.rows import Rows
from veilstat_core.data.schema import Schema


@dataclass
class Sample:
    name: str
    frame: pd.DataFrame
    columns: dict
    """As a dataset declares them."""

    @property
    def schema(self):
        return Schema(columns=self.columns)

    def rows(self):
        """The frame, clamped and coded, for the library's oracles."""
        coded = {}
        for name, column in self.schema.columns.items():
            values = self.frame[name]
            if column.type == "category":
                values = values.map({label: code for code, label in enumerate(column.values)})
            values = values.to_numpy(float).clip(column.low, column.high)
            coded[name] = np.where(np.isnan(values), column.null, values).astype(column.dtype)
        return Rows(coded)


def sample(path):
    """A Parquet or gzipped CSV file, beside a JSON file of the same name whose "columns" declare it."""
    path = Path(path)
    name = path.name.partition(".")[0]
    frame = pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path)
    return Sample(name, frame, json.loads(path.with_name(f"{name}.json").read_text())["columns"])


def adult():
    return sample(files("veilstat_app.demo") / "adult.csv.gz")
