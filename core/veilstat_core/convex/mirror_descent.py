"""Inexact mirror descent (Theorem 4.5, Corollary 4.8), for any Lipschitz loss.

With eta-approximate gradients, the mean of the first T iterates is within L0 * (r * D / T)**(1 / r) + eta of the best.
The penalty is part of the prox step, so it adds nothing to L0.
"""

import math

import numpy as np

from veilstat_core.arrays import Floats
from veilstat_core.convex.first_order import FirstOrder, Gradient, Schedule, noise_cost
from veilstat_core.convex.gradients import approximate_gradient_error
from veilstat_core.convex.method import whole_rounds
from veilstat_core.convex.setups import Setup
from veilstat_core.norms import conjugate, length


class MirrorDescent(FirstOrder):
    name = "mirror_descent"

    def iterate(self, schedule: Schedule, gradient: Gradient) -> Floats:
        setup, step = schedule.setup, 1 / schedule.stiffness
        x, total = setup.start, np.zeros(len(setup.start))
        for _ in range(schedule.rounds):
            total += x
            x = setup.solve(setup.mirror(x) - step * gradient(x), step)
        return total / schedule.rounds

    def theorem(self, setup: Setup, accuracy: float) -> tuple[Schedule, float]:
        order, lipschitz, half = setup.order, setup.problem.lipschitz(setup.p), accuracy / 2
        log_rounds = math.log(order * setup.spread) + order * math.log(lipschitz / half)
        rounds = whole_rounds(math.exp(min(log_rounds, 600)) * (1 - 1e-12) + order * _head_start(setup) / half)
        stiffness = lipschitz * (rounds / (order * setup.spread)) ** (1 - 1 / order)
        return Schedule(setup, rounds, stiffness), approximate_gradient_error(half, setup.problem.radius(setup.p))

    def bound(self, setup: Setup, rounds: int, stiffness: Floats, noise: float) -> Floats:
        problem, power = setup.problem, conjugate(setup.order)
        lipschitz = problem.lipschitz(setup.p)
        each_step = stiffness * ((lipschitz + noise) / stiffness) ** power / power
        if setup.order == 2:
            # A smooth loss pays only for the noise, and once for the starting point.
            smooth = noise_cost(noise, stiffness, problem.smoothness(setup.p)) + problem.row_range / rounds
            each_step = np.minimum(each_step, smooth)
        return (stiffness * setup.spread + _head_start(setup)) / rounds + each_step


def _head_start(setup: Setup) -> float:
    """At least what the penalty at the start exceeds the penalty elsewhere by. It is 0 if the domain holds 0."""
    return setup.problem.penalty.l1 * length(setup.start, 1)
