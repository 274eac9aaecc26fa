"""The functions of a person's record that a task can name.

Each is total: whatever the record holds, it gives a result of one fixed shape, and raises nothing that it would not
also raise for an empty record. So a device never fails or falls silent because of its data.
"""

import datetime
import math
from collections.abc import Mapping
from decimal import Decimal
from functools import lru_cache
from numbers import Real
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from veilstat_core.arrays import Array, Floats
from veilstat_core.convex import losses
from veilstat_core.data.schema import EPOCH, MAX_COLUMNS, CategoryColumn, Column, DateColumn
from veilstat_core.model import Model
from veilstat_core.privacy.randomizers.response import uniform_below

MAX_CELLS = 2**16
LOSSES: dict[str, type[losses.Loss]] = {
    loss.__name__.lower(): loss
    for loss in (
        losses.Logistic,
        losses.Squared,
        losses.Poisson,
        losses.Huber,
        losses.Quantile,
        losses.Hinge,
        losses.Multinomial,
    )
}

Codes = Mapping[str, float]
"""A record as a table would store it, with NaN for NULL."""
Matrix = Annotated[list[Annotated[list[float], Field(max_length=MAX_COLUMNS)]], Field(max_length=MAX_COLUMNS)]


@lru_cache(maxsize=64)
def _places(values: tuple[str, ...]) -> dict[str, int]:
    """A search would stop at the record's value, and so tell its place in a very long list by the time that it took."""
    return {value: place for place, value in enumerate(values)}


def coded(value: object, column: Column) -> float:
    """A number is clamped to its bounds. A missing value, or one that the column cannot hold, is NaN."""
    try:
        if isinstance(column, CategoryColumn):
            places = _places(column.values)
            return places.get(value, math.nan) if isinstance(value, str) else math.nan
        if isinstance(column, DateColumn):
            value = (datetime.date.fromisoformat(str(value)[:10]) - EPOCH).days
        if isinstance(value, Real | Decimal | np.bool_) and value == value:
            return float(min(max(value, column.low), column.high))
    except (ValueError, TypeError, ArithmeticError):
        pass
    return math.nan


class Bins(Model):
    """`count` even bins of a column, followed by one for NULL if `null`."""

    column: str
    start: float
    width: float = Field(gt=0)
    count: int = Field(ge=1, le=MAX_CELLS)
    null: bool

    def place(self, codes: Codes) -> int:
        """With no bin for it, NULL goes to a random one, which favours no answer."""
        stray = self.count if self.null else int(uniform_below(self.count, 1)[0])
        place = (codes[self.column] - self.start) / self.width
        return stray if math.isnan(place) else int(min(max(place, 0), self.count - 1))


class Cell(Model):
    """The record's cell in the table of these bins, the last varying fastest."""

    kind: Literal["cell"] = "cell"
    bins: list[Bins] = Field(min_length=1, max_length=8)

    @property
    def size(self) -> int:
        return math.prod(bins.count + bins.null for bins in self.bins)

    def __call__(self, codes: Codes) -> Array:
        cell = 0
        for bins in self.bins:
            cell = (cell * (bins.count + bins.null) + bins.place(codes)) % MAX_CELLS
        return np.array([cell])


class Factor(Model):
    """A column's number, or 0 or 1 for a test of it."""

    column: str
    test: int | Literal["null", "present"] | None = None
    """A category's position, or whether there is a value."""

    def __call__(self, codes: Codes) -> float:
        code = codes[self.column]
        if isinstance(self.test, str):
            return math.isnan(code) == (self.test == "null")
        return code if self.test is None or math.isnan(code) else code == self.test


class Feature(Model):
    """(The product of the factors - `origin`) / `unit`."""

    factors: list[Factor] = Field([], max_length=8)
    origin: float = 0.0
    unit: float = Field(1.0, gt=0)
    fill: float | None = None
    """The product if a factor is NULL. Without it the feature is NaN."""
    absolute: bool = False

    def __call__(self, codes: Codes) -> float:
        product = math.prod((factor(codes) for factor in self.factors), start=1.0)
        value = ((self.fill if math.isnan(product) and self.fill is not None else product) - self.origin) / self.unit
        return abs(value) if self.absolute else value


Features = Annotated[list[Feature], Field(min_length=1, max_length=MAX_COLUMNS)]


class Scoring(Model):
    """A loss at the record's scores, which are the products of its features with the rows of `x`."""

    loss: str
    parameters: dict[str, int | float] = Field(max_length=4)
    x: Matrix
    targets: Features
    width: float = Field(ge=0)
    """The distance over which a kink is rounded off."""
    wanted: Literal["values", "gaps", "slopes", "curvatures"]

    def __call__(self, codes: Codes, features: Floats) -> Floats:
        scores, targets = np.array(self.x) @ features, np.array([target(codes) for target in self.targets])
        widths = [self.width] if self.wanted in ("slopes", "curvatures") else []
        found: Any = getattr(LOSSES[self.loss](**self.parameters), self.wanted)(
            scores[:, None], targets[:, None], *widths
        )
        return np.where(np.isnan(scores.sum() + targets.sum()), np.nan, found.ravel())


class Formula(Model):
    """A vector: the features, times `matrix` if there is one. Call that v.

    With `scoring`, it is the loss's value or gap; or each slope times v; or each curvature times the upper triangle of
    vv', whose entries off the diagonal count sqrt(2) times. NaN counts as 0, so a record that lacks a value which a
    model needs adds nothing to it.
    """

    features: Features
    matrix: Matrix | None = None
    scoring: Scoring | None = None

    def __call__(self, codes: Codes) -> Floats:
        vector = features = np.array([feature(codes) for feature in self.features])
        if self.matrix is not None:
            vector = np.array(self.matrix) @ features
        if self.scoring is not None:
            if self.scoring.wanted == "curvatures":
                first, second = np.triu_indices(len(vector))
                vector = vector[first] * vector[second] * np.where(first == second, 1, math.sqrt(2))
            elif self.scoring.wanted != "slopes":
                vector = np.ones(1)
            vector = np.outer(self.scoring(codes, features), vector).ravel()
        return np.nan_to_num(np.asarray(vector, np.float64))


class Vector(Model):
    """The formula, clipped to `bound` in a norm, and divided by `scale`."""

    kind: Literal["vector"] = "vector"
    formula: Formula
    norm: Literal["1", "2", "inf"] = "inf"
    bound: float = Field(1.0, gt=0)
    scale: float = Field(1.0, gt=0)

    def __call__(self, codes: Codes) -> Array:
        limit = 1.0 if self.norm == "inf" else 1e100
        vector = np.clip(self.formula(codes) / self.bound, -limit, limit)
        return vector * (self.bound / self.scale / max(1.0, float(np.linalg.norm(vector, float(self.norm)))))


class Magnitude(Model):
    """One of `count` cells: twice log2 of the formula's length over `least`, rounded down."""

    kind: Literal["magnitude"] = "magnitude"
    formula: Formula
    least: float = Field(gt=0)
    count: int = Field(ge=1, le=MAX_CELLS)

    def __call__(self, codes: Codes) -> Array:
        half_octaves = 2 * np.log2(np.linalg.norm(self.formula(codes)) / self.least)
        return np.array([int(np.clip(half_octaves, 0, self.count - 1))])
