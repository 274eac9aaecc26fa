"""A first schema from a file: names and types. No bound, label or count is taken from the rows."""

import datetime
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import TypeAdapter, ValidationError

from veilstat_app.files.cells import Unreadable, as_text, mask, without_missing
from veilstat_app.files.dates import is_date
from veilstat_app.files.numbers import readings
from veilstat_app.files.options import FileOptions
from veilstat_app.files.sources import open_source
from veilstat_app.files.words import is_bool
from veilstat_core.data.schema import BoolColumn, CategoryColumn, Column, ColumnName, DateColumn, FloatColumn, IntColumn
from veilstat_core.errors import Invalid
from veilstat_core.model import Model

Type = Literal["bool", "int", "float", "date", "category"]

PROVISIONAL: dict[Type, Column] = {
    "bool": BoolColumn(nullable=True),
    "int": IntColumn(min=-(10**15), max=10**15, nullable=True),
    "float": FloatColumn(min=-1e30, max=1e30, nullable=True),
    "date": DateColumn(min=datetime.date.min, max=datetime.date.max, nullable=True),
    "category": CategoryColumn(values=("(not found yet)",), nullable=True),
}
"""For each type, the column that assumes nothing about its cells."""

SAMPLE_CELLS = 300
AGREEMENT = 0.9
"""The share of sampled cells that must fit a type. A few bad cells should be named at the upload, not hide the type."""

_NAME: TypeAdapter[str] = TypeAdapter(ColumnName)


class DraftColumn(Model):
    type: Type
    nullable: bool = True
    """Always true, because one person's empty cell would otherwise show in the schema."""


class Draft(Model):
    columns: dict[str, DraftColumn]
    """To be completed with bounds and labels that are public knowledge."""
    provisional: dict[str, Column]
    """The same columns with the widest bounds and no real label, to declare before a discovery."""
    skipped: list[str]
    """The file's columns whose name or stored type no declared column can have."""


def draft_schema(path: Path, options: FileOptions) -> Draft:
    source = open_source(path, options)
    usable: dict[str, int] = {}
    for place, name in enumerate(source.names):
        if _is_name(name):
            usable.setdefault(name.casefold(), place)
    places = list(usable.values())
    guesses = [_Guess() for _ in places]
    for chunk in source.chunks(places):
        for guess, cells in zip(guesses, chunk.cells, strict=True):
            guess.see(cells)
    types = {place: guess.type or "category" for place, guess in zip(places, guesses, strict=True) if guess.readable}
    if not types:
        raise Invalid("No column of this file has a name and a type that can be declared.")
    return Draft(
        columns={source.names[place]: DraftColumn(type=type_) for place, type_ in types.items()},
        provisional={source.names[place]: PROVISIONAL[type_] for place, type_ in types.items()},
        skipped=[name for place, name in enumerate(source.names) if place not in types],
    )


class _Guess:
    """A column's type. Its first cells choose it, and any later one can widen it from 0 and 1 to int, and to float."""

    def __init__(self) -> None:
        self.type: Type | None = None
        self.readable = True
        self._digits = False

    def see(self, cells: pa.Array) -> None:
        if self.type is None and self.readable:
            try:
                self._choose(cells.drop_null())
            except Unreadable:
                self.readable = False
        if self._digits and self.type != "float":
            text = without_missing(as_text(cells.unique())).drop_null()
            if mask(pc.match_substring_regex(text, r"[.,]\d*[1-9]|[eE]-")).any():
                self.type = "float"
            elif not mask(pc.match_substring_regex(text, r"^[01]([.,]0)?$")).all():
                self.type = "int"

    def _choose(self, cells: pa.Array) -> None:
        text = without_missing(as_text(cells)).drop_null()
        sample = text.take(np.arange(0, len(text), max(1, math.ceil(len(text) / SAMPLE_CELLS)))).to_pylist()

        def mostly(fits: Callable[[str], Any]) -> bool:
            return sum(bool(fits(cell)) for cell in sample) >= AGREEMENT * len(sample)

        if not sample:
            return
        # A leading zero marks a code, such as a postcode.
        if mostly(readings) and not any(cell[0] == "0" and cell[1:].isdecimal() for cell in sample):
            self.type, self._digits = "bool", True
        else:
            self.type = "bool" if all(map(is_bool, sample)) else "date" if mostly(is_date) else "category"


def _is_name(name: str) -> bool:
    try:
        return _NAME.validate_python(name) != "__index_level_0__"
    except ValidationError:
        return False
