"""Prox set-ups: for each domain, a function Psi that is uniformly convex in the norm that suits it (Appendix A)."""

import math
from abc import ABC, abstractmethod

import numpy as np
from scipy.optimize import brentq

from veilstat_core.arrays import Floats
from veilstat_core.convex.bodies import Domain
from veilstat_core.convex.domains import Ball, Simplex
from veilstat_core.convex.problem import Problem
from veilstat_core.norms import conjugate, duality_map, length, shrunk, soft_threshold

_HIGHEST_POWER = 20
"""Past it an l_p ball is treated as a box is, since the rounds that its own set-up needs grow as a p-th power."""


class Setup(ABC):
    """Psi is `order`-uniformly convex in l_`p`, and varies by at most `spread` on the domain: the paper's r and D."""

    p: float
    spread: float
    order: float = 2

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.start = self.solve(np.zeros(problem.dimension), 0)

    @abstractmethod
    def mirror(self, x: Floats) -> Floats:
        """The gradient of Psi."""

    @abstractmethod
    def solve(self, theta: Floats, weight: float) -> Floats:
        """The x in the domain that minimizes Psi(x) - <theta, x> + weight * penalty(x)."""


class Euclidean(Setup):
    """Half the squared l2 norm. It serves every domain and every penalty."""

    p = 2

    def __init__(self, problem: Problem) -> None:
        assert isinstance(problem.domain, Domain)
        self._domain, self.spread = problem.domain, problem.radius(2) ** 2 / 2
        super().__init__(problem)

    def mirror(self, x: Floats) -> Floats:
        return x

    def solve(self, theta: Floats, weight: float) -> Floats:
        return self._domain.prox(theta, self.problem.penalty, weight)


class Entropy(Setup):
    """Negative entropy on a simplex, which gives multiplicative weights."""

    p = 1

    def __init__(self, problem: Problem) -> None:
        self._total = problem.radius(1)
        self.spread = self._total**2 * math.log(max(problem.dimension, 2))
        super().__init__(problem)

    def mirror(self, x: Floats) -> Floats:
        return self._total * np.log(np.maximum(x, 1e-300))

    def solve(self, theta: Floats, weight: float) -> Floats:
        masses: Floats = np.exp((theta - theta.max()) / self._total)
        return masses * (self._total / float(masses.sum()))


class SquaredNorm(Setup):
    """A squared norm on an l_p ball with p below 2. For p = 1 it is that of l_s, with s = 1 + 1 / ln(d)."""

    def __init__(self, problem: Problem, p: float) -> None:
        self.p, self._radius = p, problem.radius(p)
        self._power = p if p > 1 else 1 + 1 / max(math.log(problem.dimension), 1)
        self._factor: float = problem.dimension ** (2 / p - 2 / self._power) / (self._power - 1)
        self.spread = self._factor * self._radius**2 / 2
        super().__init__(problem)

    def mirror(self, x: Floats) -> Floats:
        return self._factor * duality_map(x, self._power)

    def solve(self, theta: Floats, weight: float) -> Floats:
        def free(threshold: float) -> Floats:
            return duality_map(soft_threshold(theta, threshold), conjugate(self._power)) / self._factor

        threshold, peak = weight * self.problem.penalty.l1, float(abs(theta).max())
        if self.p == 1 and length(free(threshold), 1) > self._radius:
            threshold = brentq(lambda level: abs(free(level)).sum() - self._radius, threshold, peak, xtol=1e-13 * peak)
        return shrunk(free(threshold), self._radius, self.p)


class PowerOfNorm(Setup):
    """2**(p - 2) / p times the p-th power of the norm, on an l_p ball with p above 2."""

    def __init__(self, problem: Problem, p: float) -> None:
        self.p = self.order = p
        self._radius, self._factor = problem.radius(p), 2 ** (p - 2)
        self.spread = self._factor * self._radius**p / p
        super().__init__(problem)

    def mirror(self, x: Floats) -> Floats:
        mirrored: Floats = self._factor * np.sign(x) * abs(x) ** (self.p - 1)
        return mirrored

    def solve(self, theta: Floats, weight: float) -> Floats:
        theta = soft_threshold(theta, weight * self.problem.penalty.l1)
        return shrunk(np.sign(theta) * (abs(theta) / self._factor) ** (1 / (self.p - 1)), self._radius, self.p)


def own_setup(problem: Problem) -> Setup:
    """The paper's set-up for the domain. With an l2 penalty it is the Euclidean one, whose step takes that exactly."""
    domain = problem.domain
    if problem.penalty.l2:
        return Euclidean(problem)
    if isinstance(domain, Simplex):
        return Entropy(problem)
    if isinstance(domain, Ball) and domain.norm != 2 and domain.norm <= _HIGHEST_POWER:
        return (SquaredNorm if domain.norm < 2 else PowerOfNorm)(problem, domain.norm)
    return Euclidean(problem)
