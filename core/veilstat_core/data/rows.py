"""A batch of rows, column by column."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from veilstat_core.arrays import Array, Floats
from veilstat_core.data.schema import Column


@dataclass(frozen=True, eq=False)
class Rows:
    """Coded columns of equal length, as `schema` describes them, and perhaps the floats' `ranks`.

    A library user's column may also be a matrix.
    """

    columns: Mapping[str, Array]
    people: Array | None = None
    """For each row, its person's number: ascending, in steps of 0 or 1. None when each row is a person."""

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def __getitem__(self, name: str) -> Array:
        return self.columns[name]

    @property
    def headcount(self) -> int:
        """How many people the rows belong to."""
        if self.people is None or not len(self):
            return len(self)
        return int(self.people[-1] - self.people[0]) + 1

    def numbers(self, name: str, column: Column) -> Floats:
        """A column as floats, with NaN for NULL."""
        stored = self.columns[name]
        if column.nullable and column.type != "float":
            return np.where(stored == column.null, np.nan, stored.astype(np.float64))
        return stored.astype(np.float64, copy=False)

    def split(self, length: int) -> Iterator["Rows"]:
        """Consecutive views of about `length` rows. No person is split."""
        total, start = len(self), 0
        if total <= length:
            yield self
            return
        while start < total:
            stop = min(start + length, total)
            if self.people is not None:
                stop = int(np.searchsorted(self.people, self.people[stop - 1], side="right"))
            people = None if self.people is None else self.people[start:stop]
            yield Rows({name: values[start:stop] for name, values in self.columns.items()}, people)
            start = stop
