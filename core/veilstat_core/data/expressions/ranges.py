"""Interval arithmetic: what an operator can return, given what its operands can be."""

import math
import sys
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

LARGEST = sys.float_info.max
SMALLEST = math.ulp(0.0)


class Range(NamedTuple):
    """Every value that is not NULL lies in [low, high]."""

    low: float
    high: float
    whole: bool = False
    """Whether every value is a whole number."""
    nullable: bool = False

    @property
    def empty(self) -> bool:
        return self.low > self.high

    def meet(self, other: "Range") -> "Range":
        """What is in both ranges."""
        low, high, whole = max(self.low, other.low), min(self.high, other.high), self.whole or other.whole
        if whole and low <= high:
            low, high = float(math.ceil(low)), float(math.floor(high))
        nullable = self.nullable and other.nullable
        return Range(low, high, whole, nullable) if low <= high else NOTHING._replace(nullable=nullable)


NOTHING = Range(math.inf, -math.inf, whole=True)
NULL = NOTHING._replace(nullable=True)
ANY_VALUE = Range(-LARGEST, LARGEST)

Rule = Callable[..., Range]
"""An operator's range, from its operands' ranges, none of them empty. `nullable` says that it may be undefined."""


def join(ranges: Iterable[Range]) -> Range:
    """The smallest range that holds them all."""
    lows, highs, wholes, nullables = zip(NOTHING, *ranges, strict=True)
    return Range(min(lows), max(highs), all(wholes), any(nullables))


def spanning(values: Iterable[float], whole: bool = False, nullable: bool = False) -> Range:
    """The range of these extremes. One that overflowed stands for a result that is NULL."""
    ends = [float(value) for value in values]
    if not ends:
        return NULL
    low, high = min(ends), max(ends)
    return Range(max(low, -LARGEST), min(high, LARGEST), whole, nullable or math.isinf(low) or math.isinf(high))


def corners(function: Callable[[float, float], float]) -> Rule:
    """For a function that is monotone in each operand, and keeps whole numbers whole."""
    return lambda a, b: spanning((function(x, y) for x in a[:2] for y in b[:2]), a.whole and b.whole)


def monotone(function: Callable[[float], float], whole: bool = False, least: float = -LARGEST) -> Rule:
    """For a monotone function that is defined from `least` up."""

    def rule(a: Range) -> Range:
        defined = a.meet(Range(least, LARGEST))
        with np.errstate(all="ignore"):
            return NULL if defined.empty else spanning(map(function, defined[:2]), whole, a.low < least)

    return rule


def magnitude(a: Range) -> Range:
    return Range(max(a.low, -a.high, 0.0), max(-a.low, a.high), a.whole)


def square(a: Range) -> Range:
    return spanning((end * end for end in magnitude(a)[:2]), a.whole)


def quotient(a: Range, b: Range) -> Range:
    return spanning((x / y for x in a[:2] for y in _nonzero_ends(b)), nullable=b.low <= 0 <= b.high)


def remainder(a: Range, b: Range) -> Range:
    """The remainder has the dividend's sign, and is smaller than the divisor as long as floats are exact."""
    whole = a.whole and b.whole
    most = max(magnitude(b).high - (whole and magnitude(a).high <= 2**53), 0.0)
    return Range(max(min(a.low, 0.0), -most), min(max(a.high, 0.0), most), whole, quotient(a, b).nullable)


def power(a: Range, b: Range) -> Range:
    """The size of a power is monotone in the base's size and in the exponent. A negative base may give either sign."""
    fixed = b.low == b.high
    bases = _nonzero_ends(a if b.whole or not fixed else a.meet(Range(0, LARGEST)))
    zero = a.low <= 0 <= a.high
    with np.errstate(all="ignore"):
        ends = [np.float_power(x if fixed else abs(x), y) for x in bases for y in b[:2]]
    if a.low < 0 and not fixed:
        ends += [-end for end in ends]
    ends += [0.0] * (zero and b.high > 0) + [1.0] * (zero and b.low <= 0 <= b.high)
    return spanning(ends, a.whole and b.whole and b.low >= 0, (zero and b.low < 0) or (a.low < 0 and not b.whole))


def least(a: Range, b: Range) -> Range:
    """NULL is passed over, so only an operand that is never NULL caps the result."""
    either = join([a, b])
    high = min([either.high, *(side.high for side in (a, b) if not side.nullable)])
    return Range(either.low, high, either.whole, a.nullable and b.nullable)


def greatest(a: Range, b: Range) -> Range:
    return negative(least(negative(a), negative(b)))


def negative(a: Range) -> Range:
    return a._replace(low=-a.high, high=-a.low)


def first_known(a: Range, b: Range) -> Range:
    return join([a, b])._replace(nullable=b.nullable) if a.nullable else a


def _nonzero_ends(a: Range) -> list[float]:
    sides = a.meet(Range(-LARGEST, -SMALLEST)), a.meet(Range(SMALLEST, LARGEST))
    return [end for side in sides if not side.empty for end in side[:2]]
