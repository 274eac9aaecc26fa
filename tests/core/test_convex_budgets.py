"""The five methods on private oracles: what they choose, what they promise and what they refuse."""

from fractions import Fraction

import numpy as np
import pytest

from benchmarks.regressions import Regression
from veilstat_core.convex.bodies import Membership
from veilstat_core.convex.domains import Ball, Box, Everywhere, Simplex
from veilstat_core.convex.methods import DEFAULT_RADIUS, METHODS, prepare
from veilstat_core.convex.penalty import NO_PENALTY, Penalty
from veilstat_core.convex.polytope import Polytope
from veilstat_core.convex.problem import Problem
from veilstat_core.data.table import MemoryTable
from veilstat_core.errors import Invalid
from veilstat_core.oracles.central import CentralOracle
from veilstat_core.oracles.exact import ExactOracle
from veilstat_core.oracles.local import LocalOracle
from veilstat_core.oracles.protocol import Population
from veilstat_core.privacy.costs import Cost

SMOOTH = Regression.random(3, squared=True, count=100)
ELASTIC, BALL = Penalty(l1=0.01, l2=0.05), Ball(radius=1)
TRIANGLE = Polytope(A=[[-1, 0, 0], [0, -1, 0], [0, 0, -1], [1, 2, 3]], b=[0.2, 0.2, 0.2, 0.5])
FLAT = Polytope(A=[[1, 1], [-1, -1], [1, 0], [-1, 0]], b=[1, -1, 1, 1])


def central(amount, pure=False):
    return CentralOracle(MemoryTable(SMOOTH.rows), Population(100), Cost(Fraction(amount), pure))


def problem_on(domain, penalty=ELASTIC):
    """The count of rows is overstated, which keeps the rounds few."""
    return Problem(SMOOTH, domain, penalty, rows=1e6, rng=np.random.default_rng(0))


@pytest.mark.parametrize(
    "domain", [Everywhere(), Ball(p=1, radius=0.5), Box(low=[0, -1, 0.1], high=[1, 0, 0.1]), Simplex(), TRIANGLE]
)
@pytest.mark.parametrize("name", METHODS)
def test_exact_answers_find_the_optimum_within_the_forecast(name, domain):
    problem, oracle = prepare(name, problem_on(domain)), ExactOracle(SMOOTH.rows)
    promised = METHODS[name].forecast(problem, oracle)
    x = METHODS[name].run(problem, oracle).x
    assert domain.contains(x)
    assert SMOOTH.total(x, ELASTIC) - SMOOTH.optimum(domain, ELASTIC) <= min(promised, 0.002)


@pytest.mark.parametrize("name", METHODS)
def test_a_hopeless_budget_gives_a_point_of_the_domain(name):
    for oracle in central(1e-12), central(1e-9, True), LocalOracle(MemoryTable(SMOOTH.rows), Population(100), 0.01):
        assert BALL.contains(METHODS[name].run(problem_on(BALL), oracle).x)


@pytest.mark.parametrize("name", METHODS)
def test_more_budget_buys_more_rounds(name):
    poor, rich = (METHODS[name].run(problem_on(BALL), central(amount, True)).rounds for amount in (0.2, 50))
    assert poor < rich


@pytest.mark.parametrize("name", METHODS)
def test_the_best_accuracy_on_offer_is_served_and_met(name):
    method, problem = METHODS[name], problem_on(BALL, Penalty(l2=0.5))
    offers = [method.forecast(problem, central(amount), 1e-9) for amount in (1, 100, 1e4)]
    assert offers[0] > offers[1] >= offers[2]
    assert method.forecast(problem, central(1e4), offers[2]) == offers[2]
    x = method.run(problem, central(1e4), offers[2]).x
    assert SMOOTH.total(x, problem.penalty) - SMOOTH.optimum(BALL, problem.penalty) <= offers[2]


def test_with_no_domain_and_no_penalty_there_is_a_default_ball():
    assert prepare("accelerated", problem_on(Everywhere(), NO_PENALTY)).domain == Ball(radius=DEFAULT_RADIUS)


@pytest.mark.parametrize(
    ("name", "problem", "reason", "instead"),
    [
        ("accelerated", Problem(Regression.random(3), BALL), "smooth", "mirror_descent"),
        ("dual_gradient", Problem(SMOOTH, BALL), "strong convexity", "accelerated"),
        ("annealing", Problem(Regression.random(500), BALL), "x has 500", "mirror_descent"),
        ("annealing", Problem(SMOOTH, BALL, rows=1e9), "too long", "center_of_gravity"),
        ("center_of_gravity", Problem(Regression.random(2), FLAT), "flat", "mirror_descent"),
        ("annealing", Problem(SMOOTH, Box(low=1, high=1)), "one point", "mirror_descent"),
        ("mirror_descent", Problem(SMOOTH, Membership(BALL.contains, np.zeros(3), 1)), "project", "annealing"),
    ],
)
def test_a_misfit_names_a_method_that_fits(name, problem, reason, instead):
    with pytest.raises(Invalid, match=f'"{name}".*{reason}.*"{instead}"'):
        prepare(name, problem)
    assert prepare(instead, problem) is problem
