"""The inexact dual gradient method (Theorem 4.11, Corollary 4.12), for a strongly convex objective, smooth or not.

With an (eta, M, mu) oracle, the weighted mean of T gradient steps is within mu * R**2 / 2 / (exp(mu * T / M) - 1) + eta
of the best, where R bounds the distance from the start. A gradient's error need not shrink as R grows.
"""

import math

import numpy as np

from veilstat_core.arrays import Floats
from veilstat_core.convex.first_order import FirstOrder, Gradient, Schedule, noise_cost
from veilstat_core.convex.gradients import InexactOracle
from veilstat_core.convex.method import whole_rounds
from veilstat_core.convex.penalty import Penalty
from veilstat_core.convex.problem import Problem
from veilstat_core.convex.setups import Euclidean, Setup


class DualGradient(FirstOrder):
    name = "dual_gradient"

    def misfit(self, problem: Problem) -> str | None:
        lacking = 'needs strong convexity, which "penalty": {"l2": 0.01} would give'
        return super().misfit(problem) or (None if problem.strong_convexity >= 1e-12 else lacking)

    def setup(self, problem: Problem) -> Setup:
        return Euclidean(problem)

    def iterate(self, schedule: Schedule, gradient: Gradient) -> Floats:
        """The weights grow geometrically, so the lower model and the mean are kept as running averages."""
        problem, upper = schedule.setup.problem, schedule.stiffness
        lasso = Euclidean(Problem(problem.objective, problem.domain, Penalty(l1=problem.penalty.l1)))
        lower = problem.strong_convexity / 2
        x = centre = mean = schedule.setup.start
        for t in range(1, schedule.rounds + 1):
            slope = gradient(x) + problem.penalty.l2 * x
            learnt = -math.expm1(t * math.log1p(-lower / upper))
            mean = mean + lower / upper / learnt * (lasso.solve(x - slope / upper, 1 / upper) - mean)
            centre = centre + (lower * (x - centre) - slope) / upper
            x = lasso.solve(centre, learnt / lower)
        return mean

    def theorem(self, setup: Setup, accuracy: float) -> tuple[Schedule, float]:
        oracle = InexactOracle.of(setup.problem, accuracy / 2)
        rounds = oracle.upper / oracle.lower * math.log1p(oracle.lower * 2 * setup.spread / accuracy)
        return Schedule(setup, whole_rounds(rounds), oracle.upper), oracle.error

    def bound(self, setup: Setup, rounds: int, stiffness: Floats, noise: float) -> Floats:
        problem, kappa = setup.problem, setup.problem.strong_convexity
        smooth = noise_cost(noise, stiffness, problem.smoothness(2) + kappa)
        kinked = noise_cost(2 * problem.lipschitz(2) + noise, stiffness, kappa)
        growth = -rounds * np.log1p(-kappa / 2 / np.maximum(stiffness, kappa))
        left: Floats = kappa / 2 * setup.spread / np.expm1(np.minimum(growth, 60))
        return left + np.minimum(smooth, kinked)
