"""From an aggregate in a sqlglot tree to a statistic."""

from collections.abc import Callable
from functools import partial

from sqlglot import exp

from veilstat_app.sql.expressions import Translator, arguments, function_key
from veilstat_app.sql.functions import AGGREGATE_NAMES, number
from veilstat_core.data.expressions import Expression
from veilstat_core.data.expressions.conditions import all_of, missing
from veilstat_core.data.expressions.logic import together
from veilstat_core.data.expressions.nodes import TRUE
from veilstat_core.data.expressions.types import expect
from veilstat_core.errors import Invalid
from veilstat_core.queries.base import check_bound
from veilstat_core.statistics.covariances import Correlation, Covariance
from veilstat_core.statistics.moments import Mean, Moment, RowCount, ValueSum
from veilstat_core.statistics.quantiles import Quantile
from veilstat_core.statistics.summary import Statistic
from veilstat_core.statistics.totals import Variable

_FARTHEST_QUANTILE = 1e100

_MOMENTS: dict[str, tuple[Callable[..., Moment], tuple[int, ...]]] = {
    "sum": (ValueSum, (0,)),
    "avg": (Mean, (0,)),
    "mean": (Mean, (0,)),
    "variancepop": (Covariance, (0, 0)),
    "variance": (partial(Covariance, sample=True), (0, 0)),
    "stddevpop": (partial(Covariance, root=True), (0, 0)),
    "stddevsamp": (partial(Covariance, sample=True, root=True), (0, 0)),
    "stddev": (partial(Covariance, sample=True, root=True), (0, 0)),
    "covarpop": (Covariance, (0, 1)),
    "covarsamp": (partial(Covariance, sample=True), (0, 1)),
    "corr": (Correlation, (0, 1)),
}
"""By sqlglot's name: what builds the statistic, and which arguments are its variables."""
_IS_DISCRETE = {"percentilecont": False, "percentiledisc": True, "quantile": True, "approxquantile": False}
_INSTEAD = {
    "min": "MIN would show one person's value. Ask for a low quantile, as in QUANTILE_CONT(x, 0.01).",
    "max": "MAX would show one person's value. Ask for a high quantile, as in QUANTILE_CONT(x, 0.99).",
    "mode": "For the most common value, write SELECT x, COUNT(*) AS n ... GROUP BY x ORDER BY n DESC LIMIT 1.",
}


def is_aggregate(node: exp.Expr) -> bool:
    return isinstance(node, exp.AggFunc | exp.Filter | exp.WithinGroup) or function_key(node) == "mean"


class Aggregates:
    """Translates the aggregates of one query, whose WHERE narrows their variables."""

    def __init__(self, rows: Translator, where: Expression) -> None:
        self._rows, self._known = rows, where.implies()
        self.spellings: dict[Expression, exp.Expr] = {}
        """How the analyst wrote each variable."""

    def statistic(self, node: exp.Expr) -> Statistic:
        kept = TRUE
        if isinstance(node, exp.Filter):
            node, kept = node.this, self._rows.condition(node.expression.this)
        key, given = _call(node)
        if key == "count":
            return self._count(given, kept)
        if any(isinstance(argument, exp.Distinct) for argument in given):
            raise Invalid("DISTINCT works only in COUNT(DISTINCT id), with the column that identifies a person.")
        if key == "countif" and len(given) == 1:
            return RowCount(all_of([kept, self._rows.condition(given[0])]))
        if key == "median" and len(given) == 1:
            return self._quantile(given[0], 0.5, kept, discrete=False)
        if key in _IS_DISCRETE:
            if (
                len(given) != 2
                or isinstance(given[1], exp.Array)
                or not 0 <= (q := number(self._rows.value(given[1]))) <= 1
            ):
                raise Invalid("Write QUANTILE_CONT(x, 0.9), with one level from 0 to 1. Repeat it for more levels.")
            return self._quantile(given[0], q, kept, _IS_DISCRETE[key])
        if key not in _MOMENTS:
            listed = ", ".join(AGGREGATE_NAMES).upper()
            raise Invalid(_INSTEAD.get(key, f"This aggregate is not supported. Choose from {listed}."))
        build, positions = _MOMENTS[key]
        if len(given) != max(positions) + 1:
            raise Invalid(f"This aggregate takes {'two arguments' if max(positions) else 'one argument'}.")
        variables = [self._variable(argument, kept) for argument in given]
        for variable in variables:
            expect("number", variable.expression)
            check_bound(2 * variable.reach)
        where = self._present(kept, [variable.expression for variable in variables])
        return build(where, tuple(variables[position] for position in positions))

    def _count(self, given: list[exp.Expr], kept: Expression) -> RowCount:
        if len(given) > 1:
            raise Invalid("COUNT takes *, one expression, or DISTINCT and the column that identifies a person.")
        if not given or given[0] == exp.Star():
            return RowCount(kept)
        if not isinstance(given[0], exp.Distinct):
            return RowCount(self._present(kept, [self._rows.value(given[0])]))
        unit = self._rows.schema.privacy_unit
        if unit is None:
            raise Invalid(
                "Here each row is a person: count them with COUNT(*). To see which values occur, use GROUP BY."
            )
        if [isinstance(item, exp.Column) and self._rows.column_name(item) for item in arguments(given[0])] != [
            unit.column
        ]:
            raise Invalid(f"Only COUNT(DISTINCT {unit.column}) works. To see which values occur, use GROUP BY.")
        return RowCount(kept, distinct=True)

    def _quantile(self, node: exp.Expr, level: float, kept: Expression, discrete: bool) -> Quantile:
        """A quantile needs no bounds: wide ones only lengthen the search."""
        x = self._variable(node, kept)
        if x.expression.type != "date":
            expect("number", x.expression)
        low, high = (min(max(end, -_FARTHEST_QUANTILE), _FARTHEST_QUANTILE) for end in (x.low, x.high))
        return Quantile(kept, (Variable(x.expression, low, high),), level, discrete or x.expression.type == "date")

    def _variable(self, node: exp.Expr, kept: Expression) -> Variable:
        value = self._rows.value(node)
        self.spellings[value] = node
        found = value.within(together(self._known, kept.implies()))
        return Variable(value, 0.0, 0.0) if found.empty else Variable(value, found.low, found.high)

    def _present(self, kept: Expression, values: list[Expression]) -> Expression:
        """`kept`, less the rows where a value is NULL. Leaving out a needless test lets aggregates share a count."""
        known = together(self._known, kept.implies())
        return all_of([kept, *(missing(value, False) for value in values if value.within(known).nullable)])


def _call(node: exp.Expr) -> tuple[str, list[exp.Expr]]:
    """An aggregate's name and arguments, with PERCENTILE_CONT(q) WITHIN GROUP (ORDER BY x) as QUANTILE_CONT(x, q)."""
    if not isinstance(node, exp.WithinGroup):
        return function_key(node), arguments(node)
    order = node.expression.expressions if node.expression else []
    if node.this.key not in _IS_DISCRETE or len(order) != 1 or order[0].args.get("desc"):
        raise Invalid("Write PERCENTILE_CONT(0.9) WITHIN GROUP (ORDER BY x), in ascending order.")
    return node.this.key, [order[0].this, *arguments(node.this)]
