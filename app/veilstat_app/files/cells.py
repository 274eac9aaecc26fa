"""What the readers of every type of cell share."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilstat_core.arrays import Floats, Mask

MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n", "-", ".", "?"})
"""How files spell an empty cell, in lower case."""


class Unreadable(ValueError):
    """A cell that cannot be read. The text continues a sentence that starts with the cell."""

    def __init__(self, reason: str, index: int = 0) -> None:
        super().__init__(reason)
        self.index = index


def refuse_any(bad: Mask, reason: str) -> None:
    if bad.any():
        raise Unreadable(reason, int(bad.argmax()))


def as_text(cells: pa.Array) -> pa.Array:
    try:
        return cells.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise Unreadable(f"is stored as {cells.type}, which is no number, date, bool or text") from None


def by_distinct(text: pa.Array, read: Callable[[str], float]) -> Floats:
    """`read` of each cell, called once for each distinct one. A null gives NaN."""
    coded = text.dictionary_encode()
    distinct = coded.dictionary.to_pylist()
    codes = coded.indices.fill_null(len(distinct)).to_numpy()
    values = np.full(len(distinct) + 1, np.nan)
    for code, cell in enumerate(distinct):
        try:
            values[code] = read(cell)
        except Unreadable as fault:
            fault.index = int((codes == code).argmax())
            raise
    return np.asarray(values[codes])


def holds(text: pa.Array, character: str) -> bool:
    """Whether an ASCII character may be in some cell. It looks at the bytes, which is far quicker than at each cell."""
    data = text.buffers()[2]
    return data is not None and bool((np.frombuffer(data, np.uint8) == ord(character)).any())


def without_missing(text: pa.Array) -> pa.Array:
    """The cells trimmed, with null for each spelling of an empty one."""
    trimmed = pc.utf8_trim_whitespace(text)
    return pc.if_else(pc.is_in(pc.ascii_lower(trimmed), pa.array(MISSING)), None, trimmed)


def mask(flags: pa.Array) -> Mask:
    """False for null."""
    return np.asarray(flags.fill_null(False))
