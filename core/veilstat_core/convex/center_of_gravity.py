"""The centre-of-gravity method with approximate gradients (Theorems 5.2, 5.5 and 5.8).

Each round cuts the body through its centre along an estimated gradient, which removes at least a third of its volume.
Measured in the body's inertial ellipsoid, a gradient is bounded by the range of the loss alone (Lemma 5.3). After
d * ln(8B / epsilon) / ln(1.5) cuts, each with error epsilon / 4 over the body, some centre is within epsilon / 2 of the
best, and one batch of value queries finds it.
"""

import dataclasses
import math

import numpy as np

from veilstat_core.arrays import Floats
from veilstat_core.convex.bounded_range import BoundedRange, relative_values, value_error
from veilstat_core.convex.gradients import is_stat
from veilstat_core.convex.method import FAILURE, whole_rounds
from veilstat_core.convex.problem import Problem, Solution, affordable
from veilstat_core.convex.walks import Cloud
from veilstat_core.means.choice import choose
from veilstat_core.means.estimator import Estimator
from veilstat_core.means.plan import Plan
from veilstat_core.oracles.protocol import Oracle
from veilstat_core.queries.rowwise import product

_INNER = 0.75
_OUTER = 1.5
"""A body holds its inertial ellipsoid, and lies within d + 1 of them. These factors allow for a sampled ellipsoid."""
_CUTS_SHARE = 0.85
_CUT = math.log(1.5)
_CUTS_PER_DIMENSION = (12, 30)
"""The limit on cuts lies between these, by the size of the table."""
_MOST_CUTS = 450
_FLAT = 1e-11
"""A body this thin cannot hold a shrunken copy of the domain, so one of the centres is already good enough."""


class CenterOfGravity(BoundedRange):
    name = "center_of_gravity"
    most_dimensions = 30

    def plan(self, problem: Problem, accuracy: float) -> Plan:
        rounds = _theorem_rounds(problem, accuracy)
        cuts = choose(problem.dimension, 2, "exact").plan(min(accuracy / 4 / _cut_range(problem), 1))
        return Plan(rounds * (cuts.queries + 1), cuts.tolerance)

    def run(self, problem: Problem, oracle: Oracle, accuracy: float | None = None) -> Solution:
        rounds = _tuned_rounds(problem, oracle) if accuracy is None else _theorem_rounds(problem, accuracy)
        cloud, centres = Cloud(problem, max(20 * problem.dimension, 100)), []
        for _ in range(rounds):
            shape = cloud.shape()
            centres.append(cloud.placed(cloud.centre))
            if abs(shape.diagonal()).min() < _FLAT:
                break
            normal = _normal(problem, oracle, cloud, shape, rounds)
            if not normal.any():
                break
            cloud.cut(normal / abs(normal).max(), shape)
            cloud.walk(int(np.clip(cloud.dimension, 4, 16)), shape)
        values = relative_values(problem, oracle, np.array(centres), centres[-1], 1 - _CUTS_SHARE)
        best = (values.value + values.error.radius(1 - FAILURE / rounds)).argmin()
        return Solution(centres[best], len(centres), problem.domain)

    def reaches(self, problem: Problem, oracle: Oracle, accuracy: float) -> bool:
        rounds = _theorem_rounds(problem, accuracy)
        return rounds <= _most_rounds(problem) and _estimation_error(problem, oracle, rounds) <= 3 * accuracy / 4

    def promise(self, problem: Problem, oracle: Oracle) -> float:
        rounds = _tuned_rounds(problem, oracle)
        left = problem.worst_excess * math.exp(-_CUT * rounds / problem.dimension)
        return left + _estimation_error(problem, oracle, rounds)


def _normal(problem: Problem, oracle: Oracle, cloud: Cloud, shape: Floats, rounds: int) -> Floats:
    """An estimate of the penalized gradient at the centre, in the cloud's frame."""
    objective, x, ellipsoid = problem.objective, cloud.placed(cloud.centre), shape @ cloud.axes
    bound, lipschitz = problem.row_range / _INNER, min(problem.lipschitz(2), objective.lipschitz_at(x, 2))
    share, known = _CUTS_SHARE / rounds, problem.penalty.gradient(x)
    if not is_stat(oracle) and lipschitz < bound / np.linalg.norm(ellipsoid, 2):
        # Once the body is small, a Lipschitz bound, where there is one, gives less noise than the range does.
        return cloud.axes @ (oracle.ask(objective.gradient_query(x, max(lipschitz, 1e-12)), share).value + known)
    whitened = objective.gradients(x).map(lambda gradients: product(gradients, ellipsoid.T), cloud.dimension)
    mean = _estimator(problem, oracle, cloud.dimension, rounds).estimate(oracle, whitened, bound, share)
    normal: Floats = np.linalg.solve(shape, mean.value) + cloud.axes @ known
    return normal


def _estimator(problem: Problem, oracle: Oracle, size: int, rounds: int) -> Estimator:
    return dataclasses.replace(choose(size, 2, oracle.kind), confidence=1 - FAILURE / 2 / rounds, rng=problem.rng)


def _cut_range(problem: Problem) -> float:
    """What a cut errs by over the body, if the mean of the whitened gradients errs by their whole bound."""
    return _OUTER * (problem.dimension + 1) * problem.row_range / _INNER


def _estimation_error(problem: Problem, oracle: Oracle, rounds: int) -> float:
    """The loss to inexact cuts and to an inexact choice among the centres."""
    cut = _estimator(problem, oracle, problem.dimension, rounds).forecast(oracle, 1, _CUTS_SHARE / rounds)
    value = value_error(oracle, rounds, 1 - _CUTS_SHARE).radius(1 - FAILURE / 2 / rounds)[0]
    return cut * _cut_range(problem) + 2 * float(value) * problem.row_range


def _theorem_rounds(problem: Problem, accuracy: float) -> int:
    return whole_rounds(problem.dimension * math.log(4 * problem.worst_excess / accuracy) / _CUT)


def _tuned_rounds(problem: Problem, oracle: Oracle) -> int:
    """Enough cuts to shrink the body to where the noise of a single query hides the objective's slope."""
    blur = problem.row_range * float(value_error(oracle, 1, 1).radius()[0])
    return min(_theorem_rounds(problem, min(max(blur, 1e-12), problem.worst_excess / 2)), _most_rounds(problem))


def _most_rounds(problem: Problem) -> int:
    fewest, most = (problem.dimension * cuts for cuts in _CUTS_PER_DIMENSION)
    return affordable(problem.rows * problem.dimension, problem.dimension, (fewest, min(most, _MOST_CUTS)))
