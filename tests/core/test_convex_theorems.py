"""Each method, against adversaries at its theorem's tolerance, keeps to the theorem's error and query count."""

import functools
import math

import numpy as np
import pytest

from benchmarks.regressions import Regression
from veilstat_core.convex.bodies import Membership
from veilstat_core.convex.domains import Ball, Box, Simplex
from veilstat_core.convex.gradients import Gradients, InexactOracle, approximate_gradient_error, stat_estimator
from veilstat_core.convex.methods import METHODS, prepare
from veilstat_core.convex.penalty import NO_PENALTY, Penalty
from veilstat_core.convex.problem import Problem
from veilstat_core.norms import conjugate, length
from veilstat_core.oracles.exact import ExactOracle, StatOracle, adversaries

RIDGE, ELASTIC = Penalty(l2=0.5), Penalty(l1=0.02, l2=1)
CUBE = Box(low=-1, high=1)


def ball(p):
    return Ball(p=p, radius=1)


# The method, dimension, norm of the rows' dual, whether the loss is squared, domain, penalty and accuracy.
CASES = {
    "mirror l1": ("mirror_descent", 8, 1, False, ball(1), NO_PENALTY, 0.3),
    "mirror l1.5": ("mirror_descent", 16, 1.5, False, ball(1.5), NO_PENALTY, 0.2),
    "mirror l2": ("mirror_descent", 32, 2, False, ball(2), NO_PENALTY, 0.2),
    "mirror l3": ("mirror_descent", 16, 3, False, ball(3), NO_PENALTY, 0.4),
    "mirror l4": ("mirror_descent", 16, 4, False, ball(4), NO_PENALTY, 0.6),
    "mirror box": ("mirror_descent", 4, math.inf, False, CUBE, NO_PENALTY, 0.25),
    "mirror simplex": ("mirror_descent", 8, 1, False, Simplex(), NO_PENALTY, 0.25),
    "accelerated l1": ("accelerated", 16, 1, True, ball(1), NO_PENALTY, 0.02),
    "accelerated l1.5": ("accelerated", 16, 1.5, True, ball(1.5), Penalty(l1=0.01), 0.01),
    "accelerated l2": ("accelerated", 32, 2, True, ball(2), NO_PENALTY, 0.005),
    "dual smooth": ("dual_gradient", 32, 2, True, ball(2), RIDGE, 0.001),
    "dual kinked": ("dual_gradient", 8, 2, False, ball(2), ELASTIC, 0.15),
    "gravity": ("center_of_gravity", 3, math.inf, False, CUBE, NO_PENALTY, 0.03),
    "annealing": ("annealing", 2, math.inf, False, CUBE, NO_PENALTY, 0.1),
}


@functools.cache
def posed(case):
    _, dimension, p, squared, domain, penalty, _ = CASES[case]
    objective = Regression.random(dimension, p, squared)
    return objective, objective.optimum(domain, penalty)


def attack(case, adversary, looser=1):
    """The excess loss, the queries asked and the plan."""
    name, *_, domain, penalty, accuracy = CASES[case]
    objective, best = posed(case)
    problem = prepare(name, Problem(objective, domain, penalty, rng=np.random.default_rng(0)))
    plan = METHODS[name].plan(problem, accuracy)
    wishes = adversaries(0) | {"decoy": objective.decoy}
    oracle = StatOracle(objective.rows, plan.tolerance * looser, wishes[adversary])
    x = METHODS[name].run(problem, oracle, accuracy).x
    assert domain.contains(x)
    return objective.total(x, penalty) - best, oracle.queries, plan


@pytest.mark.parametrize("adversary", ["upward", "random", "towards_zero", "decoy"])
@pytest.mark.parametrize("case", CASES)
def test_the_theorem_holds(case, adversary):
    excess, queries, plan = attack(case, adversary)
    assert excess <= CASES[case][-1]
    assert 0 < queries <= plan.queries


@pytest.mark.parametrize("case", CASES)
def test_a_much_looser_tolerance_fails(case):
    looser = 100 if CASES[case][0] in ("mirror_descent", "dual_gradient") else 3000
    assert attack(case, "decoy", looser)[0] > CASES[case][-1]


def test_plans_have_the_theorems_constants():
    objective = Regression.random(8, 1)
    plan = METHODS["mirror_descent"].plan(Problem(objective, Simplex()), 0.1)
    assert plan.queries == 8 * math.ceil(2 * math.log(8) * (2 / 0.1) ** 2 + 1e-9)
    assert plan.tolerance == pytest.approx(0.1 / 4)

    smooth = Problem(Regression.random(8, 1, squared=True), Simplex())
    plan = METHODS["accelerated"].plan(smooth, 0.01)
    assert plan.queries == 8 * math.ceil(math.sqrt(8 * math.log(8) / 0.01))
    assert plan.tolerance == pytest.approx(0.01 / (12 * smooth.lipschitz(1)))


def test_the_dual_gradient_methods_tolerance_does_not_depend_on_the_radius():
    objective = Regression.random(8)
    near, far = (METHODS["dual_gradient"].plan(Problem(objective, Ball(radius=r), RIDGE), 0.01) for r in (1, 1000))
    assert near.tolerance == far.tolerance == pytest.approx(math.sqrt(0.005 * 0.5) / 2 / math.sqrt(8))


@pytest.mark.parametrize(("name", "power"), [("center_of_gravity", 4), ("annealing", 4.5)])
def test_local_people_grow_as_a_power_of_the_dimension(name, power):
    """Corollary 6.13 has d**4 / epsilon**2, up to logarithms, for centre of gravity."""

    def people(dimension, accuracy):
        problem = Problem(Regression.random(dimension), ball(2))
        return METHODS[name].plan(problem, accuracy).local_people(1)

    assert math.log(people(1024, 0.1) / people(256, 0.1), 4) == pytest.approx(power, abs=0.35)
    assert math.log(people(64, 0.001) / people(64, 0.01), 10) == pytest.approx(2, abs=0.2)


def test_multiplicative_weights_needs_rows_that_barely_grow_with_the_dimension():
    """Corollary 6.14, against the root of the query count that plain noise pays."""
    low, high = (METHODS["mirror_descent"].plan(Problem(Regression.random(d), ball(2)), 0.1) for d in (32, 2048))
    assert high.pmw_people(1, 20) / low.pmw_people(1, 20) < 1.5
    assert high.central_people(1) / low.central_people(1) > 8


@pytest.mark.parametrize("p", [1, 1.5, 2, 3])
def test_a_gradient_within_its_tolerance_is_approximate_over_the_whole_domain(p):
    objective = Regression.random(32, p)
    problem, x = Problem(objective, ball(p), rng=np.random.default_rng(0)), np.zeros(32)
    tolerance = stat_estimator(problem, p, 1).plan(approximate_gradient_error(0.05, 1)).tolerance
    truth = Gradients(problem, ExactOracle(objective.rows), p, 1)(x)
    for adversary in adversaries(0).values():
        estimate = Gradients(problem, StatOracle(objective.rows, tolerance, adversary), p, 1)(x)
        assert 0 < 2 * length(estimate - truth, conjugate(p)) <= 0.05 * (1 + 1e-9)


@pytest.mark.parametrize("squared", [True, False])
def test_the_inexact_oracle_sandwiches_the_objective(squared):
    objective, rng = Regression.random(3, squared=squared), np.random.default_rng(0)
    problem = Problem(objective, ball(2), RIDGE)
    inexact = InexactOracle.of(problem, 0.01)
    for x, move in zip(rng.uniform(-0.3, 0.3, (100, 3)), rng.uniform(-0.25, 0.25, (100, 3)), strict=True):
        move *= rng.random() ** 3
        slope = Gradients(problem, ExactOracle(objective.rows), 2, 1)(x) + RIDGE.gradient(x)
        for sign in (-1, 1):
            model = objective.total(x, RIDGE) - inexact.eta / 2 + slope @ move + sign * inexact.error * length(move, 2)
            gap = objective.total(x + move, RIDGE) - model
            assert inexact.lower / 2 * move @ move <= gap <= inexact.upper / 2 * move @ move + inexact.eta


class Unbounded(Regression):
    """Declares a range and no Lipschitz bound."""

    def lipschitz(self, domain, p):
        return math.inf


@pytest.mark.parametrize("name", ["center_of_gravity", "annealing"])
def test_a_thin_body_given_by_membership_needs_no_lipschitz_bound(name):
    objective = Unbounded(np.eye(3), np.array([2.0, 2.0, 0.3]), squared=False)
    needle = Membership(lambda x: (abs(x[..., 0] - x[..., 1]) < 1e-3) & (abs(x) < 1).all(axis=-1), np.zeros(3), 2)
    problem = prepare(name, Problem(objective, needle, rng=np.random.default_rng(0)))
    oracle = StatOracle(objective.rows, METHODS[name].plan(problem, 0.05).tolerance, adversaries(0)["random"])
    x = METHODS[name].run(problem, oracle, 0.05).x
    assert needle.contains(x)
    assert objective.total(x, NO_PENALTY) <= 2 / 3 + 0.05
