"""The paper's five methods of minimization, by name."""

import dataclasses
import math

from veilstat_core.convex.accelerated import Accelerated
from veilstat_core.convex.annealing import Annealing
from veilstat_core.convex.center_of_gravity import CenterOfGravity
from veilstat_core.convex.domains import Ball, Box, Everywhere
from veilstat_core.convex.dual_gradient import DualGradient
from veilstat_core.convex.method import Method
from veilstat_core.convex.mirror_descent import MirrorDescent
from veilstat_core.convex.problem import Problem
from veilstat_core.errors import Invalid

METHODS: dict[str, Method] = {
    method.name: method for method in (MirrorDescent(), Accelerated(), DualGradient(), CenterOfGravity(), Annealing())
}
DEFAULT_RADIUS = 10.0
_WIDEST_RADIUS = 100.0


def prepare(name: str, problem: Problem) -> Problem:
    """The problem on a bounded domain, once it is known to fit the method. Otherwise `Invalid` names those that fit."""
    problem.domain.check(problem.dimension)
    if isinstance(problem.domain, Everywhere):
        problem = dataclasses.replace(problem, domain=Ball(radius=_default_radius(problem)))
    if reason := METHODS[name].misfit(problem):
        fitting = [f'"{other}"' for other, method in METHODS.items() if not method.misfit(problem)]
        advice = f"Use {' or '.join(fitting)}, which can solve this" if fitting else 'Use "auto"'
        raise Invalid(f'Method "{name}" {reason}. {advice}.')
    return problem


def _default_radius(problem: Problem) -> float:
    """With an l2 penalty, the ball outside which the penalty alone outweighs all that the loss can gain over x = 0."""
    if not problem.penalty.l2:
        return DEFAULT_RADIUS
    objective = problem.objective
    gain = objective.span(Box(low=0, high=0))[1] - objective.span(Ball(radius=_WIDEST_RADIUS))[0]
    return min(_WIDEST_RADIUS, max(math.sqrt(2 * max(gain, 0) / problem.penalty.l2), 1e-9))
