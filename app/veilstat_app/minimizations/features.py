"""The part of a request that says what a model is made of, and its reading against a schema."""

import math
from collections.abc import Sequence
from typing import Annotated

from pydantic import Field, StringConstraints

from veilstat_app.releases.job import ReleaseRequest
from veilstat_app.sql.expressions import Translator, parse_condition
from veilstat_app.sql.syntax import MAX_LENGTH, parse_tree
from veilstat_core.data.design import MAX_SIZE
from veilstat_core.data.expressions import Expression, nodes
from veilstat_core.data.expressions.conditions import all_of, missing
from veilstat_core.data.features import Factor, Features
from veilstat_core.data.schema import Schema
from veilstat_core.errors import Invalid

MAX_FACTORS = 4
MAX_STEPS = 10_000

Sql = Annotated[str, StringConstraints(min_length=1, max_length=MAX_LENGTH)]
Interaction = Annotated[list[Sql], Field(min_length=1, max_length=MAX_FACTORS)]


class ModelRequest(ReleaseRequest):
    """The fields that every linear model takes."""

    features: list[Sql | Interaction] = Field([], max_length=MAX_SIZE)
    """Each is a column, an SQL expression, or a list of them, which stands for their interaction."""
    where: Sql | None = None
    """An SQL condition. Only the rows that satisfy it are fitted."""
    scale: bool = True
    """Whether the solver sees each number mapped to [0, 1] by its bounds. `x` is in the solver's units."""
    intercept: bool = True
    """Whether `x` ends with an intercept."""

    def read_features(self, schema: Schema) -> Features:
        return Features(self.read_factors(schema), scale=self.scale, intercept=self.intercept)

    def read_factors(self, schema: Schema) -> list[list[Factor]]:
        listed = [[feature] if isinstance(feature, str) else feature for feature in self.features]
        texts = {text for feature in listed for text in feature}
        if sum(len(text) for text in texts.difference(schema.columns)) > MAX_LENGTH:
            raise Invalid(f"The features' expressions may have {MAX_LENGTH:,} characters in all.")
        translator = Translator(schema)
        factors = {text: read_factor(text, translator) for text in sorted(texts)}
        features = [[factors[text] for text in feature] for feature in listed]
        limit_steps(sum(map(_steps, features)), "The features")
        return features

    def read_where(self, schema: Schema, *needed: Expression) -> Expression | None:
        """The rows to fit: those that satisfy `where`, and in which none of `needed` is NULL. None means all."""
        conditions = [missing(value, wanted=False) for value in needed if value.range.nullable]
        conditions += [] if self.where is None else [parse_condition(self.where, schema)]
        return all_of(conditions) if conditions else None


def limit_steps(steps: int, subject: str) -> None:
    """A short text can use one costly expression many times over."""
    if steps > MAX_STEPS:
        raise Invalid(f"{subject} take more than {MAX_STEPS:,} operations for each row. Simplify them, or drop some.")


def _steps(feature: Sequence[Factor]) -> int:
    """An interaction with a number is evaluated anew for each combination of levels."""
    times = 1 if all(factor.levels for factor in feature) else math.prod(len(each.levels) or 1 for each in feature)
    return min(times, MAX_SIZE) * sum(factor.expression.steps for factor in feature)


def read_factor(text: str, translator: Translator) -> Factor:
    """A column by its declared name, which needs no quotes, or else an SQL expression."""
    if column := translator.schema.columns.get(text):
        return Factor(text, nodes.Field(text, column))
    try:
        return Factor(text, translator.value(parse_tree(text)))
    except Invalid as error:
        raise Invalid(f"{text[:80]!r} is neither a column nor a usable expression. {error}") from None


def require_binary(target: Factor) -> Factor:
    """The target, if it is a bool, a condition, a whole number with two values, or a category with two levels."""
    low, high, whole, _ = target.expression.range
    if not whole or high - low != 1:
        raise Invalid(
            f"The target {target.name[:80]!r} is not binary. Give a bool, a category with two levels, or a condition "
            "such as income > 50000. For more classes, use the multinomial loss."
        )
    return target
