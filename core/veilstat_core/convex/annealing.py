"""Simulated annealing on values alone (Theorem 5.1).

A sample from the density exp(-alpha * F) is within d / alpha of the best on average, and values that err by 1 / alpha
change that density by a constant factor. A population of Metropolis chains follows it as alpha grows by a factor of
1 + 1 / sqrt(d) in each phase, up to 4 * (d + ln(1 / failure)) / epsilon. F is convex, so the population's mean is no
worse than its members are on average. How long the chains take to mix is set by experiment, and is not certified.
"""

import math
from dataclasses import dataclass

import numpy as np

from veilstat_core.convex.bounded_range import BoundedRange, relative_values, value_error
from veilstat_core.convex.method import FAILURE, whole_rounds
from veilstat_core.convex.problem import Problem, Solution, affordable
from veilstat_core.convex.walks import Cloud
from veilstat_core.means.plan import Plan
from veilstat_core.oracles.protocol import Oracle

_VALUES = (10_000, 100_000)
"""The limit on values lies between these, by the size of the table."""
_MOST_WORK = 1e11
_FEWEST_STEPS = 2
_COLDEST = 1e7
"""With no accuracy given, the most that alpha times the objective's range may reach."""
_USEFUL_NOISE = 0.01
"""Chains take fewer steps until a value's noise is below this fraction of the range."""


@dataclass(frozen=True)
class _Cooling:
    chains: int
    phases: int
    steps: int
    coldest: float

    @property
    def scans(self) -> int:
        """Each phase asks about the chains as they stand, and then about each step's proposals."""
        return self.phases * (self.steps + 1)

    @property
    def values(self) -> int:
        return self.chains * self.scans


class Annealing(BoundedRange):
    name = "annealing"
    most_dimensions = 12

    def misfit(self, problem: Problem) -> str | None:
        if reason := super().misfit(problem):
            return reason
        fewest = _cooling(problem, _COLDEST / problem.worst_excess, _FEWEST_STEPS).values
        too_long = fewest * problem.rows * problem.objective.width > _MOST_WORK
        return "would take too long on this many rows" if too_long else None

    def plan(self, problem: Problem, accuracy: float) -> Plan:
        cooling = _theorem_cooling(problem, accuracy)
        return Plan(cooling.values, 1 / max(cooling.coldest * problem.row_range, 1))

    def run(self, problem: Problem, oracle: Oracle, accuracy: float | None = None) -> Solution:
        cooling = _tuned_cooling(problem, oracle) if accuracy is None else _theorem_cooling(problem, accuracy)
        cloud, alpha = Cloud(problem, cooling.chains), 0.0
        for target in np.geomspace(1 / problem.worst_excess, cooling.coldest, cooling.phases + 1)[1:]:
            alpha = _cool(problem, oracle, cloud, cooling, alpha, target)
        return Solution(cloud.placed(cloud.centre), cooling.phases, problem.domain)

    def reaches(self, problem: Problem, oracle: Oracle, accuracy: float) -> bool:
        cooling = _theorem_cooling(problem, accuracy)
        return cooling.values <= _most_values(problem) and _error(problem, oracle, cooling) <= 1 / cooling.coldest

    def promise(self, problem: Problem, oracle: Oracle) -> float:
        cooling = _tuned_cooling(problem, oracle)
        return _freedom(problem) * max(1 / cooling.coldest, _error(problem, oracle, cooling))


def _cool(problem: Problem, oracle: Oracle, cloud: Cloud, cooling: _Cooling, alpha: float, target: float) -> float:
    """One phase: resample the chains for a higher alpha, which it returns, and then move them."""
    rng, anchor, share = problem.rng, cloud.placed(cloud.centre), 1 / cooling.scans
    jumps = cloud.shape() * (1.5 / math.sqrt(cloud.dimension))
    answer = relative_values(problem, oracle, cloud.placed(cloud.points), anchor, share)
    # Colder than the noise, the chains would freeze on whichever values happened to come out low.
    colder = max(alpha, min(target, 1 / max(float(answer.error.deviation.mean()), 1e-100)))
    weights = np.exp((alpha - colder) * (answer.value - answer.value.min())).cumsum()
    chosen = np.searchsorted(weights, (np.arange(cooling.chains) + rng.random()) * (weights[-1] / cooling.chains))
    cloud.points, values = cloud.points[chosen], answer.value[chosen]
    for _ in range(cooling.steps):
        tried = cloud.points + rng.standard_normal(cloud.points.shape) @ jumps
        inside = np.flatnonzero(cloud.contains(tried))
        if len(inside):
            found = relative_values(problem, oracle, cloud.placed(tried[inside]), anchor, share).value
            accepted = colder * (found - values[inside]) < rng.exponential(size=len(inside))
            cloud.points[inside[accepted]], values[inside[accepted]] = tried[inside[accepted]], found[accepted]
    return colder


def _freedom(problem: Problem) -> float:
    return 4 * (problem.dimension - math.log(FAILURE))


def _cooling(problem: Problem, coldest: float, steps: int) -> _Cooling:
    phases = math.log(coldest * problem.worst_excess) / math.log1p(1 / math.sqrt(problem.dimension))
    return _Cooling(max(40, 10 * problem.dimension), whole_rounds(phases), steps, coldest)


def _theorem_cooling(problem: Problem, accuracy: float) -> _Cooling:
    return _cooling(problem, _freedom(problem) / accuracy, 2 * problem.dimension + 2)


def _tuned_cooling(problem: Problem, oracle: Oracle) -> _Cooling:
    """As cold as the noise of a single query would allow, with as many steps as the work and the noise allow."""
    blur = problem.row_range * float(value_error(oracle, 1, 1).radius()[0])
    coldest = 1 / float(np.clip(blur, problem.worst_excess / _COLDEST, problem.worst_excess / 100))
    for steps in range(2 * problem.dimension + 2, _FEWEST_STEPS - 1, -1):
        cooling = _cooling(problem, coldest, steps)
        noise = value_error(oracle, cooling.chains, 1 / cooling.scans).deviation[0]
        if cooling.values <= _most_values(problem) and noise <= _USEFUL_NOISE:
            break
    return cooling


def _error(problem: Problem, oracle: Oracle, cooling: _Cooling) -> float:
    """A bound on the errors of all the values at once."""
    error = value_error(oracle, cooling.chains, 1 / cooling.scans)
    return problem.row_range * float(error.radius(1 - FAILURE / cooling.values)[0])


def _most_values(problem: Problem) -> int:
    return affordable(problem.rows * problem.objective.width, 1, _VALUES)
