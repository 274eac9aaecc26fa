"""Results as DataFrames. Each has its release, with the cost, in `attrs["release"]`."""

from typing import Any

import pandas as pd

from veilstat.records import Release
from veilstat.transport import Json


def with_release(frame: pd.DataFrame, release: Json, *shown: str) -> pd.DataFrame:
    """pandas copies `attrs` at every step, so what the frame already shows is left out of the release."""
    rest = {name: value for name, value in release["result"].items() if name not in shown}
    frame.attrs["release"] = Release.model_validate(release | {"result": rest})
    return frame


def answer_frame(result: Json) -> pd.DataFrame:
    """A noisy column `x` becomes `x`, `x_low` and `x_high`."""
    rows = result["rows"]
    series: list[pd.Series[Any]] = []
    for name in rows[0] if rows else result["columns"]:
        cells = [row[name] for row in rows]
        if any(isinstance(cell, dict) for cell in cells):
            ends = {"value": name, "low": f"{name}_low", "high": f"{name}_high"}
            series += [pd.Series([cell[end] for cell in cells], name=label) for end, label in ends.items()]
        else:
            series.append(pd.Series(cells, name=name))
    return pd.concat(series, axis=1)
