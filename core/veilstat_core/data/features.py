"""From an analyst's features to a design, and from a solution back to coefficients in the features' own units.

A number is one coordinate, and a category has one for each level. NULL is a level of a category. A number that may be
NULL gets a second coordinate that marks the NULLs, and counts as 0 there. An interaction is the product of its
factors, with a coordinate for each combination of their levels.
"""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from veilstat_core.arrays import Array, Floats
from veilstat_core.data.design import INTERCEPT, MAX_SIZE, Design, Levels, Number, Term
from veilstat_core.data.expressions import Expression
from veilstat_core.data.expressions.conditions import missing
from veilstat_core.data.expressions.nodes import Field
from veilstat_core.data.rows import Rows
from veilstat_core.errors import Invalid
from veilstat_core.queries.base import RowFunction

_LARGEST = 1e30


@dataclass(frozen=True)
class Factor:
    """A column or an expression, under the name that the analyst gave it."""

    name: str
    expression: Expression

    @property
    def levels(self) -> list[str | None]:
        """A category's levels, with None for NULL. A number has none."""
        return [*self.expression.labels, *[None] * self.expression.range.nullable] if self.expression.labels else []

    @property
    def bounds(self) -> tuple[float, float]:
        found = self.expression.range
        low, high = (0.0, 0.0) if found.empty else found[:2]
        if max(-low, high) > _LARGEST:
            raise Invalid(f"{self.name[:200]!r} has no finite bound. Limit it, as LEAST and GREATEST do.")
        return low, high

    def codes(self, rows: Rows) -> Array:
        if isinstance(self.expression, Field):
            return rows[self.expression.name]
        return np.fmin(self.expression.numbers(rows), len(self.expression.labels)).astype(np.int64)

    def described(self, **detail: Any) -> dict[str, Any]:
        source = {"column": self.expression.name} if isinstance(self.expression, Field) else {"expression": self.name}
        return source | detail


@dataclass(frozen=True)
class Coefficient:
    """A coordinate of the design holds (the product of `factors` - `origin`) / `unit`."""

    name: str
    factors: list[dict[str, Any]]
    origin: float = 0.0
    unit: float = 1.0


def scaled(function: RowFunction, low: float, high: float, binary: bool, scale: bool) -> tuple[Number, float, float]:
    """A number as the solver sees it, with its origin and unit."""
    if not scale:
        return Number(function, low, high, binary), 0.0, 1.0
    unit = high - low if high - low > 1 / _LARGEST else 1.0
    return Number(lambda rows: (function(rows) - low) / unit, 0.0, (high - low) / unit, binary), low, unit


class Features:
    """Each of `features` is a sequence of factors. With `scale`, each number is mapped to [0, 1] by its bounds."""

    def __init__(
        self,
        features: Sequence[Sequence[Factor]],
        *,
        scale: bool = True,
        intercept: bool = True,
        mark_nulls: bool = True,
    ) -> None:
        size = sum(math.prod(len(factor.levels) or 1 for factor in feature) for feature in features)
        if size > MAX_SIZE:
            raise Invalid(
                f"These features make {size:,} coefficients, and a model may have {MAX_SIZE:,}. "
                "Drop some, or merge a category's levels with CASE."
            )
        self.columns = frozenset().union(*(factor.expression.columns for feature in features for factor in feature))
        self.coefficients: list[Coefficient] = []
        self._scale, self._mark_nulls = scale, mark_nulls
        self._fills: dict[int, float] = {}
        """For a coordinate that marks NULLs, the value that the design has for them in the coordinate before it."""
        terms = [term for feature in features for term in self._terms(feature)]
        self.design = Design([*terms, *[INTERCEPT] * intercept])
        for name, times in Counter(self.names).most_common(1):
            if times > 1:
                raise Invalid(f"The feature {name[:200]!r} is given twice. Give it once.")

    @property
    def names(self) -> list[str]:
        return [coefficient.name for coefficient in self.coefficients]

    def conversion(self) -> Floats:
        """The matrix that maps x to the coefficients in their own units, followed by the intercept."""
        count = len(self.coefficients)
        matrix = np.zeros((count + 1, self.design.size))
        for place, coefficient in enumerate(self.coefficients):
            matrix[place, place] = 1 / coefficient.unit
            matrix[count, place] = -coefficient.origin / coefficient.unit
        for place, fill in self._fills.items():
            matrix[place] += fill * matrix[place - 1]
        matrix[count, count:] = 1
        return matrix

    def model(self, x: Floats) -> dict[str, Any]:
        """A result's intercept, coefficients and terms, for a score that is the product of a design row with x."""
        *values, intercept = (self.conversion() @ x).tolist()
        return {"intercept": intercept, "coefficients": dict(zip(self.names, values, strict=True)), "terms": self.terms}

    @property
    def terms(self) -> list[dict[str, Any]]:
        """What each coefficient multiplies."""
        return [{"name": coefficient.name, "factors": coefficient.factors} for coefficient in self.coefficients]

    def _terms(self, feature: Sequence[Factor]) -> Iterator[Term]:
        categories, numbers = [f for f in feature if f.levels], [f for f in feature if not f.levels]
        combinations = list(itertools.product(*(factor.levels for factor in categories)))

        def codes(rows: Rows) -> Array:
            combined = categories[0].codes(rows)
            for factor in categories[1:]:
                combined = combined.astype(np.int64) * len(factor.levels) + factor.codes(rows)
            return combined

        if not numbers:
            self.coefficients += [Coefficient(*_product(feature, levels)) for levels in combinations]
            yield Levels(codes, len(combinations))
        elif len(feature) == 1:
            (factor,) = feature
            yield self._number(feature, (), factor.expression.numbers, factor.bounds)
            if factor.expression.range.nullable and self._mark_nulls:
                self._fills[len(self.coefficients)] = factor.bounds[0]
                self.coefficients.append(Coefficient(f"{factor.name} IS NULL", [factor.described(null=True)]))
                yield Number(missing(factor.expression).holds, binary=True)
        else:
            ends = [math.prod(corner) for corner in itertools.product(*(factor.bounds for factor in numbers))]
            ends += [0.0] * bool(categories or any(factor.expression.range.nullable for factor in numbers))
            for code, levels in enumerate(combinations):

                def values(rows: Rows, code: int = code) -> Array:
                    product = np.nan_to_num(reduce(np.multiply, (f.expression.numbers(rows) for f in numbers)))
                    return product * (codes(rows) == code) if categories else product

                yield self._number(feature, levels, values, (min(ends), max(ends)))

    def _number(
        self, feature: Sequence[Factor], levels: Sequence[str | None], values: RowFunction, bounds: tuple[float, float]
    ) -> Number:
        binary = all(factor.expression.range.whole for factor in feature) and bounds[1] - bounds[0] == 1
        term, origin, unit = scaled(values, *bounds, binary, self._scale)
        self.coefficients.append(Coefficient(*_product(feature, levels), origin, unit))
        return term


def _product(feature: Sequence[Factor], levels: Sequence[str | None]) -> tuple[str, list[dict[str, Any]]]:
    """The name and the description of a feature's coefficient at these levels of its categories."""
    names, factors, remaining = [], [], iter(levels)
    for factor in feature:
        if not factor.levels:
            names.append(factor.name)
            factors.append(factor.described(min=factor.bounds[0], max=factor.bounds[1]))
        elif (level := next(remaining)) is None:
            names.append(f"{factor.name} IS NULL")
            factors.append(factor.described(null=True))
        else:
            names.append(f"{factor.name}={level}")
            factors.append(factor.described(level=level))
    return ":".join(names), factors
