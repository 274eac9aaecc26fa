"""What the three gradient methods share: a theorem's schedule for an accuracy, or the best one for a budget."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from veilstat_core.arrays import Floats
from veilstat_core.convex.bodies import Domain
from veilstat_core.convex.gradients import Gradients, stat_estimator
from veilstat_core.convex.method import Method, whole_rounds
from veilstat_core.convex.problem import LARGEST_CONSTANT, Problem, Solution, affordable
from veilstat_core.convex.setups import Euclidean, Setup, own_setup
from veilstat_core.means.plan import Plan
from veilstat_core.oracles.protocol import Oracle

Gradient = Callable[[Floats], Floats]
ROUNDS = (100, 2_000)
"""The limit on rounds lies between these, by the size of the table."""
_SMALLEST_COHORT = 20
_LIKELY_DISTANCE = 5
"""However wide the domain, steps let in no more noise than is worth it for an optimum this far from the start."""
_NEAR_ENOUGH = 1.02
"""Fewer rounds are preferred if their bound is within this factor of the best."""


@dataclass(frozen=True)
class Schedule:
    setup: Setup
    rounds: int
    stiffness: float
    """The weight of Psi against a gradient: one over the step."""


class FirstOrder(Method):
    @abstractmethod
    def iterate(self, schedule: Schedule, gradient: Gradient) -> Floats:
        """The method itself. It calls `gradient` once in each round."""

    @abstractmethod
    def theorem(self, setup: Setup, accuracy: float) -> tuple[Schedule, float]:
        """The theorem's schedule, and the dual-norm error that it allows in each gradient."""

    @abstractmethod
    def bound(self, setup: Setup, rounds: int, stiffness: Floats, noise: float) -> Floats:
        """The expected excess loss at each stiffness, for unbiased gradients with this root mean square error."""

    def setup(self, problem: Problem) -> Setup:
        return own_setup(problem)

    def misfit(self, problem: Problem) -> str | None:
        if not isinstance(problem.domain, Domain):
            return "needs a domain that it can project on"
        if not problem.lipschitz(2) < LARGEST_CONSTANT:
            return "needs a bound on the loss's gradient, which a smaller domain may give"
        return None

    def plan(self, problem: Problem, accuracy: float) -> Plan:
        schedule, error = self.theorem(self.setup(problem), accuracy)
        p = schedule.setup.p
        each = stat_estimator(problem, p, 1).plan(min(error / problem.lipschitz(p), 1))
        return replace(each, queries=each.queries * schedule.rounds)

    def run(self, problem: Problem, oracle: Oracle, accuracy: float | None = None) -> Solution:
        schedule = self.tuned(problem, oracle) if accuracy is None else self.theorem(self.setup(problem), accuracy)[0]
        x = self.iterate(schedule, Gradients(problem, oracle, schedule.setup.p, schedule.rounds))
        return Solution(x, schedule.rounds, problem.domain)

    def reaches(self, problem: Problem, oracle: Oracle, accuracy: float) -> bool:
        schedule, error = self.theorem(self.setup(problem), accuracy)
        if schedule.rounds > _most_rounds(problem, oracle):
            return False
        return Gradients(problem, oracle, schedule.setup.p, schedule.rounds).error <= error

    def promise(self, problem: Problem, oracle: Oracle) -> float:
        schedule = self.tuned(problem, oracle)
        setup, rounds = schedule.setup, schedule.rounds
        gradients = Gradients(problem, oracle, setup.p, rounds)
        unbiased = float(self.bound(setup, rounds, np.array([schedule.stiffness]), gradients.noise())[0])
        return unbiased + 2 * problem.radius(setup.p) * gradients.bias

    def tuned(self, problem: Problem, oracle: Oracle) -> Schedule:
        """The set-up, rounds and step with the least `bound`, for the noise that is forecast at the starting point."""
        options, caution = [], max(1, problem.radius(2) / _LIKELY_DISTANCE)
        for setup in {type(setup): setup for setup in (Euclidean(problem), self.setup(problem))}.values():
            natural = problem.lipschitz(setup.p) * problem.radius(setup.p) / setup.spread
            stiffness = (natural + problem.strong_convexity) * np.geomspace(1e-8, 1e8, 400)
            for rounds in np.unique(np.geomspace(1, _most_rounds(problem, oracle), 16).round().astype(int)).tolist():
                noise = Gradients(problem, oracle, setup.p, rounds).noise(setup.start) * caution
                bounds = self.bound(setup, rounds, stiffness, noise)
                options.append((float(bounds.min()), Schedule(setup, rounds, float(stiffness[bounds.argmin()]))))
        enough = min(bound for bound, _ in options) * _NEAR_ENOUGH
        return min((schedule for bound, schedule in options if bound <= enough), key=lambda option: option.rounds)


def noise_cost(noise: float, stiffness: Floats, smoothness: float) -> Floats:
    """What noise adds to a step that has stiffness to spare over the smoothness. With none to spare it is infinite."""
    spare = stiffness - smoothness
    return np.where(spare > 0, noise**2 / (2 * np.where(spare > 0, spare, 1)), np.inf)


def _most_rounds(problem: Problem, oracle: Oracle) -> int:
    limit = affordable(problem.rows * problem.objective.width + problem.domain.step_work, problem.dimension, ROUNDS)
    return min(limit, whole_rounds(oracle.population.people / _SMALLEST_COHORT)) if oracle.kind == "local" else limit
