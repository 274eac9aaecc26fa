"""A domain given by linear inequalities."""

from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from pydantic import Field
from scipy.optimize import OptimizeResult, linprog, nnls

from veilstat_core.arrays import Floats, Mask
from veilstat_core.convex.bodies import Domain
from veilstat_core.errors import Invalid
from veilstat_core.model import Model
from veilstat_core.norms import length

MAX_FACETS = 400
MAX_DIMENSION = 128
Coordinate = Annotated[float, Field(ge=-1e9, le=1e9)]
_INFEASIBLE = 2


class Polytope(Model, Domain):
    """The points with A x <= b. It must be bounded and not empty."""

    type: Literal["polytope"] = "polytope"
    A: list[Annotated[list[Coordinate], Field(max_length=MAX_DIMENSION)]] = Field(min_length=1, max_length=MAX_FACETS)
    """One row for each inequality, with a number for each coordinate of x, the intercept last."""
    b: list[Coordinate] = Field(max_length=MAX_FACETS)
    """One limit for each inequality."""

    def check(self, dimension: int) -> None:
        if len(self.b) != len(self.A) or any(len(row) != dimension for row in self.A):
            raise Invalid(f"x has {dimension} coordinates. Give each row of A that many numbers, and a limit in b.")
        if self.radius(np.inf, dimension) > 1e9:
            raise Invalid("The polytope reaches past 1e9. Add inequalities that limit each coordinate.")

    def contains(self, points: Floats) -> Mask:
        normals, limits = self._facets
        inside: Mask = (points @ normals.T <= limits + 1e-9 * self._extent.max()).all(axis=-1)
        return inside

    def radius(self, p: float, dimension: int) -> float:
        return length(self._extent, p)

    def frame(self, dimension: int) -> tuple[Floats, Floats]:
        """The centre of the largest ball inside, once the bounding box is scaled to a cube."""
        (normals, limits), widths = self._facets, self._box[1] - self._box[0]
        reaches = np.linalg.norm(normals * widths, axis=1)
        ball = linprog(-np.eye(dimension + 1)[-1], np.column_stack([normals, reaches]), limits, bounds=(None, None))
        if not ball.success or ball.x[-1] < 1e-7 or widths.min() <= 1e-9 * widths.max():
            raise Invalid("the polytope is flat, so a random walk cannot move in it")
        return ball.x[:-1], np.diag(widths)

    def project(self, point: Floats) -> Floats:
        """The shortest move into the polytope, which is a non-negative least-squares problem in its dual."""
        normals, limits = self._facets
        excess = normals @ point - limits
        if excess.max() <= 0:
            return point
        # At this scale the move has length at most 1. The slack keeps a flat polytope feasible after rounding.
        scale = length(abs(point) + self._extent, 2)
        system, goal = np.vstack([normals.T, excess / scale - 1e-13]), np.eye(len(point) + 1)[-1]
        residual = system @ nnls(system, goal, maxiter=100 * len(limits))[0] - goal
        nearest: Floats = point + scale * residual[:-1] / residual[-1]
        return nearest

    def project_sparsely(self, point: Floats, l1: float) -> Floats:
        """Alternates between the multipliers of the facets and those of the l1 norm."""
        pull = np.clip(point, -l1, l1)
        for _ in range(200):
            nearest = self.project(point - pull)
            pull, before = np.clip(pull + nearest, -l1, l1), pull
            if abs(pull - before).max() <= 1e-9 * self._extent.max():
                break
        return nearest

    def minimize_linear(self, cost: Floats) -> Floats:
        answer: OptimizeResult = linprog(cost / (abs(cost).max() or 1.0), *self._facets, bounds=(None, None))
        if answer.success:
            return np.array(answer.x)
        if linprog(0 * cost, *self._facets, bounds=(None, None)).status == _INFEASIBLE:
            raise Invalid("The polytope is empty: no x satisfies A x <= b. Loosen or remove an inequality.")
        raise Invalid("The polytope is unbounded. Add inequalities that limit each coordinate on both sides.")

    @cached_property
    def _facets(self) -> tuple[Floats, Floats]:
        """A and b, scaled so that the normals have length 1."""
        sizes = np.linalg.norm(self.A, axis=1)
        sizes[sizes == 0] = 1
        return self.A / sizes[:, None], self.b / sizes

    @cached_property
    def _box(self) -> Floats:
        """The least and the most of each coordinate."""
        axes = np.eye(len(self.A[0]))
        return np.array([[self.minimize_linear(sign * axis) @ axis for axis in axes] for sign in (1, -1)])

    @cached_property
    def _extent(self) -> Floats:
        extent: Floats = abs(self._box).max(axis=0)
        return extent
