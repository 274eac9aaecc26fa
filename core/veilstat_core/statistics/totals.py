"""The counts and sums behind a set of statistics, asked in one scan with the budget split to suit them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from veilstat_core.data.expressions import Expression
from veilstat_core.data.expressions.groups import Grouping
from veilstat_core.data.expressions.nodes import TRUE
from veilstat_core.data.expressions.products import Scaled, scaled_product
from veilstat_core.oracles.protocol import Estimate, Oracle, Uncertainty
from veilstat_core.queries.base import Predicate
from veilstat_core.queries.paired import PairedTotalsQuery, from_both_ends
from veilstat_core.queries.partition import PartitionQuery
from veilstat_core.queries.totals import Count, Measure, Sum, TotalsQuery
from veilstat_core.statistics.intervals import Noisy, combined


@dataclass(frozen=True)
class Variable:
    """An expression, and the range to which it is clipped."""

    expression: Expression
    low: float
    high: float

    @property
    def centre(self) -> float:
        return (self.low + self.high) / 2

    @property
    def half(self) -> float:
        """Half the range. Totals are kept in these units, so it is never 0."""
        return max((self.high - self.low) / 2, 1e-100)

    @property
    def reach(self) -> float:
        return max(-self.low, self.high, 1e-100)


@dataclass(frozen=True)
class Total:
    """Over the rows where `where` holds, the sum of something that is at most 1 in size.

    With no factors that is 1. With one it is the scaled variable u or, if `plain`, the variable over its reach. With
    two it is their product uv or, if they are the same, 2u² - 1, which fills [-1, 1] and so has half the noise of u².
    `where` must rule out NULL in the factors.
    """

    where: Expression
    factors: tuple[Variable, ...] = ()
    plain: bool = False
    distinct: bool = False
    """Whether a person counts once in a group, however many rows they have there."""


Needs = Mapping[Total, float]
"""The totals behind a statistic, and how much it typically moves with each."""


@dataclass(frozen=True)
class Measured:
    """Noisy totals, for each group."""

    totals: Mapping[Total, Noisy]
    most_people: float
    """As many people as there can be, or infinity if the mechanism does not rely on the public count."""
    max_rows: int


class Tally:
    """The query for some statistics' totals, and how to read its answer."""

    def __init__(self, oracle: Oracle, needs: Sequence[Needs], where: Expression, grouping: Grouping) -> None:
        self._oracle, self._groups = oracle, grouping.count
        # Each statistic's variance counts relative to what it would be alone. The sum of those is least when a total's
        # share goes as the square root of its demand or, under Laplace noise, as the cube root.
        demands: dict[Total, float] = defaultdict(float)
        for need in needs:
            for total, slope in need.items():
                demands[total] += max(slope / sum(need.values()), 1e-6) ** 2
        self._root = 1 / 3 if oracle.kind == "pure" else 1 / 2
        self.weight: float = sum(demand**self._root for demand in demands.values())
        """Its claim on the budget, where one statistic alone claims about 1."""

        # A locally private count of everyone is far noisier than the public one.
        everyone = where == TRUE and grouping.count == 1 and oracle.population.max_rows == 1
        self._known = oracle.kind == "local" and everyone and Total(TRUE) in demands and len(demands) > 1
        if self._known:
            del demands[Total(TRUE)]

        filters = {total.where for total in demands}
        self._common = filters.pop() if len(filters) == 1 else TRUE
        self._measures: list[Measure] = []
        self._recipes: dict[Total, dict[int, float]] = {}
        """Each total, as a weighted sum of measures."""
        for total in sorted(demands, key=lambda total: len(total.factors) != 1):
            if total not in self._recipes:
                self._add(total, demands)
        kind = {"pure": PairedTotalsQuery, "local": PartitionQuery}.get(oracle.kind, TotalsQuery)
        group = grouping.places if grouping.keys else None
        read = [where, *(key.expression for key in grouping.keys)]
        read += [part for total in demands for part in (total.where, *(x.expression for x in total.factors))]
        direct = all(part.direct or part == TRUE for part in read) and all(len(total.factors) < 2 for total in demands)
        query = kind(self._measures, group, grouping.count, where=predicate(where), direct=direct)
        self._query = query.restricted(predicate(self._common))

    def ask(self, share: float) -> Measured:
        return self._read(self._oracle.ask(self._query, share))

    def forecast(self, share: float) -> Measured:
        """The errors to expect, around totals of zero."""
        return self._read(Estimate(np.zeros(self._query.size), self._oracle.forecast(self._query, share)))

    def _add(self, total: Total, demands: Mapping[Total, float]) -> None:
        place, count = len(self._measures), Total(total.where)
        where = None if total.where == self._common else predicate(total.where)
        weight = demands[total] ** self._root
        if not total.factors:
            self._measures.append(Count(where=where, distinct=total.distinct, weight=weight))
            self._recipes[total] = {place: 1.0}
            return
        x, y = total.factors[0], total.factors[-1]
        if len(total.factors) == 2:
            u, v = (Scaled(z.expression, z.low, z.high, z.centre, 1 / z.half) for z in (x, y))
            self._measures.append(Sum(scaled_product(u, v), -1, 1, 0, where, weight))
            self._recipes[total] = {place: 1.0}
        elif total.plain:
            self._measures.append(Sum(x.expression.numbers, x.low, x.high, 0, where, weight))
            self._recipes[total] = {place: 1 / x.reach}
        elif self._oracle.kind == "pure" and count in demands and count not in self._recipes and x.low < x.high:
            weight = (2 * (demands[total] + demands[count])) ** self._root
            self._measures += from_both_ends(Sum(x.expression.numbers, x.low, x.high, x.centre, where, weight))
            self._recipes[total] = {place: 0.5 / x.half, place + 1: 0.5 / x.half}
            self._recipes[count] = {place: 0.5 / x.half, place + 1: -0.5 / x.half}
        else:
            self._measures.append(Sum(x.expression.numbers, x.low, x.high, x.centre, where, weight))
            self._recipes[total] = {place: 1 / x.half}

    def _read(self, answer: Estimate) -> Measured:
        population = self._oracle.population
        people, error = population.people, population.error
        measures = Noisy.totals(answer, people, (len(self._measures), self._groups))
        totals = {}
        for total, recipe in self._recipes.items():
            found = combined((measures[place], weight) for place, weight in recipe.items())
            totals[total] = found if total.factors else found.as_counts()
        if self._known:
            totals[Total(TRUE)] = Noisy(np.full(1, people), Uncertainty(np.zeros(1), np.full(1, error)))
        central = self._oracle.kind in ("zcdp", "pure")
        return Measured(totals, np.inf if central else float(np.ceil(people + error)), population.max_rows)


def predicate(condition: Expression) -> Predicate | None:
    return None if condition == TRUE else condition.holds
