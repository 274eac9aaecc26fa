"""Noisy counts between edges, which may differ from group to group."""

import numpy as np

from veilstat_core.arrays import Array, Floats
from veilstat_core.data.expressions.groups import Grouping
from veilstat_core.data.expressions.positions import positions
from veilstat_core.oracles.protocol import Oracle
from veilstat_core.queries.base import Predicate, RowFunction
from veilstat_core.queries.totals import Count, TotalsQuery
from veilstat_core.statistics.intervals import Noisy

UNGROUPED = Grouping()
_NO_CELL = np.uint32(2**31)


def histogram(function: RowFunction, edges: Floats, where: Predicate | None, grouping: Grouping) -> TotalsQuery:
    """For ascending edges shaped (groups, k), the k + 1 counts of each group. A bin includes its upper edge."""

    def cells(values: Array, groups: Array | None) -> Array:
        found: Array = positions(edges, values, groups) | np.isnan(values) * _NO_CELL
        return found

    return TotalsQuery(
        [Count()],
        lambda rows: cells(function(rows), grouping.places(rows) if grouping.keys else None),
        edges.size + len(edges),
        where=where,
    )


def counted(oracle: Oracle, query: TotalsQuery, share: float, groups: int = 1) -> Noisy:
    """A histogram's counts, shaped (groups, bins)."""
    return Noisy.totals(oracle.ask(query, share), oracle.population.people, (groups, -1)).as_counts()
