"""Expressions over a query's result: its group keys and its noisy aggregates. Evaluating them reads no row."""

import contextlib
from collections.abc import Sequence
from typing import Final

from sqlglot import exp

from veilstat_app.sql.aggregates import Aggregates, is_aggregate
from veilstat_app.sql.expressions import Translator
from veilstat_core.arrays import Floats
from veilstat_core.data.expressions import Expression
from veilstat_core.data.expressions.nodes import Field, Known, Type
from veilstat_core.data.expressions.ranges import ANY_VALUE, Range
from veilstat_core.data.rows import Rows
from veilstat_core.errors import Invalid
from veilstat_core.statistics.quantiles import Quantile
from veilstat_core.statistics.summary import Statistic

MAX_AGGREGATES = 50
_AGGREGATE = "aggregate"


class Slot(Expression):
    """A column of the result before HAVING: a key's value in each group, or an aggregate's estimate."""

    def __init__(self, name: str, kind: Type, limits: Range, labels: tuple[str, ...] = ()) -> None:
        self.name: Final = name
        self._limits = limits
        super().__init__(kind, (), name, labels)

    @property
    def columns(self) -> frozenset[str]:
        return frozenset([self.name])

    def numbers(self, rows: Rows) -> Floats:
        return rows[self.name]

    def _range(self, known: Known) -> Range:
        return self._limits


def is_noisy(output: Expression) -> bool:
    return any(name.startswith(_AGGREGATE) for name in output.columns)


class Outputs(Translator):
    """Translates SELECT, HAVING and ORDER BY, and collects the aggregates that they use."""

    def __init__(self, rows: Translator, keys: Sequence[Expression], where: Expression) -> None:
        super().__init__(rows.schema)
        self._rows, self.aggregates = rows, Aggregates(rows, where)
        self.keys = {key: Slot(f"key {n}", key.type, key.range, key.labels) for n, key in enumerate(keys)}
        self.statistics: dict[Statistic, Slot] = {}
        self.aliases: dict[str, Expression] = {}
        """The names, in lower case, that SELECT has given so far."""

    def build(self, node: exp.Expr) -> Expression:
        if is_aggregate(node):
            return self._slot(self.aggregates.statistic(node))
        if isinstance(node, exp.Column):
            return self._named(node)
        if any(not isinstance(key, Field) for key in self.keys) and not any(map(is_aggregate, node.walk())):
            with contextlib.suppress(Invalid):
                if key := self.keys.get(self._rows.build(node)):
                    return key
        return super().build(node)

    def _named(self, node: exp.Column) -> Expression:
        name, alias = self._rows.column_name(node), self.aliases.get(node.name.lower())
        if name in self.schema.columns and (key := self.keys.get(self._rows.value(node))):
            return key
        if alias is not None and not node.table:
            return alias
        self.schema.column(name)
        raise Invalid(
            f"Rows are never shown. Put {name} in GROUP BY, or in an aggregate such as COUNT({name}) or AVG({name})."
        )

    def _slot(self, statistic: Statistic) -> Slot:
        if statistic not in self.statistics:
            if len(self.statistics) == MAX_AGGREGATES:
                raise Invalid(f"A query may have at most {MAX_AGGREGATES} different aggregates.")
            dated = isinstance(statistic, Quantile) and statistic.variables[0].expression.type == "date"
            name = f"{_AGGREGATE} {len(self.statistics)}"
            self.statistics[statistic] = Slot(name, "date" if dated else "number", ANY_VALUE._replace(whole=dated))
        return self.statistics[statistic]
