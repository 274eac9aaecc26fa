"""Two bytes that answer most comparisons of a float column, so that a filter reads a quarter as much.

A ruler has a mark at each multiple of a power of ten. A value's rank says which mark it is on, or which two it lies
between. Ranks never fall as values rise. So if the rank changes just outside each end of an interval, a value's rank
tells whether it is inside. That depends on the schema and the query alone. Any other interval reads the floats.
"""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from veilstat_core.arrays import Array, Floats
from veilstat_core.compiled import kernel, reads, writes
from veilstat_core.data.rows import Rows
from veilstat_core.data.schema import IntColumn, Schema

Span = tuple[float, float]

_MARKS = 16_000
_TOP = 2 * _MARKS + 8
_FINEST = -15


@kernel(reads("float64"), "float64", "float64", "float64", writes("int16"))
def _rank(values: Floats, up: float, down: float, first: float, out: Array) -> None:
    for i in range(len(values)):
        value = values[i]
        nearest = np.rint(value * up / down)
        mark = nearest * down / up
        rank = 2 * (nearest - first) + (value > mark) - (value < mark)
        out[i] = np.int16(min(max(rank, 0.0), _TOP) if value == value else _TOP + 1.0)


class Ruler:
    """The finest marks that fit between a column's bounds."""

    def __init__(self, name: str, low: float, high: float, nullable: bool) -> None:
        power = math.ceil(math.log10(max((high - low) / _MARKS, 10.0**_FINEST)))
        # 3 / 10 is the float that an analyst means by 0.3, which 3 * 0.1 is not.
        self._up, self._down = float(10 ** max(-power, 0)), float(10 ** max(power, 0))
        self._first = math.floor(low * self._up / self._down) - 1
        self.name = f"{name}=rank 1e{power} {self._first}"
        """Of the column of ranks. It names the marks, so no other ruler's ranks can be taken for these."""
        self.column = IntColumn(min=0, max=_TOP, nullable=nullable)

    def ranks(self, values: Floats) -> Array:
        _rank(values, self._up, self._down, float(self._first), out := np.empty(len(values), np.int16))
        return out

    def translated(self, spans: Sequence[Span], low: float, high: float) -> list[Span] | None:
        """The intervals of ranks that hold just the values in `spans`, among those from `low` to `high`, if any do."""
        ends = [(math.nextafter(a, -math.inf), a, b, math.nextafter(b, math.inf)) for a, b in spans]
        ranks, found = self.ranks(np.array(ends).ravel()).reshape(-1, 4).tolist(), []
        for (start, stop), (before, first, last, after) in zip(spans, ranks, strict=True):
            if (start > low and before == first) or (stop < high and last == after):
                return None
            found.append((first if start > low else 0, last if stop < high else _TOP))
        return found


ruler = lru_cache(maxsize=4096)(Ruler)


def with_ranks(rows: Rows, schema: Schema) -> Rows:
    """The rows, with the ranks of each float column as a further column."""
    columns = dict(rows.columns)
    for name, column in schema.columns.items():
        if column.type == "float":
            marks = ruler(name, column.low, column.high, column.nullable)
            columns[marks.name] = marks.ranks(rows[name])
    return Rows(columns, rows.people)
