"""Small objectives with known optima, on which the paper's methods are measured and tested."""

import math

import cvxpy as cp
import numpy as np

from veilstat_core.convex.domains import Ball, Box, Simplex
from veilstat_core.convex.objective import Objective
from veilstat_core.convex.polytope import Polytope
from veilstat_core.data.rows import Rows
from veilstat_core.norms import conjugate, lengths
from veilstat_core.oracles.exact import hiding
from veilstat_core.queries.rowwise import product
from veilstat_core.queries.vectors import Vectors


class Regression(Objective):
    """The absolute or the squared residual of <w, x> - y. Its bounds are read off the rows, which are public."""

    def __init__(self, inputs, targets, squared):
        self.inputs, self.targets, self.squared = inputs, targets, squared
        self.dimension = inputs.shape[1]
        self.rows = Rows({"w": inputs, "y": targets})

    @classmethod
    def random(cls, dimension, p=2, squared=False, count=24, seed=0):
        """Inputs on the unit sphere of the dual of l_p, and a best x on the unit l_p sphere."""
        rng = np.random.default_rng(seed)
        best = rng.standard_normal(dimension) ** 3
        best /= lengths(best, p)
        inputs = rng.standard_normal((count, dimension))
        inputs = inputs / lengths(inputs, 2)[:, None] + 0.7 * best / lengths(best, 2)
        inputs /= lengths(inputs, conjugate(p))[:, None]
        return cls(inputs, inputs @ best, squared)

    @property
    def decoy(self):
        """An adversary that answers, as far as it may, for rows whose optimum lies the opposite way."""
        return hiding(Rows({"w": self.inputs, "y": -self.targets}))

    def gradients(self, x):
        slope = (lambda residuals: residuals) if self.squared else np.sign
        return Vectors(lambda rows: slope(product(rows["w"], x) - rows["y"])[:, None] * rows["w"], self.dimension)

    def values(self, points):
        return Vectors(lambda rows: self._loss(product(rows["w"], points.T) - rows["y"][:, None]), len(points))

    def lipschitz(self, domain, p):
        return self._input_length(p) * (self._residual(domain) if self.squared else 1)

    def smoothness(self, domain, p):
        return self._input_length(p) ** 2 if self.squared else math.inf

    def span(self, domain):
        return 0.0, float(self._loss(self._residual(domain)))

    def total(self, x, penalty):
        return float(self._loss(self.inputs @ x - self.targets).mean() + penalty.values(x))

    def optimum(self, domain, penalty):
        """The least penalized value, by a generic solver."""
        x = cp.Variable(self.dimension)
        residuals = self.inputs @ x - self.targets
        loss = (cp.sum_squares(residuals) / 2 if self.squared else cp.norm1(residuals)) / len(self.targets)
        return cp.Problem(cp.Minimize(loss + penalty_of(x, penalty)), constraints(x, domain)).solve(cp.CLARABEL)

    def _loss(self, residuals):
        return residuals**2 / 2 if self.squared else abs(residuals)

    def _input_length(self, p):
        return float(lengths(self.inputs, conjugate(p)).max())

    def _residual(self, domain):
        norms = {2, getattr(domain, "norm", 1)}
        return min(self._input_length(p) * domain.radius(p, self.dimension) for p in norms) + abs(self.targets).max()


def penalty_of(x, penalty):
    return penalty.l1 * cp.norm1(x) + penalty.l2 / 2 * cp.sum_squares(x)


def constraints(x, domain):
    """A domain, as cvxpy states it."""
    match domain:
        case Ball():
            return [cp.norm(x, domain.p) <= domain.size]
        case Box():
            return [x >= np.array(domain.low), x <= np.array(domain.high)]
        case Simplex():
            return [x >= 0, cp.sum(x) == domain.total]
        case Polytope():
            return [np.array(domain.A) @ x <= np.array(domain.b)]
    return []
