"""Numbers as people write them.

A cell's value follows from the cell, the header's separator and the steward's options. Only a cell like 1,234 or 1.234
has two readings. It always gets the same one, and the rest of the file can only have the upload refused: when it shows
the other decimal mark, or when the reading is a doubtful one and nothing confirms it.
"""

import math
import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilstat_app.files.cells import MISSING, Unreadable, as_text, by_distinct, holds, mask, without_missing
from veilstat_app.files.options import DECIMAL_MARKS, FileOptions
from veilstat_core.arrays import Floats
from veilstat_core.errors import Invalid

_TYPOGRAPHY = str.maketrans("−–\u00a0\u202f\u2009’．，", "--   '.,", "$€£¥")
_SIGNED = re.compile(r"\((?P<bracketed>.+)\)|(?P<trailing>.+)-|-(?P<leading>.+)|\+?(?P<positive>.+)", re.DOTALL)
_UNSIGNED = {
    mark: re.compile(
        rf"(?=\{mark}?\d)(?P<whole>\d*|[1-9]\d{{0,2}}(?P<gap>[{other} '])(?:\d{{2,3}}(?P=gap))*\d{{3}})"
        rf"(?:\{mark}(?P<part>\d*))?(?P<power>e[+-]?\d+)?"
    )
    for mark, other in (".,", ",.")
}
_TWO_READINGS = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}([eE][+-]?\d+)?$"
_ADVICE = "Give decimal=point or decimal=comma."


def readings(cell: str) -> dict[str, float]:
    """The cell's value under each decimal mark that can make sense of it."""
    signed = _SIGNED.fullmatch(cell.translate(_TYPOGRAPHY).strip().lower())
    if signed is None:
        return {}
    sign, digits = 1 if signed.lastgroup == "positive" else -1, signed[str(signed.lastgroup)].strip()
    if digits in ("inf", "infinity", "∞"):
        return dict.fromkeys(_UNSIGNED, sign * math.inf)
    found = {}
    for mark, pattern in _UNSIGNED.items():
        if number := pattern.fullmatch(digits):
            whole = number["whole"].replace(number["gap"] or " ", "")
            found[mark] = sign * float(f"{whole}.{number['part'] or ''}{number['power'] or ''}")
    return found


class Numbers:
    """Reads the numeric columns of one file, on any number of threads."""

    def __init__(self, options: FileOptions, separator: str) -> None:
        self._given = DECIMAL_MARKS[options.decimal] if options.decimal else None
        self._separator = separator
        self._used: dict[str, str] = {}
        self._doubted: dict[str, str] = {}
        """For each decimal mark, a cell that was read with it, and one that needs it confirmed."""
        self._confirmed: set[str] = set()

    def read(self, name: str, cells: pa.Array, *, whole: bool) -> Floats:
        if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type) or pa.types.is_boolean(cells.type):
            return np.asarray(cells.cast(pa.float64(), safe=False))
        if pa.types.is_decimal(cells.type):
            # By way of text, because the direct cast does not give the nearest float.
            return np.asarray(as_text(cells).cast(pa.float64()))
        text = as_text(cells)
        with suppress(pa.ArrowInvalid):
            return self._plain(name, text, whole)
        with suppress(pa.ArrowInvalid):
            return self._plain(name, without_missing(text), whole)
        return by_distinct(text, lambda cell: self._one(name, cell, whole))

    def refuse_mixed_marks(self) -> None:
        if len(self._used) > 1:
            point, comma = self._used["."], self._used[","]
            raise Invalid(f"The decimal mark seems to be a point in {point}, and a comma in {comma}. {_ADVICE}")

    def refuse_doubts(self) -> None:
        """Call once the whole file is read."""
        for mark, place in self._doubted.items():
            if mark not in self._confirmed:
                raise Invalid(f"In {place}, the mark may be a decimal one or set off the thousands. {_ADVICE}")

    def _plain(self, name: str, text: pa.Array, whole: bool) -> Floats:
        """What `_one` gives for each cell, quickly, if all are bare numbers with the same mark. Else `ArrowInvalid`."""
        mark = self._given or ("," if self._separator != "," and holds(text, ",") else ".")
        if mark == "," and holds(text, "."):
            raise pa.ArrowInvalid
        values = (text if mark == "." else pc.replace_substring(text, ",", ".")).cast(pa.float64())
        if not self._given and mark not in self._confirmed and holds(text, mark):
            # One cell, a clear one if there is any, says all that these cells say about the mark.
            marked = text.filter(pc.match_substring(text, mark))
            if len(marked):
                self._one(name, marked[mask(pc.match_substring_regex(marked, _TWO_READINGS)).argmin()].as_py(), whole)
        return np.asarray(values)

    def _one(self, name: str, cell: str, whole: bool) -> float:
        if cell.strip().lower() in MISSING:
            return math.nan
        found = readings(cell)
        if not found:
            raise Unreadable("is not a number. Leave out units, percent signs and remarks")
        if self._given:
            if self._given not in found:
                raise Unreadable(f"is not a number with the decimal mark {self._given!r}")
            return found[self._given]
        if found.get(".") == found.get(","):
            return found["."]
        place = f"{cell[:80]!r} of column {name!r}"
        if len(found) == 1:
            [mark] = found
            self._confirmed.add(mark)
        else:
            mark = "." if "." in cell or self._separator == "," else ","
            usual = self._separator != ";" if "." in cell else whole and self._separator == ","
            if not usual:
                self._doubted.setdefault(mark, place)
        self._used.setdefault(mark, place)
        return found[mark]
