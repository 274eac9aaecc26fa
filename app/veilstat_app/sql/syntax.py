"""From text to a sqlglot tree, within limits. No SQL engine ever sees the text."""

import itertools
import re
from collections.abc import Iterator
from contextlib import contextmanager

from sqlglot import Dialect, ParseError, TokenError, TokenType, exp

from veilstat_core.errors import Invalid

MAX_LENGTH = 20_000
MAX_NESTING = 24
MAX_DEPTH = 100
_NODES_PER_TOKEN = 20
"""The parser backtracks on some nested forms. This bounds its work by the length of the text."""

_DIALECT = Dialect.get_or_raise("duckdb")
_NESTING = {
    **dict.fromkeys((TokenType.L_PAREN, TokenType.L_BRACKET, TokenType.L_BRACE), 1),
    **dict.fromkeys((TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.R_BRACE), -1),
}
_QUOTED_OR_EXPONENT = re.compile(r"""'[^']*'|"[^"]*"|(?<![\w.])([\d.]+[eE]\d+)(?=[+-]\d)""")
_TOO_DEEP = f"The SQL is nested too deeply: at most {MAX_NESTING} parentheses, and {MAX_DEPTH} operators in a chain."


class Located(Invalid):
    """A refusal that names its place in the text."""

    def __init__(self, line: int, column: int, message: str) -> None:
        super().__init__(f"At line {line}, column {column}: {message}")


def refusal(node: exp.Expr, message: str) -> Invalid:
    """The message, placed at the first word of `node`, or else of the nearest node around it that has one."""
    around: exp.Expr | None = node
    while around is not None:
        if places := [part.meta for part in around.walk() if "start" in part.meta]:
            first = min(places, key=lambda place: place["start"])
            return Located(first["line"], first["col"] - (first["end"] - first["start"]), message)
        around = around.parent
    return Located(1, 1, message)


@contextmanager
def blaming(node: exp.Expr) -> Iterator[None]:
    """Give a refusal that has no place yet the place of `node`."""
    try:
        yield
    except Located:
        raise
    except Invalid as error:
        raise refusal(node, str(error)) from None


def parse_tree(text: str, into: type[exp.Expr] = exp.Condition) -> exp.Expr:
    """The tree of one expression or, with `exp.Select`, of one query."""
    if len(text) > MAX_LENGTH:
        raise Invalid(f"SQL may be at most {MAX_LENGTH:,} characters long.")
    text = _spaced(text)
    try:
        tokens = _DIALECT.tokenize(text)
    except TokenError:
        raise Invalid("The SQL has a quote or a comment that is never closed, or a malformed number.") from None
    while tokens and tokens[-1].token_type == TokenType.SEMICOLON:
        tokens.pop()
    kinds = [token.token_type for token in tokens]
    if not tokens or (into is exp.Select and kinds[0] != TokenType.SELECT):
        raise Located(1, 1, "Write a query, as in SELECT COUNT(*) FROM t." if into is exp.Select else "It is empty.")
    for token in tokens[into is exp.Select :]:
        if token.token_type in (TokenType.SEMICOLON, TokenType.SELECT):
            reason = "Only one SELECT is allowed. For a subquery or a UNION, ask each part as a query of its own."
            raise Located(token.line, token.col - (token.end - token.start), reason)
    if max(itertools.accumulate(_NESTING.get(kind, 0) for kind in kinds)) > MAX_NESTING:
        raise Invalid(_TOO_DEEP)
    try:
        tree = _DIALECT.parser(max_nodes=_NODES_PER_TOKEN * len(tokens)).parse_into(into, tokens, text)[0]
    except ParseError as error:
        raise _misread(error) from None
    except Exception:
        # sqlglot's builders for some functions raise other errors at arguments that they don't expect.
        raise Located(1, 1, "This SQL cannot be read. Check the arguments of its functions.") from None
    if tree is None or (len(tokens) > MAX_DEPTH and _too_deep(tree)):
        raise Invalid(_TOO_DEEP)
    return tree


def selected_texts(query: str) -> list[str]:
    """The columns of a SELECT that `parse_tree` accepted, as they were written."""
    query = _spaced(query)
    tokens, texts, depth, first = _DIALECT.tokenize(query), [], 0, 1
    for place, (last, token) in enumerate(itertools.pairwise(tokens), 1):
        depth += _NESTING.get(token.token_type, 0)
        ends = token.token_type == TokenType.FROM and last.token_type != TokenType.DISTINCT
        if not depth and (ends or token.token_type == TokenType.COMMA):
            texts.append(query[tokens[first].start : last.end + 1])
            first = place + 1
        if not depth and ends:
            break
    return texts


def _spaced(text: str) -> str:
    """sqlglot reads 1e6+1 as one number, unless a space ends the exponent."""
    return _QUOTED_OR_EXPONENT.sub(lambda found: found[0] + " " * bool(found[1]), text)


def _misread(error: ParseError) -> Invalid:
    place = error.errors[0]
    if place["description"].startswith("Maximum"):
        return Invalid(_TOO_DEEP)
    word = place["highlight"] or ""
    return Located(
        place["line"],
        max(1, place["col"] - len(word) + 1),
        f"The SQL cannot be read at {word[:50]!r}. Look for a missing comma, operand or parenthesis, "
        "and put double quotes around a name that has a space or a dash or is an SQL word.",
    )


def _too_deep(tree: exp.Expr) -> bool:
    """A run of ANDs or of ORs counts as one level, because it is translated as one."""
    pending = [(tree, 1)]
    while pending:
        node, depth = pending.pop()
        if depth > MAX_DEPTH:
            return True
        joins = isinstance(node, exp.Connector)
        pending += [(child, depth + (not joins or type(child) is not type(node))) for child in node.iter_expressions()]
    return False
