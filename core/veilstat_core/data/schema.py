"""What a steward declares about a table. All of it is public.

Every column is stored as numbers between `low` and `high`: a category as its position, a bool as 0 or 1, a date as
days since 1970. NULL is NaN in a float column and `high + 1` in any other.
"""

import datetime
from collections import Counter
from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, StringConstraints, model_validator

from veilstat_core.errors import Invalid, suggestion
from veilstat_core.model import Model

MAX_COLUMNS = 2_000
MAX_CATEGORIES = 30_000
MAX_ROWS_PER_PERSON = 10_000
EPOCH = datetime.date(1970, 1, 1)

# "=" is kept out because a model's coefficients are named "column=level".
ColumnName = Annotated[str, StringConstraints(max_length=128, pattern=r"^[^\s=\x00]([^=\x00-\x1f]*[^\s=\x00])?$")]
Label = Annotated[str, StringConstraints(min_length=1, max_length=256, pattern=r"^[^\x00]*$")]
ExactInt = Annotated[int, Field(ge=-(10**15), le=10**15)]
SafeFloat = Annotated[float, Field(ge=-1e30, le=1e30)]


class _Column(Model):
    nullable: bool = False
    description: str | None = Field(None, max_length=2_000)
    unit: str | None = Field(None, max_length=100)

    @property
    def low(self) -> float:
        return 0

    @property
    def high(self) -> float:
        return 1

    @property
    def null(self) -> float:
        """The stored stand-in for NULL."""
        return self.high + 1

    @property
    def dtype(self) -> np.dtype[Any]:
        """The narrowest type that holds every stored value."""
        return np.min_scalar_type(-int(max(abs(self.low), abs(self.null))) - 1)

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low > self.high:
            raise ValueError("min is above max")
        return self


class IntColumn(_Column):
    type: Literal["int"] = "int"
    min: ExactInt
    max: ExactInt

    @property
    def low(self) -> int:
        return self.min

    @property
    def high(self) -> int:
        return self.max


class FloatColumn(_Column):
    type: Literal["float"] = "float"
    min: SafeFloat
    max: SafeFloat

    @property
    def low(self) -> float:
        return self.min

    @property
    def high(self) -> float:
        return self.max

    @property
    def null(self) -> float:
        return np.nan

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(np.float64)


class DateColumn(_Column):
    type: Literal["date"] = "date"
    min: datetime.date
    max: datetime.date

    @property
    def low(self) -> int:
        return (self.min - EPOCH).days

    @property
    def high(self) -> int:
        return (self.max - EPOCH).days


class BoolColumn(_Column):
    type: Literal["bool"] = "bool"


class CategoryColumn(_Column):
    type: Literal["category"] = "category"
    values: tuple[Label, ...] = Field(min_length=1, max_length=MAX_CATEGORIES)

    @property
    def high(self) -> int:
        return len(self.values) - 1

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        _refuse_repeats(self.values, "category")
        return self


Column = Annotated[IntColumn | FloatColumn | DateColumn | BoolColumn | CategoryColumn, Field(discriminator="type")]


class PrivacyUnit(Model):
    column: ColumnName
    """The column that says whose row it is. It is not declared among the columns, and its values are not kept."""
    max_rows: int = Field(ge=1, le=MAX_ROWS_PER_PERSON)
    """Rows kept for each person. Noise grows in proportion."""


class Schema(Model):
    columns: dict[ColumnName, Column] = Field(min_length=1, max_length=MAX_COLUMNS)
    privacy_unit: PrivacyUnit | None = None
    """Without it, each row is a person."""

    @property
    def max_rows(self) -> int:
        return self.privacy_unit.max_rows if self.privacy_unit else 1

    def column(self, name: str) -> Column:
        """The declared column of that name, or `Invalid` with the nearest name."""
        if name in self.columns:
            return self.columns[name]
        if self.privacy_unit and name == self.privacy_unit.column:
            raise Invalid(f"{name!r} identifies a person, and can only be used as COUNT(DISTINCT {name}).")
        raise Invalid(f"There is no column {name[:200]!r}. {suggestion(name, self.columns)}")

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        names = [name.casefold() for name in self.columns]
        _refuse_repeats(names, "column name (letter case aside)")
        if self.privacy_unit and self.privacy_unit.column.casefold() in names:
            raise ValueError(f"{self.privacy_unit.column!r} identifies a person: leave it out of the columns")
        return self


def _refuse_repeats(words: Iterable[str], what: str) -> None:
    word, times = Counter(words).most_common(1)[0]
    if times > 1:
        raise ValueError(f"the {what} {word!r} is declared twice")
