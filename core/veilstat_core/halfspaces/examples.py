"""Labelled rows, as the halfspace learners ask about them."""

from dataclasses import dataclass

from veilstat_core.arrays import Floats
from veilstat_core.data.design import Design
from veilstat_core.queries.base import Predicate, Query, RowFunction
from veilstat_core.queries.totals import Count, TotalsQuery
from veilstat_core.queries.vectors import Vectors


@dataclass(frozen=True, eq=False)
class Examples:
    design: Design
    labels: Predicate

    def scores(self, weights: Floats) -> RowFunction:
        return lambda rows: self.design.scores(rows, weights[None])[0]

    @property
    def signs(self) -> RowFunction:
        return lambda rows: 2.0 * self.labels(rows) - 1

    @property
    def signed(self) -> Vectors:
        """y * x, for `separate`."""
        return Vectors(lambda rows: self.signs(rows)[:, None] * self.design.dense(rows), self.design.size)

    def mistakes(self, weights: Floats) -> Query:
        scores = self.scores(weights)
        return TotalsQuery([Count(where=lambda rows: (scores(rows) > 0) != self.labels(rows))])
