"""From noisy statistics to the rows of a result. It is all post-processing."""

from typing import Any

import numpy as np

from veilstat_app.releases.job import Result
from veilstat_app.sql.outputs import Slot, is_noisy
from veilstat_app.sql.select import Ordering, Select
from veilstat_core.arrays import Array, Floats
from veilstat_core.data.expressions import Expression
from veilstat_core.data.expressions.nodes import Constant
from veilstat_core.data.expressions.ranges import Range
from veilstat_core.data.rows import Rows
from veilstat_core.statistics.intervals import Interval
from veilstat_core.statistics.summary import Findings

RISK = 0.05


def result_of(select: Select, findings: Findings) -> Result:
    with np.errstate(all="ignore"):
        table = _Table(select, findings)
        chosen = table.chosen()
        columns = [table.cells(output, chosen) for output in select.outputs.values()]
    result: Result = {
        "columns": list(select.outputs),
        "estimates": [name for name, output in select.outputs.items() if is_noisy(output)],
        "rows": [dict(zip(select.outputs, cells, strict=True)) for cells in zip(*columns, strict=True)],
    }
    if select.summary.find_clips:
        result["clips"] = [
            {"of": select.spellings[x.expression].sql("duckdb"), "low": x.low, "high": x.high}
            for x in findings.clips.values()
        ]
    return result


class _Table:
    """Every group, before HAVING, ORDER BY and LIMIT."""

    def __init__(self, select: Select, findings: Findings) -> None:
        self._select = select
        self._estimators = dict(zip(select.aggregates, findings.estimators, strict=True))
        self._intervals = {slot: estimate(1 - RISK) for slot, estimate in self._estimators.items()}
        keys = zip(select.keys, select.summary.grouping.values(), strict=True)
        estimates = {slot.name: interval.value for slot, interval in self._intervals.items()}
        self._rows = Rows({slot.name: values for slot, values in keys} | estimates)

    def chosen(self) -> Array:
        """The groups to show, in order."""
        groups = np.flatnonzero(self._select.having.holds(self._rows))
        for ordering in reversed(self._select.order):
            groups = groups[np.argsort(self._ranks(ordering)[groups], kind="stable")]
        return groups[self._select.kept]

    def cells(self, output: Expression, groups: Array) -> list[Any]:
        if not is_noisy(output):
            return [output.shown(value) for value in output.numbers(self._rows)[groups].tolist()]
        if isinstance(output, Slot):
            found = Interval(*(part[groups] for part in self._intervals[output]))
        else:
            found = self._derived(output, groups)
        shown = output.shown
        return [
            {"value": shown(value), "low": shown(low), "high": shown(high)}
            for value, low, high in zip(*(part.tolist() for part in found), strict=True)
        ]

    def _derived(self, output: Expression, groups: Array) -> Interval:
        """The range of an expression while each of its aggregates keeps to an interval. They share the risk."""
        used = [slot for slot in self._estimators if slot.name in output.columns]
        intervals = {slot: self._estimators[slot](1 - RISK / len(used)) for slot in used}

        def ends(group: int) -> tuple[float, float]:
            known: dict[Expression, Range] = {
                slot: Range(float(found.low[group]), float(found.high[group])) for slot, found in intervals.items()
            }
            for slot in self._select.keys:
                known[slot] = Constant(self._rows[slot.name][group]).range
            reach = output.within(known)
            return (0.0, 0.0) if reach.empty else reach[:2]

        low, high = np.reshape([ends(group) for group in groups], (-1, 2)).T
        return Interval(np.clip(np.nan_to_num(output.numbers(self._rows)[groups]), low, high), low, high)

    def _ranks(self, ordering: Ordering) -> Floats:
        """Numbers that ascend in the wanted order. Texts go by code point."""
        values = ordering.by.numbers(self._rows)
        null = np.isnan(values)
        if ordering.by.labels:
            ranks = np.argsort(np.argsort(np.array(ordering.by.labels, object)))
            values = ranks[np.where(null, 0, values).astype(int)]
        return np.where(null, -np.inf if ordering.nulls_first else np.inf, -values if ordering.descending else values)
