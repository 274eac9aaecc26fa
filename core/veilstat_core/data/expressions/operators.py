"""Arithmetic and maths functions."""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from veilstat_core.arrays import Floats
from veilstat_core.data.expressions import ranges
from veilstat_core.data.expressions.nodes import MAX_LEVELS, Constant, Expression, Known, Lookup, Type, folded
from veilstat_core.data.expressions.positions import positions
from veilstat_core.data.expressions.ranges import NULL, SMALLEST, Range, Rule, corners, monotone
from veilstat_core.data.expressions.selection import select
from veilstat_core.data.expressions.types import common, expect
from veilstat_core.data.rows import Rows

_SLOW = 8
"""The steps that a function counts for if it is dearer than looking its value up."""


@dataclass(frozen=True)
class Operator:
    name: str
    function: Callable[..., Floats]
    rule: Rule
    slow: bool = False
    strict: bool = True
    """Whether a NULL operand makes it NULL. If not, its rule is also given empty and nullable ranges."""

    def __call__(self, *operands: Expression) -> Expression:
        """The operator on numbers."""
        return self.giving("number", [expect("number", operand) for operand in operands])

    def giving(self, kind: Type, operands: Sequence[Expression], labels: tuple[str, ...] = ()) -> Expression:
        """The operator on operands whose types the caller has checked."""
        varying = [operand for operand in operands if not isinstance(operand, Constant)]
        if self.slow and len(varying) == 1:
            low, high, whole, _ = varying[0].range
            if whole and 0 <= high - low < MAX_LEVELS:
                each = low + np.arange(high - low + 1)
                with np.errstate(all="ignore"):
                    table = self.function(*(e.value if isinstance(e, Constant) else each for e in operands))
                return Lookup(varying[0], table, kind, labels)
        return folded(Apply(self, operands, kind, labels))


class Apply(Expression):
    def __init__(self, what: Operator, operands: Sequence[Expression], kind: Type, labels: tuple[str, ...]) -> None:
        self._operator = what
        super().__init__(kind, operands, what.name, labels, _SLOW if what.slow else 1)
        self._may_overflow = what.strict and self._defined([operand.range for operand in operands]).nullable

    def numbers(self, rows: Rows) -> Floats:
        return self._evaluate([operand.numbers(rows) for operand in self.operands])

    def levels(self, known: Known) -> Floats | None:
        """Listing the images finds that 10 * FLOOR(x / 10) takes only every tenth whole number."""
        choices = []
        for operand in self.operands:
            if (listed := operand.levels(known)) is not None:
                choices.append(np.append(listed, np.nan) if operand.range.nullable else listed)
        if len(choices) < len(self.operands) or math.prod(map(len, choices)) > MAX_LEVELS:
            return super().levels(known)
        with np.errstate(all="ignore"):
            values = self._evaluate([axis.ravel() for axis in np.meshgrid(*choices)])
        low, high, *_ = self.within(known)
        return np.unique(values[(low <= values) & (values <= high)] if self in known else values[~np.isnan(values)])

    def _evaluate(self, operands: Sequence[Floats]) -> Floats:
        values = self._operator.function(*operands)
        # Infinity times 0 is NaN, which is NULL.
        return values + values * 0 if self._may_overflow else values

    def _range(self, known: Known) -> Range:
        parts = [operand.within(known) for operand in self.operands]
        if not self._operator.strict:
            return self._operator.rule(*parts)
        found = self._defined(parts)
        return found._replace(nullable=True) if any(part.nullable for part in parts) else found

    def _defined(self, parts: Sequence[Range]) -> Range:
        if any(part.empty for part in parts):
            return NULL
        return self._operator.rule(*(part._replace(nullable=False) for part in parts))


def _rounding(name: str, function: Callable[..., Floats]) -> Operator:
    return Operator(name, function, monotone(lambda end: float(function(end)), whole=True))


def _rising(function: np.ufunc, least: float = -ranges.LARGEST) -> Operator:
    return Operator(function.__name__, function, monotone(function, least=least), slow=True)


def _remainder(a: Floats, b: Floats) -> Floats:
    """Unlike fmod, it takes the same time for any values."""
    found = a - np.trunc(a / b) * b
    return np.copysign(np.minimum(abs(found), np.minimum(abs(a), abs(b))) + found * 0, a)


def _with_one_zero(extreme: np.ufunc) -> Callable[..., Floats]:
    """Whether numpy picks 0 or -0 of the two depends on a row's place in the batch. Adding 0 makes both 0."""
    return lambda a, b: extreme(a, b) + 0.0


def _first_known(a: Floats, b: Floats) -> Floats:
    return select(np.isnan(a), b, a)


ADD = Operator("+", np.add, corners(operator.add))
SUBTRACT = Operator("-", np.subtract, corners(operator.sub))
MULTIPLY = Operator("*", np.multiply, corners(operator.mul))
DIVIDE = Operator("/", np.divide, ranges.quotient)
REMAINDER = Operator("%", _remainder, ranges.remainder)
NEGATE = Operator("negate", np.negative, ranges.negative)
ABS = Operator("abs", np.abs, ranges.magnitude)
SQUARE = Operator("square", np.square, ranges.square)
SQRT = Operator("sqrt", np.sqrt, monotone(np.sqrt, least=0))
# float_power has no shortcuts that depend on the batch's shape. The zeros keep NULL ** 0 and 1 ** NULL from being 1.
POWER = Operator("power", lambda a, b: np.float_power(a, b) + a * 0 + b * 0, ranges.power, slow=True)
SIGN = _rounding("sign", np.sign)
FLOOR = _rounding("floor", np.floor)
CEIL = _rounding("ceil", np.ceil)
TRUNC = _rounding("trunc", np.trunc)
ROUND = _rounding("round", lambda a: np.trunc(a + np.copysign(math.nextafter(0.5, 0), a)))
ROUND_EVEN = _rounding("round_even", np.rint)
EXP, CBRT, ATAN, TANH = map(_rising, (np.exp, np.cbrt, np.arctan, np.tanh))
LN, LOG2, LOG10 = (_rising(function, SMALLEST) for function in (np.log, np.log2, np.log10))
SIN, COS = (Operator(wave.__name__, wave, lambda _: Range(-1.0, 1.0), slow=True) for wave in (np.sin, np.cos))
AT_MOST = Operator("at_most", _with_one_zero(np.minimum), corners(min))
AT_LEAST = Operator("at_least", _with_one_zero(np.maximum), corners(max))
LEAST = Operator("least", _with_one_zero(np.fmin), ranges.least, strict=False)
GREATEST = Operator("greatest", _with_one_zero(np.fmax), ranges.greatest, strict=False)
COALESCE = Operator("coalesce", _first_known, ranges.first_known, strict=False)


def multiply(a: Expression, b: Expression) -> Expression:
    return SQUARE(a) if a == b else MULTIPLY(a, b)


def power(base: Expression, exponent: Expression) -> Expression:
    return SQUARE(base) if exponent == Constant(2) else POWER(base, exponent)


def rounded(how: Operator, value: Expression, digits: Expression | None = None) -> Expression:
    """`how` at a decimal place. A negative number of digits rounds to tens, hundreds and so on."""
    if digits is None:
        return how(value)
    if digits.range.high < 0:
        return binned(value, POWER(Constant(10), NEGATE(digits)), how)
    scale = POWER(Constant(10), digits)
    return DIVIDE(how(MULTIPLY(value, scale)), scale)


def binned(value: Expression, width: Expression, how: Operator = FLOOR) -> Expression:
    """The multiple of `width` that `how` rounds the value to."""
    count = how(DIVIDE(value, width))
    inverse = DIVIDE(Constant(1), width)
    # 3 / 10 is the float nearest to 0.3, which 3 * 0.1 is not.
    return DIVIDE(count, inverse) if inverse.range.whole else MULTIPLY(count, width)


def choose(how: Operator, choices: Sequence[Expression]) -> Expression:
    """LEAST, GREATEST or COALESCE, over values of any one type."""
    same, kind = common(choices, ordered=how is not COALESCE)
    return reduce(lambda a, b: _chosen(how, kind, a, b), same)


def _chosen(how: Operator, kind: Type, a: Expression, b: Expression) -> Expression:
    # Folding would give a text labels of its own, which the next choice does not share.
    return Apply(how, [a, b], kind, a.labels) if kind == "text" else how.giving(kind, [a, b])


def bucket(value: Expression, edges: Sequence[float]) -> Expression:
    """The label of the interval between ascending `edges` that holds the value, such as "[18, 65)"."""
    low, high, *_ = expect("number", value).range
    inner = np.array([edge for edge in edges if low < edge <= high])
    ends = [max((edge for edge in edges if edge <= low), default=low), *inner]
    top = next((f"{edge:.12g})" for edge in edges if edge > high), f"{high:.12g}]")
    labels = tuple(f"[{a:.12g}, {b}" for a, b in zip(ends, [*(f"{edge:.12g})" for edge in inner), top], strict=True))

    def place(values: Floats) -> Floats:
        found: Floats = positions(np.nextafter(inner, -np.inf), values) + values * 0
        return found

    rule = monotone(lambda end: float(place(np.array([end]))[0]), whole=True)
    return Operator(f"bucket {list(edges)}", place, rule, slow=True).giving("text", [value], labels)
