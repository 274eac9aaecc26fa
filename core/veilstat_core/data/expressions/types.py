"""Which types go together."""

from collections.abc import Iterable, Sequence

import numpy as np

from veilstat_core.data.expressions.nodes import Constant, Expression, Lookup, Type, is_null
from veilstat_core.errors import Invalid

_NAMES = {"number": "a number", "bool": "a condition", "text": "a category", "date": "a date"}
_HINTS = {
    ("number", "text"): " Map it to numbers with CASE, or compare it with a value in single quotes.",
    ("number", "date"): " Take a part of it, as YEAR(d) does, or subtract another date.",
    ("bool", "number"): " Compare it with something, as in x > 0.",
    ("bool", "text"): " Compare it with a value, as in c = 'a'.",
    ("text", "number"): " A category's values go in single quotes.",
}


def expect(kind: Type, expression: Expression) -> Expression:
    """The expression, if it can serve as that type. A bool serves as 0 or 1, and a quoted date as a date."""
    if expression.type == kind or (kind, expression.type) == ("number", "bool"):
        return expression
    if is_null(expression):
        return Constant(np.nan, kind)
    if isinstance(expression, Constant) and (kind, expression.type) == ("date", "text"):
        return Constant.of_date(expression.labels[0])
    hint = _HINTS.get((kind, expression.type), "")
    raise Invalid(f"Expected {_NAMES[kind]}, but found {_NAMES[expression.type]}.{hint}")


def alike(expressions: Sequence[Expression]) -> list[Expression]:
    """The expressions in one type, which is that of the first that is not a constant."""
    typed = sorted((e for e in expressions if not is_null(e)), key=lambda e: isinstance(e, Constant))
    kinds = [expression.type for expression in typed] or ["number"]
    kind: Type = "date" if "date" in kinds else "number" if kinds[0] == "bool" and "number" in kinds else kinds[0]
    return [expect(kind, expression) for expression in expressions]


def common(expressions: Sequence[Expression], *, ordered: bool = False) -> tuple[list[Expression], Type]:
    """The expressions in one type, and texts over the same labels, which are sorted if `ordered`."""
    same = alike(expressions)
    kinds = {expression.type for expression in same}
    if kinds != {"text"}:
        return same, "number" if "number" in kinds else kinds.pop()
    met: Iterable[str] = dict.fromkeys(label for expression in same for label in expression.labels)
    codes = {label: code for code, label in enumerate(sorted(met) if ordered else met)}
    labels = tuple(codes)

    def recoded(text: Expression) -> Expression:
        if text.range.empty:
            return Constant(np.nan, "text", labels)
        table = np.array([codes[label] for label in text.labels[int(text.range.low) : int(text.range.high) + 1]], float)
        return Constant(table[0], "text", labels) if isinstance(text, Constant) else Lookup(text, table, "text", labels)

    return [text if text.labels == labels else recoded(text) for text in same], "text"
