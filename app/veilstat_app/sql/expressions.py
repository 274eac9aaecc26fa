"""From a sqlglot tree to an expression over the declared columns."""

import math
from collections.abc import Collection

from sqlglot import exp

from veilstat_app.sql import functions
from veilstat_app.sql.shapes import Numbers
from veilstat_app.sql.syntax import Located, blaming, parse_tree, refusal
from veilstat_core.data.expressions import Expression, conditions
from veilstat_core.data.expressions.cases import case
from veilstat_core.data.expressions.dates import date_add
from veilstat_core.data.expressions.nodes import MAX_STEPS, Constant, Field, Type
from veilstat_core.data.expressions.operators import NEGATE
from veilstat_core.data.expressions.types import expect
from veilstat_core.data.schema import Schema
from veilstat_core.errors import Invalid

_MAX_WORK = 4 * MAX_STEPS


def parse_condition(text: str, schema: Schema) -> Expression:
    """A condition, whose `holds` is the predicate."""
    return Translator(schema).condition(parse_tree(text))


def arguments(node: exp.Expr) -> list[exp.Expr]:
    """A function's or an operator's operands, in the order in which sqlglot declares them."""
    given = (node.args.get(name) for name in node.arg_types)
    each = (item for value in given for item in (value if isinstance(value, list) else [value]))
    listed = [item for item in each if isinstance(item, exp.Expr)]
    return list(node.expressions) if isinstance(node, exp.Anonymous) else listed


def function_key(node: exp.Expr) -> str:
    return node.name.lower() if isinstance(node, exp.Anonymous) else node.key


class Translator:
    """Translates the parts of one text. Every refusal names its place."""

    def __init__(self, schema: Schema, tables: Collection[str] = (), numbers: Numbers | None = None) -> None:
        """`tables` are the names, in lower case, that may stand before a column's."""
        self.schema, self._tables, self._numbers, self._work = schema, tables, numbers or {}, 0

    def number(self, node: exp.Expr) -> Expression:
        return self._typed("number", node)

    def condition(self, node: exp.Expr) -> Expression:
        return self._typed("bool", node)

    def value(self, node: exp.Expr) -> Expression:
        """An expression of any type."""
        try:
            built = self.build(node)
        except Located:
            raise
        except conditions.UnknownLabel as error:
            spelt = (literal for literal in node.find_all(exp.Literal) if literal.this == error.label)
            raise refusal(next(spelt, node), str(error)) from None
        except Invalid as error:
            raise refusal(node, str(error)) from None
        self._work += built.steps - sum(operand.steps for operand in built.operands) + len(built.labels) // 500
        if self._work > _MAX_WORK:
            raise refusal(node, f"The SQL takes more than {_MAX_WORK:,} operations in all. Simplify it.")
        return built

    def column_name(self, node: exp.Column) -> str:
        """The name as the schema spells it, if it has one like it."""
        if node.args.get("db") or (node.table and node.table.lower() not in self._tables):
            raise Invalid(f"There is no table {node.table[:100]!r} here. Write the column's name alone.")
        name, unit = node.name, self.schema.privacy_unit
        if name in self.schema.columns:
            return name
        declared = [*self.schema.columns, *([unit.column] if unit else [])]
        return next((known for known in declared if known.casefold() == name.casefold()), name)

    def build(self, node: exp.Expr) -> Expression:
        """`value`, but for the place of a refusal. A subclass gives some nodes another meaning."""
        match node:
            case exp.Column():
                name = self.column_name(node)
                if name not in self.schema.columns and node.this.args.get("quoted") and self._is_label(name):
                    raise Invalid(f"There is no column {name!r}. A category's value goes in single quotes.")
                return Field(name, self.schema.column(name))
            case exp.Literal() | exp.Var():
                text = self._numbers.get(id(node), node.name)
                return Constant(_finite(text)) if node.is_number else Constant.of_text(text)
            case exp.Boolean():
                return Constant(node.this, "bool")
            case exp.Null():
                return Constant(math.nan)
            case exp.Paren():
                return self.value(node.this)
            case exp.And() | exp.Or():
                terms = [self.condition(term) for term in node.flatten(unnest=False)]
                return conditions.all_of(terms) if isinstance(node, exp.And) else conditions.any_of(terms)
            case exp.In() if node.expressions:
                return conditions.among(self.value(node.this), [self.value(item) for item in node.expressions])
            case exp.Is() if isinstance(node.expression, exp.Null):
                return conditions.missing(self.value(node.this), not node.args.get("negate"))
            case exp.Is():
                return functions.same(self.condition(node.this), self.condition(node.expression))
            case exp.Case():
                return self._case(node)
            case exp.Cast() if not node.args.get("format") and not node.args.get("default"):
                return functions.cast(self.value(node.this), node.to.this.name)
            case exp.Add() | exp.Sub() if isinstance(node.expression, exp.Interval):
                return self._shifted(node.this, node.expression, back=isinstance(node, exp.Sub))
        return self._call(node)

    def _is_label(self, text: str) -> bool:
        return any(column.type == "category" and text in column.values for column in self.schema.columns.values())

    def _call(self, node: exp.Expr) -> Expression:
        if isinstance(node, exp.Window):
            raise Invalid("Window functions are not supported. Use GROUP BY.")
        if isinstance(node, exp.AggFunc | exp.Filter | exp.WithinGroup):
            raise Invalid("An aggregate cannot stand here. To filter on one, use HAVING.")
        if not (isinstance(node, exp.Func) or node.key in functions.BY_KEY) or node.args.get("symmetric"):
            raise Invalid(
                "This form is not supported. Use + - * / // % **, comparisons, AND, OR, NOT, IN (a list), BETWEEN, "
                "LIKE, IS NULL, CASE, CAST and functions."
            )
        shown = node.name.upper() if isinstance(node, exp.Anonymous) else node.key.upper()
        operands = arguments(node)
        built = functions.builder_for(function_key(node), shown, len(operands))(*map(self.value, operands))
        return conditions.negation(built) if node.args.get("negate") else built

    def _case(self, node: exp.Case) -> Expression:
        subject = None if node.this is None else self.value(node.this)

        def test(when: exp.Expr) -> Expression:
            return self.condition(when) if subject is None else conditions.compare("=", subject, self.value(when))

        branches = [(test(branch.this), self.value(branch.args["true"])) for branch in node.args["ifs"]]
        return case(branches, self.value(node.args["default"]) if node.args.get("default") else None)

    def _shifted(self, date: exp.Expr, interval: exp.Interval, back: bool) -> Expression:
        amount = interval.this
        if amount is None or interval.unit is None:
            raise Invalid("Write an interval as INTERVAL 3 MONTH.")
        count = Constant(_finite(amount.name)) if amount.is_string else self.number(amount)
        return date_add(self.value(date), NEGATE(count) if back else count, interval.unit.name)

    def _typed(self, kind: Type, node: exp.Expr) -> Expression:
        value = self.value(node)
        with blaming(node):
            return expect(kind, value)


def _finite(text: str) -> float:
    try:
        if math.isfinite(value := float(text)):
            return value
    except ValueError:
        pass
    raise Invalid(f"{text[:50]!r} is not a finite number.")
