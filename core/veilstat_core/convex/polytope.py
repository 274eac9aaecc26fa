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
from veilstat_core.norms import length, shrunk, soft_threshold

MAX_FACETS = 400
MAX_DIMENSION = 128
MAX_ENTRIES = 4_096
Coordinate = Annotated[float, Field(ge=-1e9, le=1e9)]
_INFEASIBLE = 2
_MOST_CROSSINGS = 10
_REMOTE = 1e6
_SLACKS = np.geomspace(1e-13, 1e-1, 7)
_EMPTY = "The polytope is empty: no x satisfies A x <= b. Loosen or remove an inequality."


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
        if np.count_nonzero(self.A) > MAX_ENTRIES:
            raise Invalid(f"A may have at most {MAX_ENTRIES:,} entries that are not 0. Use fewer inequalities.")
        if self.radius(np.inf, dimension) > 1e9:
            raise Invalid("The polytope reaches past 1e9. Add inequalities that limit each coordinate.")
        # The linear solver overlooks gaps of up to 1e-7, however small the polytope is.
        if not self.contains(self.project(np.zeros(dimension))):
            raise Invalid(_EMPTY)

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

    @property
    def step_work(self) -> int:
        return 100 * len(self.A[0]) * (len(self.A[0]) + len(self.A))

    def project(self, point: Floats) -> Floats:
        return self._nearest(point, *self._facets)[0]

    def project_sparsely(self, point: Floats, l1: float) -> Floats:
        """Within one orthant the l1 norm is linear. Cross to the next for as long as a zero coordinate gains by it."""
        normals, limits = self._facets
        start = self.project(soft_threshold(point, l1))
        signs = np.where(np.where(start == 0, point, start) < 0, -1.0, 1.0)
        for _ in range(_MOST_CROSSINGS):
            walls = np.vstack([normals, -np.diag(signs)]), np.append(limits, 0 * signs)
            nearest, pressures = self._nearest(point - l1 * signs, *walls)
            crossing = pressures[len(limits) :] > 2 * l1 * (1 + 1e-9)
            if not crossing.any():
                break
            signs[crossing] *= -1
        return nearest

    def minimize_linear(self, cost: Floats) -> Floats:
        answer: OptimizeResult = linprog(cost / (abs(cost).max() or 1.0), *self._facets, bounds=(None, None))
        if answer.success:
            return np.array(answer.x)
        if linprog(0 * cost, *self._facets, bounds=(None, None)).status == _INFEASIBLE:
            raise Invalid(_EMPTY)
        raise Invalid("The polytope is unbounded. Add inequalities that limit each coordinate on both sides.")

    def _nearest(self, point: Floats, normals: Floats, limits: Floats) -> tuple[Floats, Floats]:
        """The nearest point within these facets, and their multipliers.

        Rounding grows with the distance. So a remote point is first drawn in, and the move is made twice.
        """
        reach = length(self._extent, 2) or 1.0
        point, pressures = shrunk(point, _REMOTE * reach, 2), np.zeros(len(limits))
        for _ in range(2):
            excess, scale = normals @ point - limits, length(point, 2) + reach
            if excess.max() <= 1e-11 * reach:
                break
            weights = _multipliers(normals, excess / scale) * scale
            point, pressures = point - weights @ normals, pressures + weights
        return point, pressures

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


def _multipliers(normals: Floats, excess: Floats) -> Floats:
    """The facets' weights in the shortest move, of length at most 1, that removes each one's excess. Else zeros.

    The dual is non-negative least squares, whose residual is at least 1/2 if there is such a move. Rounding can leave
    a flat polytope with no point, so the facets are given the least slack that lets one in.
    """
    goal = np.eye(normals.shape[1] + 1)[-1]
    for slack in _SLACKS:
        system = np.vstack([normals.T, excess - slack])
        weights: Floats = nnls(system, goal, maxiter=100 * len(excess))[0]
        if (residual := 1 - float(system[-1] @ weights)) > 0.25:
            return weights / residual
    return np.zeros(len(excess))
