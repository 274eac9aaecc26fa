"""Cells that hold a word: bools, labels and ids."""

import math
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilstat_app.files.cells import MISSING, Unreadable, as_text, by_distinct, mask, refuse_any
from veilstat_app.files.header import folded
from veilstat_core.arrays import Array, Floats

UNDECLARED = -1
_BOOLS = dict.fromkeys(("true", "t", "yes", "y", "on", "1"), 1) | dict.fromkeys(
    ("false", "f", "no", "n", "off", "0"), 0
)
_IDLE_ENDING = re.compile(r"(?<=\d)[.,]0$|(?<=\w)\.$")
"""A full stop, or the .0 that whole numbers get in a column with gaps."""


def is_bool(cell: str) -> bool:
    return _loose(cell) in _BOOLS


def read_bools(cells: pa.Array) -> Floats:
    def read(cell: str) -> float:
        word = _loose(cell)
        if word not in _BOOLS and word not in MISSING:
            raise Unreadable("is not true or false, yes or no, 1 or 0")
        return _BOOLS.get(word, math.nan)

    return by_distinct(as_text(cells), read)


class Labels:
    """Reads a category. A cell that is no label exactly may differ from just one of them in case or spacing."""

    def __init__(self, labels: Sequence[str]) -> None:
        self._exact = {label: code for code, label in enumerate(labels)}
        words = list(map(_loose, labels))
        times = Counter(words)
        self._loose = {word: code for code, word in enumerate(words) if times[word] == 1}

    def read(self, cells: pa.Array) -> Floats:
        """Each label's position, NaN for an empty cell, and `UNDECLARED` for any other."""
        return by_distinct(as_text(cells), self._one)

    def _one(self, cell: str) -> float:
        if (code := self._exact.get(cell, self._exact.get(cell.strip()))) is not None:
            return code
        word = _loose(cell)
        return self._loose.get(word, math.nan if word in MISSING else UNDECLARED)


def read_spellings(cells: pa.Array, width: int) -> Array:
    """Each cell trimmed, as `width` bytes of UTF-8. One that is longer, or that no label could be, is left empty."""
    text = pc.utf8_trim(pc.utf8_trim_whitespace(as_text(cells)), "\0").fill_null("").dictionary_encode()
    spelt = [cell.encode() for cell in text.dictionary.to_pylist()]
    fitting = np.array([cell if len(cell) <= width and b"\0" not in cell else b"" for cell in spelt], f"S{width}")
    return np.asarray(fitting[text.indices.to_numpy()])


def read_ids(cells: pa.Array) -> pa.Array:
    """Each id as bytes that are equal for one person only: 007 is not 7, and long numbers keep every digit."""
    if pa.types.is_floating(cells.type):
        cells = pc.if_else(pc.is_nan(cells), None, cells)
    if isinstance(cells, pa.ExtensionArray):
        cells = cells.storage
    if "binary" not in str(cells.type):
        # An accent is the same accent whether or not it is stored as a character of its own.
        cells = pc.utf8_normalize(pc.utf8_trim_whitespace(as_text(cells)), "NFD")
    ids = cells.cast(pa.binary())
    refuse_any(~mask(pc.greater(pc.binary_length(ids), 0)), "is empty, and each row must say whose it is")
    return ids


def _loose(cell: str) -> str:
    return _IDLE_ENDING.sub("", folded(cell))
