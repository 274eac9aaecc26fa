"""The operators and functions that SQL may use. Whatever is not here is refused."""

import fnmatch
import inspect
import math
import re
from collections.abc import Callable
from functools import partial
from itertools import pairwise

from veilstat_core.data.expressions import Expression, dates
from veilstat_core.data.expressions import operators as op
from veilstat_core.data.expressions.cases import case
from veilstat_core.data.expressions.conditions import all_of, any_of, compare, matching, missing, negation
from veilstat_core.data.expressions.nodes import Constant
from veilstat_core.data.expressions.types import expect
from veilstat_core.errors import Invalid, suggestion

Builder = Callable[..., Expression]
MAX_EDGES = 1_000
AGGREGATE_NAMES = (
    *("count", "count_if", "sum", "avg", "var_pop", "var_samp", "stddev_pop", "stddev_samp"),
    *("covar_pop", "covar_samp", "corr", "median", "quantile_cont", "quantile_disc"),
)


def number(value: Expression) -> float:
    if not isinstance(value, Constant) or value.type != "number" or value.null:
        raise Invalid("Expected a constant number.")
    return value.value


def _word(value: Expression) -> str:
    if not isinstance(value, Constant) or value.type != "text" or value.null:
        raise Invalid("Expected a text in single quotes.")
    return value.labels[0]


def _add(a: Expression, b: Expression) -> Expression:
    if "date" in (a.type, b.type):
        return dates.date_add(a, b) if a.type == "date" else dates.date_add(b, a)
    return op.ADD(a, b)


def _subtract(a: Expression, b: Expression) -> Expression:
    if "date" not in (a.type, b.type):
        return op.SUBTRACT(a, b)
    return dates.date_add(a, op.NEGATE(b)) if b.type == "number" else dates.date_diff("day", b, a)


def _log(first: Expression, second: Expression | None = None) -> Expression:
    if second is None:
        return op.LOG10(first)
    named: dict[Expression, op.Operator] = {Constant(2): op.LOG2, Constant(10): op.LOG10}
    return named[first](second) if first in named else op.DIVIDE(op.LN(second), op.LN(first))


def same(a: Expression, b: Expression) -> Expression:
    """IS NOT DISTINCT FROM."""
    equal = op.choose(op.COALESCE, [compare("=", a, b), Constant(0, "bool")])
    return any_of([equal, all_of([missing(a), missing(b)])])


def _like(text: Expression, pattern: Expression, flags: int = 0) -> Expression:
    # fnmatch builds a pattern that cannot backtrack without end.
    wild = _word(pattern).translate(str.maketrans({"%": "*", "_": "?", "*": "[*]", "?": "[?]", "[": "[[]"}))
    matcher = re.compile(fnmatch.translate(wild), flags)
    return matching(text, lambda label: bool(matcher.match(label)))


def _bins(value: Expression, first: Expression, *more: Expression) -> Expression:
    edges = [number(edge) for edge in (first, *more)]
    if len(edges) > MAX_EDGES or any(a >= b for a, b in pairwise(edges)):
        raise Invalid(f"BINS takes a value and up to {MAX_EDGES:,} ascending edges, as in BINS(age, 18, 40, 65).")
    return op.bucket(value, edges)


def _bin(value: Expression, width: Expression) -> Expression:
    if number(width) <= 0:
        raise Invalid("The width of a bin must be positive.")
    return op.binned(value, width)


def _width_bucket(value: Expression, low: Expression, high: Expression, count: Expression) -> Expression:
    if number(low) >= number(high) or number(count) < 1 or not count.range.whole:
        raise Invalid("Write WIDTH_BUCKET(value, low, high, count), with low below high and a whole count.")
    place = op.FLOOR(op.DIVIDE(op.MULTIPLY(op.SUBTRACT(value, low), count), op.SUBTRACT(high, low)))
    return op.ADD(op.AT_MOST(op.AT_LEAST(place, Constant(-1)), count), Constant(1))


def _unary(operator: op.Operator) -> Builder:
    return lambda value: operator(value)


def _choice(how: op.Operator) -> Builder:
    return lambda first, *more: op.choose(how, [first, *more])


def _rounder(how: op.Operator) -> Builder:
    return lambda value, digits=None: op.rounded(how, value, digits)


def _part(name: str) -> Builder:
    return lambda date: dates.date_part(name, date)


_UNARY = op.ABS, op.SIGN, op.FLOOR, op.CEIL, op.SQRT, op.CBRT, op.EXP, op.SIN, op.COS, op.TANH
_DATE_PARTS = "year", "quarter", "month", "week", "day", "dayofmonth", "dayofweek", "dayofyear"

FUNCTIONS: dict[str, Builder] = {
    **{operator.name: _unary(operator) for operator in _UNARY},
    **{name: _part(name) for name in _DATE_PARTS},
    **{how.name: _choice(how) for how in (op.LEAST, op.GREATEST, op.COALESCE)},
    **{how.name: _rounder(how) for how in (op.ROUND, op.TRUNC)},
    "ln": _unary(op.LN),
    "atan": _unary(op.ATAN),
    "log": _log,
    "pow": op.power,
    "mod": lambda a, b: op.REMAINDER(a, b),
    "pi": lambda: Constant(math.pi),
    "clamp": lambda value, low, high: op.AT_MOST(op.AT_LEAST(value, low), high),
    "if": lambda test, then, otherwise=None: case([(test, then)], otherwise),
    "nullif": lambda value, other: case([(compare("=", value, other), Constant(math.nan))], value),
    "bin": _bin,
    "bins": _bins,
    "width_bucket": _width_bucket,
    "isodow": _part("isodow"),
    "date_part": lambda part, date: dates.date_part(_word(part), date),
    "date_trunc": lambda date, unit: dates.date_trunc(_word(unit), date),
    "date_diff": lambda end, start, unit: dates.date_diff(_word(unit), start, end),
}
"""By the names that analysts write, with the arguments in sqlglot's order."""

_SIGNS = {"eq": "=", "neq": "<>", "lt": "<", "lte": "<=", "gt": ">", "gte": ">="}
BY_KEY: dict[str, Builder] = {
    **FUNCTIONS,
    **{key: partial(compare, sign) for key, sign in _SIGNS.items()},
    "add": _add,
    "sub": _subtract,
    "mul": op.multiply,
    "div": op.DIVIDE,
    "intdiv": lambda a, b: op.TRUNC(op.DIVIDE(a, b)),
    "neg": op.NEGATE,
    "not": negation,
    "between": lambda value, low, high: all_of([compare(">=", value, low), compare("<=", value, high)]),
    "nullsafeeq": same,
    "nullsafeneq": lambda a, b: negation(same(a, b)),
    "like": lambda text, pattern: _like(text, pattern),
    "ilike": lambda text, pattern: _like(text, pattern, re.IGNORECASE),
    "widthbucket": _width_bucket,
    "dayofweekiso": FUNCTIONS["isodow"],
    "weekofyear": FUNCTIONS["week"],
    "extract": FUNCTIONS["date_part"],
    "timestamptrunc": FUNCTIONS["date_trunc"],
    "datetrunc": lambda unit, date: dates.date_trunc(_word(unit), date),
    "datediff": FUNCTIONS["date_diff"],
}
"""Also by the names that sqlglot gives its nodes."""
_SIGNATURES = {key: inspect.signature(builder) for key, builder in BY_KEY.items()}


def builder_for(key: str, shown: str, arguments: int) -> Builder:
    """What builds the operator or function that sqlglot calls `key`, and the analyst `shown`."""
    if key not in BY_KEY:
        nearest = suggestion(shown, (name.upper() for name in (*FUNCTIONS, *AGGREGATE_NAMES)))
        raise Invalid(f"{shown[:50]} is not supported. {nearest}")
    try:
        _SIGNATURES[key].bind(*range(arguments))
    except TypeError:
        raise Invalid(f"{shown} does not take {arguments} argument{'s' * (arguments != 1)}.") from None
    return BY_KEY[key]


def cast(value: Expression, kind: str) -> Expression:
    """CAST, to a type as sqlglot names it."""
    if kind == "DATE":
        return expect("date", value)
    if kind == "BOOLEAN":
        return value if value.type == "bool" else compare("<>", expect("number", value), Constant(0))
    if kind in ("DOUBLE", "FLOAT"):
        return op.ADD(value, Constant(0)) if value.type == "bool" else expect("number", value)
    if kind in ("TINYINT", "SMALLINT", "INT", "BIGINT"):
        return op.ROUND_EVEN(value)
    raise Invalid("CAST works to DOUBLE, INTEGER, BOOLEAN and DATE.")
