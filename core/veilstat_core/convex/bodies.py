"""Convex sets, as little or as much as a method needs to know of them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from veilstat_core.arrays import Floats, Mask
from veilstat_core.convex.penalty import NO_PENALTY, Penalty
from veilstat_core.norms import length, stretch


class Body(ABC):
    """A convex set that is known by membership, which is all that centre of gravity and annealing ask."""

    def check(self, dimension: int) -> None:  # noqa: B027
        """Raise `Invalid` unless this is a usable set in that dimension. Call it before anything else."""

    @abstractmethod
    def contains(self, points: Floats) -> Mask:
        """Whether each point along the last axis lies in the set."""

    @abstractmethod
    def radius(self, p: float, dimension: int) -> float:
        """A bound on the l_p norm of the set's points, or infinity."""

    @property
    def step_work(self) -> int:
        """The cost of a projection, in numbers that a scan would handle meanwhile, if that is worth counting."""
        return 0

    def frame(self, dimension: int) -> tuple[Floats, Floats]:
        """A point well inside, and independent rows that span the set's directions, each about as long as the set."""
        return np.zeros(dimension), self.radius(np.inf, dimension) * np.eye(dimension)


@dataclass(frozen=True, eq=False)
class Membership(Body):
    """The points that pass `test`. They form a convex set with `inside` in its interior, within `reach` of it in l2."""

    test: Callable[[Floats], Mask]
    inside: Floats
    reach: float

    def contains(self, points: Floats) -> Mask:
        return self.test(points)

    def radius(self, p: float, dimension: int) -> float:
        return length(self.inside, p) + self.reach * stretch(dimension, 2, p)

    def frame(self, dimension: int) -> tuple[Floats, Floats]:
        return self.inside, self.reach * np.eye(dimension)


class Domain(Body):
    """A convex set that first-order methods can also step in."""

    @abstractmethod
    def project(self, point: Floats) -> Floats:
        """The nearest point of the set, in l2."""

    @abstractmethod
    def minimize_linear(self, cost: Floats) -> Floats:
        """A point of the set that minimizes its product with `cost`."""

    @abstractmethod
    def project_sparsely(self, point: Floats, l1: float) -> Floats:
        """The x in the set that minimizes |x - point|^2 / 2 + l1 * |x|_1."""

    def prox(self, point: Floats, penalty: Penalty = NO_PENALTY, step: float = 1.0) -> Floats:
        """The x in the set that minimizes |x - point|^2 / 2 + step * penalty(x)."""
        shrink = 1 / (1 + step * penalty.l2)
        if not penalty.l1:
            return self.project(point * shrink)
        return self.project_sparsely(point * shrink, step * penalty.l1 * shrink)
