"""What the two methods for a loss of bounded range share. Neither needs a Lipschitz bound or a projection."""

import math
from typing import ClassVar

import numpy as np

from veilstat_core.arrays import Floats
from veilstat_core.convex.method import Method
from veilstat_core.convex.problem import LARGEST_CONSTANT, Problem
from veilstat_core.errors import Invalid
from veilstat_core.means.rehearsal import placeholder
from veilstat_core.oracles.protocol import Estimate, Oracle, Uncertainty


class BoundedRange(Method):
    most_dimensions: ClassVar[int]

    def misfit(self, problem: Problem) -> str | None:
        if problem.dimension > self.most_dimensions:
            return f"works in at most {self.most_dimensions} dimensions, and x has {problem.dimension}"
        if not problem.row_range < LARGEST_CONSTANT:
            return "needs a bound on the loss, which a smaller domain may give"
        try:
            axes = problem.domain.frame(problem.dimension)[1]
        except Invalid as reason:
            return f"cannot be used: {reason}"
        return None if len(axes) else "needs a domain of more than one point"


def relative_values(problem: Problem, oracle: Oracle, points: Floats, anchor: Floats, share: float) -> Estimate:
    """The penalized objective at each point, less the objective at `anchor`, in one scan.

    A row's difference is bounded by its range and, if the loss is Lipschitz, by the distance between the points. So
    the noise falls as a method closes in.
    """
    together = np.vstack([anchor, points])
    low, high = problem.objective.span_at(together)
    by_distance = min(problem.lipschitz(2), 1e100) * np.linalg.norm(points - anchor, axis=1)
    bounds = np.maximum(np.minimum(by_distance, min(high - low, problem.row_range)), 1e-12)
    scaled = problem.objective.values(together).map(
        lambda values: (values[:, 1:] - values[:, :1]) / bounds, len(points)
    )
    answer = oracle.ask(scaled.within(1, math.inf), share)
    return Estimate(answer.value * bounds + problem.penalty.values(points), answer.error.scaled(bounds))


def value_error(oracle: Oracle, count: int, share: float) -> Uncertainty:
    """The error to expect of `relative_values` at `count` points, as a fraction of a row's range."""
    return oracle.forecast(placeholder(count).within(1, math.inf), share)
