"""The design matrix of local rows, from the terms that a model's result lists."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from veilstat.transport import Json

Floats = NDArray[np.float64]


def source(factor: Json) -> str:
    """The column or the expression that a factor reads."""
    return str(factor.get("column") or factor["expression"])


def design(frame: pd.DataFrame, terms: Sequence[Json]) -> Floats:
    """One column for each term. As in the service, numbers are clamped, and a missing one counts as 0."""
    factors = [factor for term in terms for factor in term["factors"]]
    nullable = {source(factor) for factor in factors if factor.get("null")}
    alone = {source(term["factors"][0]) for term in terms if len(term["factors"]) == 1}
    levels: dict[str, dict[str, None]] = {}
    for factor in factors:
        if "level" in factor:
            levels.setdefault(source(factor), {})[factor["level"]] = None

    @cache
    def values(name: str) -> Floats:
        """Numbers, or the positions of levels, with NaN for NULL."""
        if name in frame:
            cells = frame[name]
        else:
            from veilstat.expressions import evaluated

            cells = evaluated(frame, name, list(levels.get(name, ())))
        found = _positions(cells, list(levels[name])) if name in levels else _numbers(cells)
        unknown = np.isnan(found)
        if unknown.any() and name not in nullable and (name in levels or name in alone):
            raise ValueError(f"The model has no coefficient for {cells[unknown].iloc[0]!r} in {name!r}.")
        return found

    def column(factor: Json) -> NDArray[np.float64 | np.bool_]:
        found = values(name := source(factor))
        if factor.get("null"):
            return np.isnan(found)
        if "level" in factor:
            return np.equal(found, list(levels[name]).index(factor["level"]))
        return np.nan_to_num(np.clip(found, factor["min"], factor["max"]))

    if absent := [factor["column"] for factor in factors if "column" in factor and factor["column"] not in frame]:
        raise ValueError(f"The rows have no column {absent[0]!r}.")
    matrix = np.ones((len(frame), len(terms)), order="F")
    for place, term in enumerate(terms):
        for factor in term["factors"]:
            matrix[:, place] *= column(factor)
    return matrix


def _positions(cells: pd.Series, levels: list[str]) -> Floats:
    """A column of whole numbers with gaps is read as floats, so 1.0 must match the level "1"."""
    found = pd.Index(levels).get_indexer(pd.Index(cells.convert_dtypes().astype("string")))
    return np.where(found < 0, np.nan, found)


def _numbers(cells: pd.Series) -> Floats:
    if pd.api.types.infer_dtype(cells) in ("date", "datetime", "datetime64"):
        cells = (pd.to_datetime(cells).dt.tz_localize(None) - pd.Timestamp(0)).dt.days
    return cells.to_numpy(np.float64, na_value=np.nan)
