"""Comparisons and three-valued logic.

A negation is pushed down to the comparisons when it is built, so finding where a condition holds needs plain masks
only. NULL is worked out just where a condition serves as a value.
"""

import math
from collections.abc import Callable, Iterable, Sequence

from veilstat_core.data.expressions.logic import MIRRORED, TESTS, Compare, Junction, Missing, Within
from veilstat_core.data.expressions.nodes import Constant, Expression, folded, is_null
from veilstat_core.data.expressions.ranges import LARGEST
from veilstat_core.data.expressions.types import alike, common, expect
from veilstat_core.errors import Invalid, suggestion

_OPPOSITE = {"=": "<>", "<>": "=", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}


def compare(sign: str, left: Expression, right: Expression) -> Expression:
    """`left` against `right` by one of =, <>, <, <=, > and >=. Texts are ordered by code point."""
    left, right = alike([left, right])
    if is_null(left) or is_null(right):
        return Constant(math.nan, "bool")
    if isinstance(left, Constant) and not isinstance(right, Constant):
        return compare(MIRRORED[sign], right, left)
    if not isinstance(right, Constant):
        return Compare(sign, *common([left, right], ordered=True)[0])
    if sign in ("=", "<>"):
        return among(left, [right]) if sign == "=" else negation(among(left, [right]))
    if left.type == "text":
        text = right.labels[0]
        return matching(left, lambda label: bool(TESTS[sign](label, text)))
    edge = right.value if "=" in sign else math.nextafter(right.value, -math.inf if sign == "<" else math.inf)
    return folded(Within(left, [(-LARGEST, edge) if "<" in sign else (edge, LARGEST)]))


def among(value: Expression, choices: Sequence[Expression]) -> Expression:
    """IN. A text that the value can never be is taken for a misspelling."""
    value, *choices = alike([value, *choices])
    fixed = [choice for choice in choices if isinstance(choice, Constant) and not choice.null]
    others = [compare("=", value, choice) for choice in choices if not isinstance(choice, Constant) or choice.null]
    if value.type != "text":
        return any_of([folded(Within(value, [(choice.value, choice.value) for choice in fixed])), *others])
    texts = {choice.labels[0] for choice in fixed}
    if not isinstance(value, Constant) and (unknown := texts.difference(value.labels)):
        raise UnknownLabel(min(unknown), value.labels)
    return any_of([matching(value, texts.__contains__), *others])


class UnknownLabel(Invalid):
    def __init__(self, label: str, labels: Sequence[str]) -> None:
        super().__init__(f"{label[:200]!r} is not among the declared values. {suggestion(label, labels)}")
        self.label = label


def matching(text: Expression, test: Callable[[str], bool]) -> Expression:
    """Whether a text is one of its labels that pass `test`."""
    return folded(Within(text, [(code, code) for code, label in enumerate(expect("text", text).labels) if test(label)]))


def missing(value: Expression, wanted: bool = True) -> Expression:
    return folded(Missing(value, wanted)) if value.range.nullable else Constant(not wanted, "bool")


def all_of(conditions: Iterable[Expression]) -> Expression:
    return _junction(conditions, every=True)


def any_of(conditions: Iterable[Expression]) -> Expression:
    return _junction(conditions, every=False)


def negation(condition: Expression) -> Expression:
    condition = expect("bool", condition)
    if isinstance(condition, Within):
        ends = [-math.inf, *(end for span in condition.spans for end in span), math.inf]
        gaps = zip(ends[::2], ends[1::2], strict=True)
        spans = [(math.nextafter(low, math.inf), math.nextafter(high, -math.inf)) for low, high in gaps]
        return Within(condition.operands[0], spans)
    if isinstance(condition, Compare):
        return Compare(_OPPOSITE[condition.sign], *condition.operands)
    if isinstance(condition, Missing):
        return Missing(condition.operands[0], not condition.wanted)
    if isinstance(condition, Junction):
        return _junction(map(negation, condition.operands), not condition.every)
    return folded(Within(condition, [(0, 0)]))


def _junction(conditions: Iterable[Expression], every: bool) -> Expression:
    neutral, decisive = Constant(every, "bool"), Constant(not every, "bool")
    terms: dict[Expression, None] = {}
    for condition in conditions:
        nested = isinstance(condition, Junction) and condition.every == every
        terms.update(dict.fromkeys(condition.operands if nested else [expect("bool", condition)]))
    terms.pop(neutral, None)
    if decisive in terms:
        return decisive
    return folded(Junction(list(terms), every)) if len(terms) > 1 else next(iter(terms), neutral)
