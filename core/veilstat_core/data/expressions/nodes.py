"""What every expression provides, and the leaves of the tree.

A value is a number, as in the schema: a bool is 0 or 1, a date is days since 1970, and a text is its position in the
expression's `labels`.
"""

import datetime
import math
from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from typing import Final, Literal

import numpy as np

from veilstat_core.arrays import Floats, Mask
from veilstat_core.data.expressions.ranges import NULL, Range
from veilstat_core.data.rows import Rows
from veilstat_core.data.schema import EPOCH, Column
from veilstat_core.errors import Invalid

MAX_STEPS = 1_000
MAX_LEVELS = 2**16

Type = Literal["number", "bool", "text", "date"]
Known = Mapping["Expression", Range]
"""Ranges that some expressions are known to keep to, on the rows in question."""


class Expression(ABC):
    """An immutable tree. Two that are built alike are equal. `numbers` is a row function and `holds` a predicate."""

    def __init__(
        self,
        kind: Type,
        operands: Sequence["Expression"],
        detail: Hashable,
        labels: tuple[str, ...] = (),
        steps: int = 1,
    ) -> None:
        """`detail` is whatever, beside its operands, tells the node from others of its class."""
        self.type: Final = kind
        self.labels: Final = labels
        self.operands: Final = tuple(operands)
        self.steps: Final[int] = steps + sum(operand.steps for operand in operands)
        """About how many passes over the rows one evaluation makes."""
        if self.steps > MAX_STEPS:
            raise Invalid(f"An expression may take at most {MAX_STEPS:,} operations. Simplify it.")
        self._identity = (type(self), kind, self.operands, detail, labels)
        self._hash = hash(self._identity[:-1])
        self.range: Final[Range] = self._range({})

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Expression) and self._hash == other._hash and self._identity == other._identity

    def __hash__(self) -> int:
        return self._hash

    @property
    def columns(self) -> frozenset[str]:
        """The declared columns that it reads."""
        return frozenset().union(*(operand.columns for operand in self.operands))

    @property
    def direct(self) -> bool:
        """Whether it is a column or a test of columns against constants, which makes no floats on the way."""
        return False

    @abstractmethod
    def numbers(self, rows: Rows) -> Floats:
        """Each row's value, with NaN for NULL. The array may be shared: never write to it."""

    def holds(self, rows: Rows) -> Mask:
        """The rows for which a condition is true: neither false nor NULL."""
        return np.equal(self.numbers(rows), 1)

    def within(self, known: Known) -> Range:
        """The range on rows of which `known` is true."""
        if not known:
            return self.range
        found = self._range(known)
        return found.meet(known[self]) if self in known else found

    def implies(self) -> Known:
        """What is known of a row for which this condition holds."""
        return {}

    def levels(self, known: Known) -> Floats | None:
        """Every value but NULL that it can take, ascending. None if they are too many to list."""
        low, high, whole, _ = self.within(known)
        if low > high:
            return np.empty(0)
        return low + np.arange(high - low + 1) if low == high or (whole and high - low < MAX_LEVELS) else None

    def shown(self, value: float) -> str | float | bool | None:
        """One of its values, as JSON has it."""
        if math.isnan(value):
            return None
        if self.type == "text":
            return self.labels[int(value)]
        if self.type == "date":
            return str(np.datetime64(round(value), "D"))
        if self.type == "bool":
            return bool(value)
        return int(value) if value.is_integer() and abs(value) < 2**53 else value

    @abstractmethod
    def _range(self, known: Known) -> Range:
        """The range that follows from the operands' ranges."""


class Constant(Expression):
    """A value that is the same for every row. NULL is NaN, and fits wherever any type does."""

    def __init__(self, value: float, kind: Type = "number", labels: tuple[str, ...] = ()) -> None:
        self.null: Final = not math.isfinite(value)
        self.value: Final = math.nan if self.null else float(value)
        super().__init__(kind, (), None if self.null else self.value, labels, steps=0)

    @classmethod
    def of_text(cls, text: str) -> "Constant":
        return cls(0, "text", (text,))

    @classmethod
    def of_date(cls, text: str) -> "Constant":
        try:
            return cls((datetime.date.fromisoformat(text) - EPOCH).days, "date")
        except ValueError:
            raise Invalid(f"{text[:50]!r} is not a date. Write one as '2024-01-31'.") from None

    def numbers(self, rows: Rows) -> Floats:
        return np.broadcast_to(self.value, len(rows))

    def _range(self, known: Known) -> Range:
        return NULL if self.null else Range(self.value, self.value, self.value.is_integer())


class Field(Expression):
    """A declared column."""

    _TYPES: Final[Mapping[str, Type]] = {"category": "text", "bool": "bool", "date": "date"}

    def __init__(self, name: str, column: Column) -> None:
        self.name: Final = name
        self.column: Final = column
        labels = column.values if column.type == "category" else ()
        super().__init__(self._TYPES.get(column.type, "number"), (), name, labels)

    @property
    def columns(self) -> frozenset[str]:
        return frozenset([self.name])

    @property
    def direct(self) -> bool:
        return True

    def numbers(self, rows: Rows) -> Floats:
        return rows.numbers(self.name, self.column)

    def holds(self, rows: Rows) -> Mask:
        return np.equal(rows[self.name], 1)

    def _range(self, known: Known) -> Range:
        column = self.column
        return Range(float(column.low), float(column.high), column.type != "float", column.nullable)


class Lookup(Expression):
    """`table[operand - its least value]`, for an operand that is a whole number."""

    def __init__(self, operand: Expression, table: Floats, kind: Type, labels: tuple[str, ...] = ()) -> None:
        self._table = np.append(np.where(np.isfinite(table), table, np.nan), np.nan)
        self._whole = not np.any(self._table % 1 > 0)
        super().__init__(kind, [operand], self._table.tobytes(), labels, steps=2 + len(table) // 2_000)

    def numbers(self, rows: Rows) -> Floats:
        (operand,) = self.operands
        if isinstance(operand, Field) and operand.range.whole:
            places = np.subtract(rows[operand.name], int(operand.range.low), dtype=np.intp)
        else:
            places = np.fmin(operand.numbers(rows) - operand.range.low, len(self._table) - 1).astype(np.intp)
        found: Floats = self._table.take(places, mode="clip")
        return found

    def levels(self, known: Known) -> Floats:
        values = self._reachable(self.operands[0].within(known))
        return np.unique(values[~np.isnan(values)])

    def _range(self, known: Known) -> Range:
        values = self._reachable(part := self.operands[0].within(known))
        defined = values[~np.isnan(values)]
        nullable = len(defined) < len(values) or part.nullable
        return Range(float(defined.min()), float(defined.max()), self._whole, nullable) if len(defined) else NULL

    def _reachable(self, part: Range) -> Floats:
        first = self.operands[0].range.low
        return self._table[:0] if part.empty else self._table[int(part.low - first) : int(part.high - first) + 1]


TRUE: Expression = Constant(1, "bool")
_ONE_ROW = Rows({"": np.zeros(1)})


def folded(expression: Expression) -> Expression:
    """The expression, or its value if all its operands are constants."""
    if not all(isinstance(operand, Constant) for operand in expression.operands):
        return expression
    with np.errstate(all="ignore"):
        value = float(expression.numbers(_ONE_ROW)[0])
    if expression.type == "text" and not math.isnan(value):
        return Constant.of_text(expression.labels[int(value)])
    return Constant(value, expression.type)


def is_null(expression: Expression) -> bool:
    return isinstance(expression, Constant) and expression.null
