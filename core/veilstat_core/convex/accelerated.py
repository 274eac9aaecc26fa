"""Nesterov's accelerated method with approximate gradients (Theorem 4.9, Corollary 4.10), for a smooth loss.

After N eta-approximate gradients the last point is within 4 * L1 * D / (N * (N + 1)) + 2 * eta of the best. This is the
form with one prox step in each round, which works in every set-up of order 2.
"""

import math

import numpy as np

from veilstat_core.arrays import Floats
from veilstat_core.convex.first_order import FirstOrder, Gradient, Schedule, noise_cost
from veilstat_core.convex.gradients import approximate_gradient_error
from veilstat_core.convex.method import whole_rounds
from veilstat_core.convex.problem import LARGEST_CONSTANT, Problem
from veilstat_core.convex.setups import Euclidean, Setup, own_setup


class Accelerated(FirstOrder):
    name = "accelerated"

    def misfit(self, problem: Problem) -> str | None:
        smooth = problem.smoothness(2) < LARGEST_CONSTANT
        return super().misfit(problem) or (None if smooth else "needs a smooth loss, and this one may have a kink")

    def setup(self, problem: Problem) -> Setup:
        setup = own_setup(problem)
        return setup if setup.order == 2 else Euclidean(problem)

    def iterate(self, schedule: Schedule, gradient: Gradient) -> Floats:
        setup = schedule.setup
        y = z = setup.start
        theta, weight = np.zeros(len(y)), 0.0
        for t in range(schedule.rounds):
            blend, step = 2 / (t + 2), (t + 1) / 2 / schedule.stiffness
            theta, weight = theta - step * gradient(y + blend * (z - y)), weight + step
            z = setup.solve(theta, weight)
            y = y + blend * (z - y)
        return y

    def theorem(self, setup: Setup, accuracy: float) -> tuple[Schedule, float]:
        smoothness = setup.problem.smoothness(setup.p)
        schedule = Schedule(setup, whole_rounds(math.sqrt(8 * smoothness * setup.spread / accuracy)), smoothness)
        return schedule, approximate_gradient_error(accuracy / 6, setup.problem.radius(setup.p))

    def bound(self, setup: Setup, rounds: int, stiffness: Floats, noise: float) -> Floats:
        each_step = noise_cost(noise, stiffness, setup.problem.smoothness(setup.p))
        return 4 * stiffness * setup.spread / (rounds * (rounds + 1)) + each_step * (2 * rounds + 1) / 6
