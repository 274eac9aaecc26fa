"""Dates as people write them. A cell's value follows from the cell, the declared bounds and the steward's options."""

import datetime
import math
import re
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilstat_app.files.cells import MISSING, Unreadable, as_text, by_distinct, holds
from veilstat_core.arrays import Floats
from veilstat_core.data.schema import EPOCH, DateColumn

_MONTHS = (
    "january", "february", "march", "april", "may", "june",
    "july", "august", "september", "october", "november", "december",
)  # fmt: skip
_TIME = r"(?i)(T|,?\s+)\d\d?:\d\d(:\d\d([.,]\d+)?)?\s*([ap]m)?\s*(Z|UTC|GMT)?([+-]\d\d(:?\d\d)?)?\s*$"
_DAY, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<year>\d{4}|\d\d)"
_NAME = "|".join([*_MONTHS, *(month[:3] for month in _MONTHS), "sept"])
_SPELLINGS = [
    re.compile(spelling)
    for spelling in (
        rf"(?P<year>\d{{4}})[-/.](?P<month>\d\d?|{_NAME})[-/.](?P<day>\d\d?)",
        r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)",
        rf"{_DAY}[-/. ]*(?P<month>{_NAME})[-/., ]*{_YEAR}",
        rf"(?P<month>{_NAME})[-/. ]+{_DAY}[-/., ]+{_YEAR}",
        rf"(?P<day>\d\d?)(?P<either>[-/.]) ?(?P<month>\d\d?)(?P=either) ?{_YEAR}",
    )
]


def is_date(cell: str) -> bool:
    """Whether the cell is spelt like a date."""
    return _parts(re.sub(_TIME, "", cell)) is not None


def read_dates(cells: pa.Array, column: DateColumn, day_first: bool | None) -> Floats:
    """Days since 1970. A time of day is dropped, and no time zone is converted."""
    if pa.types.is_temporal(cells.type) and not (pa.types.is_time(cells.type) or pa.types.is_duration(cells.type)):
        return np.asarray(cells.cast(pa.date32(), safe=False).cast(pa.int32()).cast(pa.float64()))
    text = as_text(cells)
    if holds(text, ":"):
        text = pc.replace_substring_regex(text, _TIME, "")
    return by_distinct(text, lambda cell: _days(cell, column.min.year, column.max.year, day_first))


@lru_cache(maxsize=2**16)
def _days(cell: str, first_year: int, last_year: int, day_first: bool | None) -> float:
    if cell.strip().lower() in MISSING:
        return math.nan
    if (parts := _parts(cell)) is None:
        raise Unreadable("is not a date. Write it like 2024-01-31, 31.01.2024 or 31 Jan 2024, and not as a day number")
    day, month = int(parts["day"]), _month(parts["month"])
    if (either := parts.get("either")) and not _is_day_first(day, month, either, parts["year"], day_first):
        day, month = month, day
    year = _year(parts["year"], first_year, last_year)
    try:
        return (datetime.date(year, month, day) - EPOCH).days
    except ValueError:
        raise Unreadable(f"is not a date: the year {year} has no day {day} of month {month}") from None


def _parts(cell: str) -> dict[str, str] | None:
    matches = (spelling.fullmatch(cell.strip().lower()) for spelling in _SPELLINGS)
    return next((found.groupdict() for found in matches if found), None)


def _is_day_first(first: int, second: int, mark: str, year: str, given: bool | None) -> bool:
    if given is not None:
        return given
    if mark == ".":
        return True
    if len(year) == 2 or (first != second and max(first, second) <= 12):
        raise Unreadable("does not show which number is the day. Give day_first=true or day_first=false")
    return first > second


def _month(word: str) -> int:
    return int(word) if word.isdecimal() else next(n for n, name in enumerate(_MONTHS, 1) if name.startswith(word))


def _year(digits: str, first: int, last: int) -> int:
    if len(digits) == 4:
        return int(digits)
    years = range(first + (int(digits) - first) % 100, last + 1, 100)
    if len(years) != 1:
        raise Unreadable("has a two-digit year whose century the column's bounds do not settle. Write all four digits")
    return years[0]
