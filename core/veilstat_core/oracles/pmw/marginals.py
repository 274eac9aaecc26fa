"""The warm start's queries: several marginals in one scan, and how far each is from a public guess.

Sensitivity: a row falls in at most one cell of a marginal, so a person with m rows moves its counts by at most m, in
l1 and so in l2. By the triangle inequality, the l1 distance from those counts to fixed whole numbers also moves by at
most m. Every marginal is a part of its own, and pays for itself: no choice among them is sold at a discount.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from veilstat_core.arrays import Array, Floats, Ints
from veilstat_core.compiled import kernel, reads, writes
from veilstat_core.data.rows import Rows
from veilstat_core.oracles.protocol import Oracle
from veilstat_core.queries.base import Part, Query, RowFunction

MAX_ORDER = 3


@dataclass(frozen=True, eq=False)
class Marginal:
    """A table of counts over up to three columns."""

    bins: Mapping[int, Ints]
    """For each of its axes, by number: the bin of each of that axis's cells."""
    weight: float = 1.0

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(int(bins.max()) + 1 for bins in self.bins.values())

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@kernel(*[reads("uint16"), reads("int64")] * MAX_ORDER, writes("int64"))
def _count(a: Array, by_a: Ints, b: Array, by_b: Ints, c: Array, by_c: Ints, counts: Ints) -> None:
    for i in range(len(a)):
        counts[by_a[a[i]] + by_b[b[i]] + by_c[c[i]]] += 1


@dataclass(frozen=True, eq=False)
class Marginals(Query):
    """The marginals' counts, end to end. It serves the central oracle alone, and has no weights or condition."""

    cells: Sequence[RowFunction]
    """For each axis, a row's cell."""
    marginals: Sequence[Marginal]

    @property
    def size(self) -> int:
        return sum(part.size for part in self.parts(1))

    @property
    def ball(self) -> tuple[float, float]:
        return 1, len(self.marginals)

    def parts(self, max_rows: int) -> Sequence[Part]:
        return [Part(marginal.size, 1.0, max_rows, max_rows, marginal.weight) for marginal in self.marginals]

    def dense(self, rows: Rows) -> Floats:
        return np.array([self.sums(row) for row in Rows(rows.columns).split(1)], float)

    def sums(self, rows: Rows, weights: Floats | None = None) -> Ints:
        if weights is not None or self.where is not None:
            raise ValueError("marginals count every row once")
        lengths = {axis: len(bins) for marginal in self.marginals for axis, bins in marginal.bins.items()}
        cells = {axis: np.minimum(self.cells[axis](rows).astype(np.uint16), n - 1) for axis, n in lengths.items()}
        unused = [np.zeros(len(rows), np.uint16), np.zeros(1, np.int64)]
        tables = [np.zeros(marginal.size, np.int64) for marginal in self.marginals]
        for marginal, counts in zip(self.marginals, tables, strict=True):
            arguments: list[Array] = []
            for place, (axis, bins) in enumerate(marginal.bins.items()):
                arguments += [cells[axis], bins * math.prod(marginal.shape[place + 1 :])]
            _count(*arguments, *unused * (MAX_ORDER - len(marginal.bins)), counts)
        return np.concatenate(tables)


@dataclass(frozen=True, eq=False)
class Misfits(Marginals):
    """For each marginal, the l1 distance between its counts and `guess`."""

    guess: Ints

    def parts(self, max_rows: int) -> Sequence[Part]:
        count = len(self.marginals)
        return [Part(count, 1.0, max_rows * count, max_rows * math.sqrt(count))]

    def finish(self, total: Ints) -> Ints:
        starts = np.cumsum([0, *(marginal.size for marginal in self.marginals[:-1])])
        distances: Ints = np.add.reduceat(abs(total - self.guess), starts)
        return distances


def measure(oracle: Oracle, query: Marginals, share: float) -> list[tuple[Floats, float]]:
    """For each part, its noisy values in rows, and their noise's deviation."""
    answer, people = oracle.ask(query, share), oracle.population.people
    ends = np.cumsum([part.size for part in query.parts(1)])
    values = np.split(answer.value * people, ends[:-1])
    return list(zip(values, answer.error.deviation[ends - 1] * people, strict=True))
