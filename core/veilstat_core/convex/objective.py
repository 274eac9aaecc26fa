"""What a method needs to know of F(x), the mean over rows of a convex function f(x, row)."""

import math
from abc import ABC, abstractmethod

from veilstat_core.arrays import Floats
from veilstat_core.convex.bodies import Body
from veilstat_core.queries.base import Query
from veilstat_core.queries.vectors import Vectors


class Objective(ABC):
    """A convex function for each row, without the penalty, and public bounds on it.

    The bounds set clips and steps. One that is too small biases the answer, and cannot harm privacy. In each, `p` is
    the norm that measures x, so that gradients are measured in its dual. `domain.radius(p, dimension)` bounds x.
    """

    dimension: int
    strong_convexity: float = 0.0
    """A modulus in l2 that public facts guarantee, whatever the rows are."""

    @property
    def width(self) -> int:
        """About how many numbers `gradient_query` handles for a row. It limits the rounds of a run."""
        return self.dimension

    @abstractmethod
    def gradients(self, x: Floats) -> Vectors:
        """Each row's subgradient at x."""

    @abstractmethod
    def values(self, points: Floats) -> Vectors:
        """Each row's value at each of `points`, which is shaped (count, dimension)."""

    @abstractmethod
    def lipschitz(self, domain: Body, p: float) -> float:
        """The largest dual norm of a row's subgradient on the domain, or infinity."""

    @abstractmethod
    def span(self, domain: Body) -> tuple[float, float]:
        """The least and the most of a row's value on the domain. Either may be infinite."""

    def smoothness(self, domain: Body, p: float) -> float:
        """A Lipschitz constant of F's gradient on the domain, or infinity if F may have a kink."""
        return math.inf

    def lipschitz_at(self, x: Floats, p: float) -> float:
        """A bound like `lipschitz` for the one point x. Where it is smaller, so is the noise."""
        return math.inf

    def span_at(self, points: Floats) -> tuple[float, float]:
        """Bounds like `span` for these points alone."""
        return -math.inf, math.inf

    def gradient_query(self, x: Floats, bound: float) -> Query:
        """The subgradients at x, clipped to `bound` in l2. Override it with a faster query for the same vectors."""
        return self.gradients(x).within(bound, 2)
