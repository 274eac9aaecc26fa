"""Results as DataFrames. Each has its release, with the cost, in `attrs["release"]`."""

import math
from collections.abc import Callable, Collection, Sequence
from operator import itemgetter
from typing import Any

import pandas as pd

from veilstat.records import Release
from veilstat.transport import Json

_ENDS = {"value": "", "low": "_low", "high": "_high"}


def with_release(frame: pd.DataFrame, release: Json, *shown: str) -> pd.DataFrame:
    """pandas copies `attrs` at every step, so what the frame already shows is left out of the release."""
    rest = {name: value for name, value in release["result"].items() if name not in shown}
    frame.attrs["release"] = Release.model_validate(release | {"result": rest})
    return frame


def interval_frame(rows: Sequence[Json], columns: Sequence[str], estimates: Collection[str]) -> pd.DataFrame:
    """A column `x` among the estimates becomes `x`, `x_low` and `x_high`."""
    header = [name + suffix for name in columns for suffix in (_ENDS.values() if name in estimates else [""])]

    def cells(row: Json, name: str) -> list[object]:
        return [row[name][end] for end in _ENDS] if name in estimates else [row[name]]

    return pd.DataFrame([[cell for name in columns for cell in cells(row, name)] for row in rows], columns=header)


def answer_frame(result: Json) -> pd.DataFrame:
    return interval_frame(result["rows"], result["columns"], result["estimates"])


def coefficient_frame(result: Json) -> pd.DataFrame:
    """A model's terms, under each class if it has a score for each. A model without terms gives its solution."""
    if "terms" not in result:
        return pd.DataFrame({"value": pd.Series(result.get("point") or result["x"])})
    intervals = result.get("intervals")

    def table(pick: Callable[[Any], Any]) -> pd.DataFrame:
        def listed(part: Json) -> list[Any]:
            return [pick(part["intercept"]), *pick(part["coefficients"]).values()]

        terms = pd.Index(["(intercept)", *pick(result["coefficients"])], name="term")
        frame = pd.DataFrame({"coefficient": listed(result)}, terms)
        if intervals:
            frame[["low", "high"]] = [(e["low"], e["high"]) if e else (math.nan, math.nan) for e in listed(intervals)]
        return frame

    if isinstance(result["intercept"], dict):
        classes: list[str] = list(result["intercept"])
        return pd.concat([table(itemgetter(name)) for name in classes], keys=classes, names=["class"])
    return table(lambda part: part)
