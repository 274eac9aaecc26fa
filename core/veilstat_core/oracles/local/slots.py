"""The secret, uniform assignment of people to a public number of slots."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from veilstat_core.arrays import Array, Ints
from veilstat_core.compiled import kernel, reads, writes
from veilstat_core.data.rows import Rows
from veilstat_core.privacy.randomizers.response import uniform_below

_DRAWS_AT_ONCE = 2**16


@kernel(reads("int64"), writes("uint32"))
def _draw(picks: Ints, waiting: Array) -> int:
    """Steps of a Fisher-Yates shuffle that move people to the end of `waiting`. A pick past them is padding."""
    left = len(waiting)
    for pick in picks:
        if pick < left:
            left -= 1
            waiting[pick], waiting[left] = waiting[left], waiting[pick]
    return left


@dataclass(frozen=True)
class Cohort:
    members: Sequence[Array]
    """For each partition, the positions of its people who are in the cohort, ascending."""
    padding: int
    """The slots that hold nobody."""


class Slots:
    """People and padding in a uniformly random order, drawn as far as it is needed. Nobody is handed out twice."""

    def __init__(self, headcounts: Sequence[int], count: int) -> None:
        self._starts = np.cumsum([0, *headcounts]).astype(np.uint32)
        self._waiting = np.arange(self._starts[-1], dtype=np.uint32)
        self._left = max(count, len(self._waiting))
        self._next_people(self._left - count)

    def next_cohort(self, slots: int) -> Cohort:
        people = np.sort(self._next_people(slots))
        cuts = np.searchsorted(people, self._starts).tolist()
        members = [people[low:high] - start for low, high, start in zip(cuts, cuts[1:], self._starts, strict=False)]
        return Cohort(members, slots - len(people))

    def _next_people(self, slots: int) -> Array:
        waiting, stop = self._waiting, self._left - slots
        unpicked = len(waiting) if stop else 0
        for left in range(self._left, stop, -_DRAWS_AT_ONCE) if stop else ():
            bounds = np.arange(left, max(stop, left - _DRAWS_AT_ONCE), -1)
            unpicked = _draw(uniform_below(bounds, len(bounds)), waiting[:unpicked])
        self._waiting, self._left = waiting[:unpicked], stop
        return waiting[unpicked:]


class _Gathered(Mapping[str, Array]):
    """Some rows of each column, copied only when the column is first read."""

    def __init__(self, columns: Mapping[str, Array], positions: Array) -> None:
        self._columns, self.positions = columns, positions.astype(np.intp, copy=False)
        self._copied: dict[str, Array] = {}

    def __getitem__(self, name: str) -> Array:
        if name not in self._copied:
            self._copied[name] = np.asarray(self._columns[name]).take(self.positions, axis=0)
        return self._copied[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)


@dataclass(frozen=True, eq=False)
class _SomeRows(Rows):
    columns: _Gathered

    def __len__(self) -> int:
        return len(self.columns.positions)


def rows_of(rows: Rows, members: Array, length: int) -> Iterator[Rows]:
    """The rows of these people of a partition, in batches of about `length` rows that split no person."""
    if rows.people is None:
        for start in range(0, len(members), length):
            yield _SomeRows(_Gathered(rows.columns, members[start : start + length]))
    elif len(members):
        numbers = members.astype(rows.people.dtype) + rows.people[0]
        firsts = np.searchsorted(rows.people, numbers)
        counts = np.searchsorted(rows.people, numbers, side="right") - firsts
        people = np.repeat(np.arange(len(members)), counts)
        positions = np.arange(len(people)) + (firsts - (np.cumsum(counts) - counts))[people]
        for batch in Rows({"position": positions}, people).split(length):
            yield _SomeRows(_Gathered(rows.columns, batch["position"]), batch.people)
