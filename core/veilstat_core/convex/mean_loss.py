"""The mean loss of a linear model, as an objective."""

import math
from functools import cached_property

import numpy as np

from veilstat_core.arrays import Floats
from veilstat_core.convex.bodies import Body
from veilstat_core.convex.losses import Bounds, Loss, Span
from veilstat_core.convex.objective import Objective
from veilstat_core.data.design import Design
from veilstat_core.norms import conjugate, stretch
from veilstat_core.queries.base import Query
from veilstat_core.queries.linear import GradientQuery, Whitening
from veilstat_core.queries.model_rows import Gradients, Scored, Slopes, Values
from veilstat_core.queries.vectors import Vectors


class MeanLoss(Objective):
    """`loss` of a row's scores and targets. x holds a weight for each coordinate of `design`, for each output in turn.

    A problem that is not about a linear model has the intercept as its whole design, so that its scores are x itself.
    """

    def __init__(self, loss: Loss, design: Design, targets: Design) -> None:
        self.loss, self.design, self.targets = loss, design, targets
        self.dimension = loss.outputs * design.size

    @property
    def width(self) -> int:
        return self.loss.outputs * len(self.design.terms) + self.targets.size

    def at(self, x: Floats, width: float = 0.0) -> Scored:
        return Scored(self.loss, self.design, self.targets, x.reshape(self.loss.outputs, -1), width)

    def gradients(self, x: Floats) -> Vectors:
        return Vectors(Gradients(self.at(x)), self.dimension)

    def gradient_query(self, x: Floats, bound: float) -> Query:
        plain, gain = self._plain
        return GradientQuery(plain, Slopes(self.at(x), 1 / gain), max(bound, 1e-50), self.loss.outputs)

    def values(self, points: Floats) -> Vectors:
        return Vectors(Values([self.at(x) for x in points]), len(points))

    def lipschitz(self, domain: Body, p: float) -> float:
        return self._gradient_norm(self._bounds(self._scores_on(domain)), p)

    def lipschitz_at(self, x: Floats, p: float) -> float:
        return self._gradient_norm(self._bounds(self._scores_at(x)), p)

    def span(self, domain: Body) -> tuple[float, float]:
        return self._bounds(self._scores_on(domain))[:2]

    def span_at(self, points: Floats) -> tuple[float, float]:
        return self._bounds(self._scores_at(points))[:2]

    def smoothness(self, domain: Body, p: float) -> float:
        reach = self.design.row_norm(conjugate(p)) * stretch(self.loss.outputs, p, 2)
        return self._bounds(self._scores_on(domain)).curvature * reach**2

    @cached_property
    def _plain(self) -> tuple[Whitening, float]:
        """The identity, times a gain that keeps even short rows from being taken for longer than they are."""
        gain = 1 if self.design.intercept else 2**10 / self.design.row_norm(2)
        return Whitening(self.design, gain * np.eye(self.design.size)), gain

    def _gradient_norm(self, bounds: Bounds, p: float) -> float:
        return bounds.slope * stretch(self.loss.outputs, 2, conjugate(p)) * self.design.row_norm(conjugate(p))

    def _bounds(self, scores: Span) -> Bounds:
        return self.loss.bounds(scores, (self.targets.low, self.targets.high))

    def _scores_on(self, domain: Body) -> Span:
        reach = min(domain.radius(p, self.dimension) * self.design.row_norm(conjugate(p)) for p in (1, 2, math.inf))
        return np.full(self.loss.outputs, -reach), np.full(self.loss.outputs, reach)

    def _scores_at(self, points: Floats) -> Span:
        least, most = self.design.score_range(points.reshape(-1, self.design.size))
        return least.reshape(-1, self.loss.outputs).min(axis=0), most.reshape(-1, self.loss.outputs).max(axis=0)
