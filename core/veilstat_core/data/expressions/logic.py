"""The nodes that conditions are made of, and what each implies of a row for which it holds."""

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, reduce
from typing import Any, Final

import numpy as np

from veilstat_core.arrays import Array, Floats, Mask
from veilstat_core.data.expressions.nodes import MAX_LEVELS, Expression, Field, Known
from veilstat_core.data.expressions.positions import positions
from veilstat_core.data.expressions.ranges import ANY_VALUE, LARGEST, NOTHING, NULL, Range, join
from veilstat_core.data.ranks import Span, ruler
from veilstat_core.data.rows import Rows

_FEW_SPANS = 12

TESTS: dict[str, Callable[[Any, Any], Any]] = {
    "=": operator.eq,
    "<>": lambda a, b: (a < b) | (a > b),
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
MIRRORED = {"=": "=", "<>": "<>", "<": ">", "<=": ">=", ">": "<", ">=": "<="}


class _Test(Expression):
    @property
    def direct(self) -> bool:
        return all(operand.direct for operand in self.operands)


class Within(_Test):
    """Whether a value lies in one of some closed intervals: any test against constants.

    A column is compared as it is stored, where NULL is NaN or lies above every interval.
    """

    def __init__(self, operand: Expression, spans: Iterable[Span]) -> None:
        self._limits = operand.range if isinstance(operand, Field) else ANY_VALUE._replace(whole=operand.range.whole)
        self.spans: Final = _tidy(spans, self._limits)
        super().__init__("bool", [operand], self.spans, steps=min(len(self.spans), _FEW_SPANS))

    def holds(self, rows: Rows) -> Mask:
        (operand,) = self.operands
        if (ranked := self._on_ranks) and ranked[0] in rows.columns:
            return ranked[1]._test(rows[ranked[0]])
        return self._test(rows[operand.name] if isinstance(operand, Field) else operand.numbers(rows))

    def numbers(self, rows: Rows) -> Floats:
        if not self.range.nullable:
            return self.holds(rows).astype(np.float64)
        values = self.operands[0].numbers(rows)
        return self._test(values) + values * 0

    def implies(self) -> Known:
        return {self.operands[0]: Range(self.spans[0][0], self.spans[-1][1]) if self.spans else NOTHING}

    def _range(self, known: Known) -> Range:
        low, high, _, nullable = self.operands[0].within(known)
        surely = any(start <= low and high <= stop for start, stop in self.spans)
        maybe = any(start <= high and low <= stop for start, stop in self.spans)
        return Range(float(surely), float(maybe), True, nullable)

    def _test(self, values: Array) -> Mask:
        first, last, _, nullable = self._limits
        coded = values.dtype.kind == "i"
        if len(self.spans) > _FEW_SPANS:
            if coded and last - first < MAX_LEVELS:
                found: Mask = self._table.take(np.subtract(values, int(first), dtype=np.intp), mode="clip")
                return found
            return self._search(values)

        def inside(low: float, high: float) -> Any:
            if low == high:
                return values == low
            if low == first:
                return values <= high
            return values >= low if high == last and not (coded and nullable) else (values >= low) & (values <= high)

        masks = (inside(*map(int, span)) if coded else inside(*span) for span in self.spans)
        return reduce(operator.ior, masks) if self.spans else np.zeros(len(values), bool)

    @cached_property
    def _on_ranks(self) -> "tuple[str, Within] | None":
        """The name of a float column's ranks and the same test on them, if they can decide it."""
        (operand,) = self.operands
        if not isinstance(operand, Field) or operand.column.type != "float":
            return None
        low, high, _, nullable = operand.range
        marks = ruler(operand.name, low, high, nullable)
        spans = marks.translated(self.spans, low, high)
        return None if spans is None else (marks.name, Within(Field(marks.name, marks.column), spans))

    @cached_property
    def _table(self) -> Mask:
        return self._search(np.arange(self._limits.low, self._limits.high + 2))

    def _search(self, values: Array) -> Mask:
        starts, stops = np.array([*self.spans, (math.inf, math.inf)]).T
        found: Mask = values >= starts.take(positions(stops[:-1], values))
        return found


class Compare(Expression):
    """A comparison of two values that both vary."""

    def __init__(self, sign: str, left: Expression, right: Expression) -> None:
        self.sign: Final = sign
        super().__init__("bool", [left, right], sign, steps=2)

    def holds(self, rows: Rows) -> Mask:
        found: Mask = TESTS[self.sign](*(operand.numbers(rows) for operand in self.operands))
        return found

    def numbers(self, rows: Rows) -> Floats:
        left, right = (operand.numbers(rows) for operand in self.operands)
        found: Floats = TESTS[self.sign](left, right) + left * 0 + right * 0
        return found

    def implies(self) -> Known:
        def given(sign: str, other: Range) -> Range:
            return Range(other.low if sign[0] in "=>" else -LARGEST, other.high if sign in "<=" else LARGEST)

        left, right = self.operands
        return {left: given(self.sign, right.range), right: given(MIRRORED[self.sign], left.range)}

    def _range(self, known: Known) -> Range:
        return Range(0.0, 1.0, True, any(operand.within(known).nullable for operand in self.operands))


class Missing(_Test):
    """IS NULL or, if not `wanted`, IS NOT NULL."""

    def __init__(self, operand: Expression, wanted: bool) -> None:
        self.wanted: Final = wanted
        super().__init__("bool", [operand], wanted)

    def holds(self, rows: Rows) -> Mask:
        (operand,) = self.operands
        if isinstance(operand, Field) and operand.range.whole:
            return (np.equal if self.wanted else np.not_equal)(rows[operand.name], int(operand.column.null))
        values = operand.numbers(rows)
        return (np.not_equal if self.wanted else np.equal)(values, values)

    def numbers(self, rows: Rows) -> Floats:
        return self.holds(rows).astype(np.float64)

    def implies(self) -> Known:
        return {self.operands[0]: NULL if self.wanted else ANY_VALUE}

    def _range(self, known: Known) -> Range:
        return Range(0.0, 1.0, True)


class Junction(_Test):
    """AND if `every` operand must hold, and otherwise OR."""

    def __init__(self, operands: Sequence[Expression], every: bool) -> None:
        self.every: Final = every
        super().__init__("bool", operands, every)

    def holds(self, rows: Rows) -> Mask:
        return reduce(operator.and_ if self.every else operator.or_, (operand.holds(rows) for operand in self.operands))

    def numbers(self, rows: Rows) -> Floats:
        if not self.range.nullable:
            return self.holds(rows).astype(np.float64)
        # With NULL as a half, AND is the least of the operands and OR the greatest.
        truths = (np.nan_to_num(operand.numbers(rows), nan=0.5) for operand in self.operands)
        found = reduce(np.minimum if self.every else np.maximum, truths)
        return np.where(found == 0.5, np.nan, found)

    def implies(self) -> Known:
        each = [operand.implies() for operand in self.operands]
        if self.every:
            return reduce(together, each)
        return {key: join(known[key] for known in each) for key in each[0] if all(key in known for known in each)}

    def _range(self, known: Known) -> Range:
        return Range(0.0, 1.0, True, any(operand.within(known).nullable for operand in self.operands))


def together(first: Known, second: Known) -> Known:
    return {**first, **{key: found.meet(first[key]) if key in first else found for key, found in second.items()}}


def _tidy(spans: Iterable[Span], limits: Range) -> tuple[Span, ...]:
    """The spans cut to `limits`, ascending, with those that touch made one."""
    tidy: list[Span] = []
    for span in sorted(spans):
        low, high, *_ = limits.meet(Range(*span))
        if low > high:
            continue
        if tidy and low <= tidy[-1][1] + limits.whole:
            tidy[-1] = (tidy[-1][0], max(high, tidy[-1][1]))
        else:
            tidy.append((low, high))
    return tuple(tidy)
