"""The groups of a GROUP BY: every combination of values that the schema allows, whether or not a row has it."""

import math
from collections.abc import Sequence

import numpy as np

from veilstat_core.arrays import Array, Floats
from veilstat_core.data.expressions.nodes import MAX_LEVELS, Expression, Field, Known
from veilstat_core.data.expressions.positions import positions
from veilstat_core.data.rows import Rows
from veilstat_core.errors import Invalid

MAX_GROUPS = 50_000


class Key:
    """An expression to group by, and its values in order, NULL last."""

    def __init__(self, expression: Expression, known: Known) -> None:
        """What is `known` of the rows narrows the values only if they would otherwise be too many."""
        levels = expression.levels({})
        narrowed = levels is None or len(levels) > MAX_GROUPS
        levels = expression.levels(known) if narrowed else levels
        if levels is None:
            raise Invalid(
                "This has too many possible values to group by. Group by BIN(x, width) or BINS(x, edge, ...), "
                "or limit a whole number or a date in WHERE."
            )
        self.expression = expression
        self.levels = np.append(levels, np.nan) if expression.range.nullable or not len(levels) else levels
        self._step = _even_step(levels)
        self._coded, self._table = _only_coded_field(expression), None
        if self._coded and (narrowed or expression != self._coded):
            column = self._coded.column
            every = np.arange(int(column.low), int(column.null) + 1).astype(column.dtype)
            with np.errstate(all="ignore"):
                places = self._search(expression.numbers(Rows({self._coded.name: every})))
            self._table = places.astype(np.min_scalar_type(len(self.levels)))

    def places(self, rows: Rows, dtype: np.dtype[np.unsignedinteger]) -> Array:
        """Each row's position among the levels. The array may be shared: never write to it."""
        if self._coded is None:
            return self._search(self.expression.numbers(rows)).astype(dtype)
        codes, first = rows[self._coded.name], int(self._coded.column.low)
        if self._table is not None:
            return self._table.take(np.subtract(codes, first, dtype=np.intp), mode="clip").astype(dtype, copy=False)
        places = (
            codes.view(dtype) if codes.dtype.kind == "i" and codes.itemsize == dtype.itemsize else codes.astype(dtype)
        )
        # Unsigned numbers wrap, so the difference is right.
        return places - first % 256**dtype.itemsize if first else places

    def _search(self, values: Floats) -> Array:
        last = len(self.levels) - 1
        found: Array
        if self._step:
            found = np.fmin(abs(values - (self.levels[0] - self._step / 2)) * (1 / self._step), last)
        else:
            found = np.maximum(positions(self.levels[:last], values), np.isnan(values) * np.uint32(last))
        return found


class Grouping:
    """Numbers the combinations of some keys' values, with the last key changing fastest."""

    def __init__(self, keys: Sequence[Key] = ()) -> None:
        self.keys = keys
        self.count = math.prod(len(key.levels) for key in keys)
        if self.count > MAX_GROUPS:
            raise Invalid(
                f"This makes {self.count:,} groups, and the limit is {MAX_GROUPS:,}. Use fewer or wider keys."
            )
        self._dtype = np.min_scalar_type(self.count)

    def places(self, rows: Rows) -> Array:
        """Each row's group, in the narrowest type that holds it."""
        if not self.keys:
            return np.zeros(len(rows), self._dtype)
        places = self.keys[0].places(rows, self._dtype)
        for key in self.keys[1:]:
            places = places * len(key.levels)
            places += key.places(rows, self._dtype)
        return places

    def values(self) -> list[Floats]:
        """For each key, its value in every group."""
        return [axis.ravel() for axis in np.meshgrid(*(key.levels for key in self.keys), indexing="ij")]


def _even_step(levels: Floats) -> float:
    """The distance between levels, or 0 if it is not near enough the same to find a level by dividing."""
    if len(levels) < 2 or not 1e-100 < (step := (levels[-1] - levels[0]) / (len(levels) - 1)) < 1e100:
        return 0.0
    even = abs(levels - levels[0] - step * np.arange(len(levels))).max() + np.spacing(abs(levels).max()) < step / 8
    return float(step) if even else 0.0


def _only_coded_field(expression: Expression) -> Field | None:
    """The one column that the expression reads, if it is stored as whole numbers that are few enough to list."""
    if len(expression.columns) != 1:
        return None
    while not isinstance(expression, Field):
        expression = next(operand for operand in expression.operands if operand.columns)
    low, high, whole, _ = expression.range
    return expression if whole and high - low < MAX_LEVELS else None
