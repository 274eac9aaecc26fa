"""One parse for all queries that differ only in the numbers that their WHERE compares with.

Parsing takes a sixth of a small query's time. The numbers are overwritten with ones, which moves nothing, and that
text's tree is kept. It serves only if each overwritten place turned out to be a plain number under plain operators,
where no digit can change how the text is parsed.
"""

import re
from functools import lru_cache

from sqlglot import exp

from veilstat_app.sql.syntax import parse_tree
from veilstat_core.errors import Invalid

MAX_LENGTH = 1_000

Numbers = dict[int, str]
"""By the `id` of a literal in a shared tree, the number that stands there in this query."""

_WHERE = re.compile(r"\sWHERE\s(.*?)(?:\s(?:GROUP|HAVING|ORDER|LIMIT|OFFSET)\s|\Z)", re.IGNORECASE | re.DOTALL)
_QUOTED_OR_NUMBER = re.compile(r"""'[^']*'|"[^"]*"|(?<![\w.])([0-9]+(?:\.[0-9]+)?)(?![\w.])""")
_ONES = str.maketrans("023456789", "111111111")
_PLAIN = {
    *(exp.Where, exp.And, exp.Or, exp.Not, exp.Paren, exp.Between, exp.In),
    *(exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE, exp.Neg, exp.Add, exp.Sub, exp.Mul, exp.Div),
}


def parse_query(text: str) -> tuple[exp.Expr, Numbers]:
    """The tree of a SELECT, which may be shared and must not be changed, and the numbers to read in it."""
    if len(text) <= MAX_LENGTH:
        where, shape = _WHERE.search(text), text
        matches = _QUOTED_OR_NUMBER.finditer(text, *where.span(1)) if where else ()
        spans = tuple(found.span() for found in matches if found[1])
        for start, stop in spans:
            shape = shape[:start] + shape[start:stop].translate(_ONES) + shape[stop:]
        if known := _shared(shape, spans):
            tree, literals = known
            return tree, {literal: text[start:stop] for literal, (start, stop) in zip(literals, spans, strict=True)}
    return parse_tree(text, exp.Select), {}


@lru_cache(maxsize=256)
def _shared(shape: str, spans: tuple[tuple[int, int], ...]) -> tuple[exp.Expr, list[int]] | None:
    """The tree, and the `id` of the literal at each span."""
    try:
        tree = parse_tree(shape, exp.Select)
    except Invalid:
        return None
    where = tree.args.get("where")
    literals = [
        ((node.meta["start"], node.meta["end"] + 1), node)
        for node in (where.walk(prune=lambda node: type(node) not in _PLAIN) if where else ())
        if isinstance(node, exp.Literal) and node.is_number and "start" in node.meta
    ]
    at = {span: id(node) for span, node in literals if node.name == shape[slice(*span)]}
    # `parse_tree` puts a space after some exponents, which moves what follows.
    placed = len(at) == len(literals) and at.keys() >= set(spans) and not re.search(r"[\d.][eE]\d", shape)
    return (tree, [at[span] for span in spans]) if placed else None
