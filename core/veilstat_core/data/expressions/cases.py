"""CASE."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from veilstat_core.arrays import Floats
from veilstat_core.data.expressions.conditions import negation
from veilstat_core.data.expressions.logic import together
from veilstat_core.data.expressions.nodes import Constant, Expression, Known, folded
from veilstat_core.data.expressions.ranges import Range, join
from veilstat_core.data.expressions.selection import select
from veilstat_core.data.expressions.types import common, expect
from veilstat_core.data.rows import Rows


class Case(Expression):
    """Every branch is evaluated on every row, so the work does not show which one a row takes."""

    def __init__(self, tests: Sequence[Expression], results: Sequence[Expression]) -> None:
        """`results` has one more item than `tests`: the value when none of them holds."""
        self._tests = tests
        self._results, kind = common(results)
        # A test that fails may have been NULL, so what its negation implies is allowed to be NULL too.
        self._implied = [(test.implies(), _or_null(test, negation(test).implies())) for test in tests]
        super().__init__(kind, [*tests, *self._results], None, self._results[0].labels, steps=2 * len(tests))

    def numbers(self, rows: Rows) -> Floats:
        values = self._results[-1].numbers(rows)
        for test, result in zip(self._tests[::-1], self._results[-2::-1], strict=True):
            values = select(test.holds(rows), result.numbers(rows), values)
        return values

    def levels(self, known: Known) -> Floats | None:
        each = [result.levels(given) for result, given in self._branches(known)]
        listed = [levels for levels in each if levels is not None]
        return np.unique(np.concatenate(listed)) if len(listed) == len(each) else None

    def _range(self, known: Known) -> Range:
        return join(result.within(given) for result, given in self._branches(known))

    def _branches(self, known: Known) -> Iterator[tuple[Expression, Known]]:
        """Each result, with what is known of the rows that get it."""
        for (if_held, if_failed), result in zip(self._implied, self._results, strict=False):
            yield result, together(known, if_held)
            known = together(known, if_failed)
        yield self._results[-1], known


def case(branches: Sequence[tuple[Expression, Expression]], otherwise: Expression | None = None) -> Expression:
    """The result of the first branch whose test holds."""
    tests = [expect("bool", test) for test, _ in branches]
    return folded(Case(tests, [*(result for _, result in branches), otherwise or Constant(math.nan)]))


def _or_null(test: Expression, known: Known) -> Known:
    """What survives of `known` when the test may be NULL instead of false."""
    if not test.range.nullable:
        return known
    alone = len(test.operands) == 1
    return {key: found._replace(nullable=True) for key, found in known.items() if alone}
