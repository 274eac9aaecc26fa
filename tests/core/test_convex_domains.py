"""Projections, prox steps and random walks agree with a generic solver, or with known moments."""

import cvxpy as cp
import numpy as np
import pytest
from pydantic import TypeAdapter, ValidationError

from benchmarks.regressions import Regression, constraints, penalty_of
from veilstat_core.convex.domains import Ball, Box, DeclaredDomain, Everywhere, Simplex
from veilstat_core.convex.metric import MetricProx
from veilstat_core.convex.penalty import NO_PENALTY, Penalty
from veilstat_core.convex.polytope import Polytope
from veilstat_core.convex.problem import Problem
from veilstat_core.convex.setups import own_setup
from veilstat_core.convex.walks import Cloud
from veilstat_core.errors import Invalid
from veilstat_core.norms import length

D = 5
NORMALS = np.random.default_rng(1).standard_normal((20, D))
SUM_IS_ONE = Polytope(A=[*(-np.eye(D)).tolist(), [1] * D, [-1] * D], b=[0] * D + [1, -1])
BOUNDED = {
    **{f"l{p}": Ball(p=p, radius=0.8) for p in (1, 1.5, 2, 4, "inf")},
    "box": Box(low=[-1, 0.2, -0.1, 0, 0.5], high=0.5),
    "simplex": Simplex(total=2),
    "polytope": Polytope(A=NORMALS.tolist(), b=(1 + NORMALS @ np.full(D, 0.7)).tolist()),
    "flat polytope": SUM_IS_ONE,
}
DOMAINS = BOUNDED | {"none": Everywhere()}
ELASTIC = Penalty(l1=0.3, l2=0.5)


def solved(domain, objective):
    x = cp.Variable(D)
    cp.Problem(cp.Minimize(objective(x)), constraints(x, domain)).solve(cp.CLARABEL)
    return x.value


def points(count):
    return 2 * np.random.default_rng(0).standard_normal((count, D))


@pytest.mark.parametrize("penalty", [NO_PENALTY, ELASTIC], ids=["plain", "elastic"])
@pytest.mark.parametrize("domain", DOMAINS.values(), ids=DOMAINS)
def test_prox(domain, penalty):
    for point in points(2):
        expected = solved(domain, lambda x, point=point: cp.sum_squares(x - point) / 2 + 2 * penalty_of(x, penalty))
        found = domain.prox(point, penalty, 2)
        assert found == pytest.approx(expected, abs=5e-4)
        assert domain.contains(found)


@pytest.mark.parametrize("penalty", [NO_PENALTY, ELASTIC], ids=["plain", "elastic"])
@pytest.mark.parametrize("domain", DOMAINS.values(), ids=DOMAINS)
def test_prox_in_an_ill_conditioned_metric(domain, penalty):
    root = np.linalg.qr(points(D))[0] * np.geomspace(0.1, 10, D)
    point = points(1)[0]
    expected = solved(domain, lambda x: cp.sum_squares((x - point) @ root) / 2 + 0.1 * penalty_of(x, penalty))
    assert MetricProx(root @ root.T, domain, penalty)(point, 0.1) == pytest.approx(expected, abs=3e-3)


@pytest.mark.parametrize("domain", BOUNDED.values(), ids=BOUNDED)
def test_linear_minimization_and_radius(domain):
    for cost in points(2):
        corner = domain.minimize_linear(cost)
        assert cost @ corner == pytest.approx(cost @ solved(domain, lambda x, cost=cost: cost @ x), abs=1e-6)
        assert domain.contains(corner)
        assert not domain.contains(corner - 1e-3 * cost)
        assert all(length(corner, p) <= domain.radius(p, D) * (1 + 1e-9) for p in (1, 2, 3, np.inf))


@pytest.mark.parametrize("scale", [0, 1e-30, 1e6, 1e30])
@pytest.mark.parametrize("domain", [*BOUNDED.values(), Ball(p=1000, radius=1), Ball(p=1.0001, radius=1e-9)])
def test_a_projection_from_any_distance_lands_inside(domain, scale):
    assert all(domain.contains(domain.prox(point * scale, ELASTIC)) for point in points(5))


@pytest.mark.parametrize("name", ["l1", "l1.5", "l2", "l4", "simplex"])
def test_a_setup_is_uniformly_convex_and_its_step_is_optimal(name):
    domain, lasso = BOUNDED[name], Penalty(l1=0.2)
    setup = own_setup(Problem(Regression.random(D), domain, lasso))
    inside = [setup.solve(theta, 0) for theta in points(30)]
    for x, y, theta in zip(inside, inside[1:], points(30)[::-1], strict=False):
        least = 2 / setup.order * length(x - y, setup.p) ** setup.order
        assert (setup.mirror(x) - setup.mirror(y)) @ (x - y) >= least - 1e-12
        step = setup.solve(theta, 1)
        assert domain.contains(step)
        for other in inside:
            assert (setup.mirror(step) - theta) @ (other - step) + lasso.values(other) - lasso.values(step) >= -1e-8


@pytest.mark.parametrize(
    ("domain", "complaint"),
    [
        (Polytope(A=[[1, 0], [-1, 0], [0, 1], [0, -1]], b=[1, -2, 1, 1]), "empty"),
        (Polytope(A=[[1, 0], [-1, 0], [0, 1], [0, -1]], b=[-1e-8, 0, 1, 1]), "empty"),
        (Polytope(A=[[0, 0], [1, 1]], b=[-1, 1]), "empty"),
        (Polytope(A=[[1, 0], [-1, 0], [0, 1]], b=[1, 1, 1]), "unbounded"),
        (Polytope(A=[[1, 0], [1]], b=[1, 1]), "2 coordinates"),
        (Box(low=1, high=[2, 0]), "empty"),
        (Box(low=[0, 0, 0], high=1), "2 coordinates"),
    ],
)
def test_a_useless_domain_is_refused(domain, complaint):
    with pytest.raises(Invalid, match=complaint):
        domain.check(2)


@pytest.mark.parametrize("ends", [(-1e-12, 0), (1, -1e-12)], ids=["empty by rounding", "just clear of zero"])
def test_a_polytope_that_passes_its_check_can_be_projected_on(ends):
    domain = Polytope(A=[[1, 0], [-1, 0], [0, 1], [0, -1]], b=[*ends, 1, 1])
    domain.check(2)
    assert domain.project(np.array([-0.5, 0.2])) == pytest.approx([0, 0.2], abs=1e-9)
    assert domain.project_sparsely(np.array([-0.5, 3]), 1) == pytest.approx([0, 1], abs=1e-9)


def test_domains_are_read_and_written_as_a_request_states_them():
    declared = TypeAdapter(DeclaredDomain)
    stated = {"type": "ball", "p": "inf", "radius": 3}
    assert declared.validate_python(stated).model_dump(mode="json") == stated
    for wrong in ({"p": 0.5}, {"radius": 0}, {"radius": float("inf")}, {"size": 1}):
        with pytest.raises(ValidationError):
            declared.validate_python(stated | wrong)


def test_hit_and_run_is_uniform_on_a_simplex_and_after_a_cut():
    cloud = Cloud(Problem(Regression.random(3), Simplex(), rng=np.random.default_rng(0)), 4000)
    assert np.mean(cloud.placed(cloud.points) > 0.5, axis=0) == pytest.approx([1 / 4] * 3, abs=0.04)
    cloud.cut(-cloud.axes[:, 0], cloud.shape())
    cloud.walk(12, cloud.shape())
    assert cloud.placed(cloud.centre) == pytest.approx([5 / 9, 2 / 9, 2 / 9], abs=0.02)
