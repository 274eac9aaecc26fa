"""From the text of a SELECT to its plan: what to ask an oracle, and how to show the answers."""

from dataclasses import dataclass
from typing import NamedTuple

from sqlglot import exp

from veilstat_app.sql.aggregates import is_aggregate
from veilstat_app.sql.expressions import Translator
from veilstat_app.sql.outputs import Outputs, Slot, is_noisy
from veilstat_app.sql.shapes import parse_query
from veilstat_app.sql.syntax import blaming, refusal, selected_texts
from veilstat_core.data.expressions import Expression
from veilstat_core.data.expressions.groups import Grouping, Key
from veilstat_core.data.expressions.nodes import TRUE
from veilstat_core.data.schema import Schema
from veilstat_core.statistics.summary import Summary

MAX_OUTPUTS = 100
MAX_KEYS = 16
MAX_KEY_STEPS = 300
"""Listing a key's values costs far more for each operation than translating it does."""
_CLAUSES = {"expressions", "from_", "where", "group", "having", "order", "limit", "offset"}
_INSTEAD = {
    "joins": "A query reads one dataset. Have the steward join the tables before the upload.",
    "distinct": "In place of SELECT DISTINCT x, write SELECT x, COUNT(*) ... GROUP BY x.",
}


class Ordering(NamedTuple):
    by: Expression
    descending: bool
    nulls_first: bool


@dataclass(frozen=True)
class Select:
    summary: Summary
    keys: list[Slot]
    aggregates: list[Slot]
    """Where the values of the summary's keys and statistics go."""
    outputs: dict[str, Expression]
    having: Expression
    order: list[Ordering]
    kept: slice
    spellings: dict[Expression, exp.Expr]


def parse_select(text: str, dataset: str, schema: Schema, find_clips: bool = False) -> Select:
    tree, numbers = parse_query(text)
    rows = Translator(schema, _table_names(tree, dataset), numbers)
    items: list[exp.Expr] = tree.expressions
    if not 1 <= len(items) <= MAX_OUTPUTS:
        raise refusal(tree, f"SELECT takes from 1 to {MAX_OUTPUTS} columns.")
    if star := next((item for item in items if item.is_star), None):
        raise refusal(star, "Rows are never shown. Select aggregates, as in SELECT COUNT(*).")
    where = rows.condition(tree.args["where"].this) if tree.args.get("where") else TRUE
    grouping = _grouping(tree, rows, where)

    results = Outputs(rows, [key.expression for key in grouping.keys], where)
    outputs: dict[str, Expression] = {}
    for item, name in zip(items, _names(items, text), strict=True):
        if name.lower() in results.aliases:
            raise refusal(item, f"Two columns are called {name[:100]!r}. Give one another name with AS.")
        outputs[name] = results.aliases[name.lower()] = results.value(item.unalias())
        if outputs[name].type in ("text", "bool") and is_noisy(outputs[name]):
            raise refusal(item, "A column made from aggregates must be a number. To filter on one, use HAVING.")
    having = results.condition(tree.args["having"].this) if tree.args.get("having") else TRUE
    order = _order(tree, results, list(outputs.values()))
    if not results.statistics:
        raise refusal(items[0], "Select at least one aggregate, such as COUNT(*).")
    start, length = _whole_number(tree.args.get("offset")) or 0, _whole_number(tree.args.get("limit"))
    return Select(
        Summary(list(results.statistics), where, grouping, find_clips),
        list(results.keys.values()),
        list(results.statistics.values()),
        outputs,
        having,
        order,
        slice(start, None if length is None else start + length),
        results.aggregates.spellings,
    )


def _table_names(tree: exp.Expr, dataset: str) -> set[str]:
    """What the query may call its table, once every clause is known to be supported."""
    if not isinstance(tree, exp.Select):
        raise refusal(tree, "Write one plain SELECT.")
    for clause, given in tree.args.items():
        if given and clause not in _CLAUSES:
            place = given[0] if isinstance(given, list) else given
            usual = "This clause is not supported. Use SELECT, FROM, WHERE, GROUP BY, HAVING, ORDER BY and LIMIT."
            raise refusal(place if isinstance(place, exp.Expr) else tree, _INSTEAD.get(clause, usual))
    table = tree.args["from_"].this if tree.args.get("from_") else tree
    plain = isinstance(table, exp.Table) and isinstance(table.this, exp.Identifier) and not table.alias_column_names
    if not plain or _has_more(table, "this", "alias") or table.name.lower() != dataset.lower():
        raise refusal(table, f"The query must read this dataset: write FROM {exp.to_identifier(dataset).sql()}.")
    return {dataset.lower(), table.alias.lower()}


def _names(items: list[exp.Expr], text: str) -> list[str]:
    """A column is called by its alias, or else as it was written."""
    names = [item.output_name if isinstance(item, exp.Alias | exp.Column) else "" for item in items]
    written = {} if all(names) else dict(enumerate(selected_texts(text)))
    return [name or written.get(place, f"column {place + 1}") for place, name in enumerate(names)]


def _grouping(tree: exp.Expr, rows: Translator, where: Expression) -> Grouping:
    group, items = tree.args.get("group"), tree.expressions
    if group is None:
        return Grouping()
    if _has_more(group, "expressions", "all"):
        raise refusal(group, "GROUP BY takes columns, aliases, positions, expressions or ALL.")
    terms = group.expressions
    if group.args.get("all"):
        terms = [item.unalias() for item in items if not any(map(is_aggregate, item.walk()))]
    aliases = {item.alias.lower(): item.this for item in items if isinstance(item, exp.Alias)}
    keys: dict[Expression, Key] = {}
    grouping = Grouping()
    for term in terms:
        if term.parent is group and term.is_int:
            term = items[_position(term, len(items))].unalias()
        elif isinstance(term, exp.Column):
            with blaming(term):
                term = term if rows.column_name(term) in rows.schema.columns else aliases.get(term.name.lower(), term)
        expression = rows.value(term)
        if len(keys) == MAX_KEYS or sum(key.steps for key in (*keys, expression)) > MAX_KEY_STEPS:
            raise refusal(term, f"GROUP BY takes at most {MAX_KEYS} keys, of {MAX_KEY_STEPS} operations in all.")
        if expression in keys:
            continue
        with blaming(term):
            keys[expression] = Key(expression, where.implies())
            grouping = Grouping(list(keys.values()))
    return grouping


def _order(tree: exp.Expr, results: Outputs, outputs: list[Expression]) -> list[Ordering]:
    def meaning(term: exp.Expr) -> list[Expression]:
        if term.is_int:
            return [outputs[_position(term, len(outputs))]]
        if isinstance(term, exp.Column) and not term.table and term.name.lower() in results.aliases:
            return [results.aliases[term.name.lower()]]
        return (
            outputs if term.name.upper() == "ALL" and isinstance(term, exp.Var | exp.Column) else [results.value(term)]
        )

    terms = tree.args["order"].expressions if tree.args.get("order") else []
    if len(terms) > MAX_OUTPUTS:
        raise refusal(terms[0], f"ORDER BY takes at most {MAX_OUTPUTS} terms.")
    return [
        Ordering(by, bool(term.args.get("desc")), bool(term.args.get("nulls_first")))
        for term in terms
        for by in meaning(term.this)
    ]


def _position(term: exp.Expr, count: int) -> int:
    if not (term.name.isdecimal() and isinstance(term, exp.Literal) and 1 <= float(term.name) <= count):
        raise refusal(term, f"A position must be from 1 to {count}, the number of columns in SELECT.")
    return int(term.name) - 1


def _whole_number(clause: exp.Expr | None) -> int | None:
    if clause is None:
        return None
    count = clause.args.get("expression")
    if _has_more(clause, "expression") or not (isinstance(count, exp.Literal) and count.name.isdecimal()):
        raise refusal(clause, "LIMIT and OFFSET take a whole number, as in LIMIT 10.")
    return int(min(float(count.name), 1e9))


def _has_more(node: exp.Expr, *allowed: str) -> bool:
    return any(given and name not in allowed for name, given in node.args.items())
