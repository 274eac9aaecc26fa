"""Noisy counts between edges, which may differ from group to group."""

import numpy as np

from veilstat_core.arrays import Array, Floats
from veilstat_core.compiled import kernel, reads, writes
from veilstat_core.data.expressions.groups import Grouping
from veilstat_core.oracles.protocol import Oracle
from veilstat_core.queries.base import Predicate, RowFunction
from veilstat_core.queries.totals import Count, TotalsQuery
from veilstat_core.statistics.intervals import Noisy

UNGROUPED = Grouping()


@kernel(reads("float64"), reads("uint32"), reads("float64", 2), writes("uint32"))
def _place(values: Floats, groups: Array, edges: Floats, cells: Array) -> None:
    """A binary search with as many steps for one value as for another. NaN is given a cell past the last."""
    count, width = edges.shape
    for i in range(len(values)):
        value, group = values[i], min(np.int64(groups[i]), count - 1)
        first, left = 0, width
        while left > 1:
            half = left >> 1
            first += half * (edges[group, first + half - 1] < value)
            left -= half
        cell = group * (width + 1) + first + (edges[group, first] < value)
        cells[i] = cell if value == value else count * (width + 1)


def histogram(function: RowFunction, edges: Floats, where: Predicate | None, grouping: Grouping) -> TotalsQuery:
    """For ascending edges shaped (groups, k), the k + 1 counts of each group. A bin includes its upper edge."""
    edges = np.ascontiguousarray(edges, np.float64)

    def cells(values: Array, groups: Array) -> Array:
        out = np.empty(len(values), np.uint32)
        _place(np.ascontiguousarray(values, np.float64), groups.astype(np.uint32), edges, out)
        return out

    size = edges.size + len(edges)
    return TotalsQuery([Count()], lambda rows: cells(function(rows), grouping.places(rows)), size, where=where)


def counted(oracle: Oracle, query: TotalsQuery, share: float, groups: int = 1) -> Noisy:
    """A histogram's counts, shaped (groups, bins)."""
    return Noisy.totals(oracle.ask(query, share), oracle.population.people, (groups, -1)).as_counts()
