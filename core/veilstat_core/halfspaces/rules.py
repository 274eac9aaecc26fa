"""The margin Perceptron, the p-norm algorithm and Winnow (Theorems 6.8 and 6.9).

Each keeps a running sum of signed examples y * x, and links it to weights. They assume that examples lie in the l_p
ball of `radius`, and that some weights of length 1 in the dual norm give every example a score of at least `margin`.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from veilstat_core.arrays import Floats
from veilstat_core.norms import conjugate, duality_map, shrunk


@dataclass(frozen=True)
class Rule(ABC):
    margin: float
    radius: float
    size: int
    p: float

    @abstractmethod
    def link(self, total: Floats) -> Floats:
        """The weights for a scaled sum. They lie in the unit ball of the dual norm."""

    @property
    @abstractmethod
    def spread(self) -> float:
        """The range, on that ball, of the strongly convex function whose mirror map `link` undoes."""

    @property
    @abstractmethod
    def most_updates(self) -> float:
        """The theorem's bound, if each update is within `tolerance` of the mean of the violated examples."""

    @property
    def tolerance(self) -> float:
        """In l_p."""
        return self.margin / 4

    def weights(self, total: Floats) -> Floats:
        """The theorem's weights for a sum of updates."""
        return self.link(total * self.margin / (2 * self.radius**2))

    def demand(self, weights: Floats) -> float:
        """An example is violated if its score is at most this."""
        return 0.0

    def repaired(self, update: Floats, weights: Floats) -> Floats:
        """An estimated update, brought back to where the true one is known to lie."""
        return update


@dataclass(frozen=True)
class PNorm(Rule):
    """For 2 <= p < infinity."""

    def link(self, total: Floats) -> Floats:
        return shrunk(duality_map(total, self.p) / (self.p - 1), 1, conjugate(self.p))

    @property
    def spread(self) -> float:
        return (self.p - 1) / 2

    @property
    def most_updates(self) -> float:
        return 4 * (self.p - 1) * ((self.radius + self.tolerance) / self.margin) ** 2


@dataclass(frozen=True)
class Perceptron(PNorm):
    """The case p = 2, which also demands half the margin of its own weights."""

    p: float = 2

    @property
    def most_updates(self) -> float:
        return 36 * (self.radius / self.margin) ** 2

    @property
    def tolerance(self) -> float:
        return self.margin / 3

    def demand(self, weights: Floats) -> float:
        return self.margin / 2 * float(np.linalg.norm(weights))

    def repaired(self, update: Floats, weights: Floats) -> Floats:
        excess = max(float(weights @ update) - self.demand(weights), 0)
        return shrunk(update - weights * (excess / (float(weights @ weights) or 1)), self.radius, 2)


@dataclass(frozen=True)
class Winnow(Rule):
    """The case p = infinity: multiplicative weights on each coordinate and on its negation."""

    p: float = math.inf

    def link(self, total: Floats) -> Floats:
        positive, negative = np.exp(np.array([total, -total]) - abs(total).max())
        weights: Floats = (positive - negative) / (positive + negative).sum()
        return weights

    @property
    def spread(self) -> float:
        return math.log(2 * self.size)

    @property
    def most_updates(self) -> float:
        return 8 * self.spread * (self.radius / self.margin) ** 2

    def repaired(self, update: Floats, weights: Floats) -> Floats:
        return np.clip(update, -self.radius, self.radius)
