"""The halfspace learners, against adversaries at their theorems' tolerance."""

import math

import numpy as np
import pytest

from veilstat_core.data.rows import Rows
from veilstat_core.halfspaces.rules import Perceptron, PNorm, Winnow
from veilstat_core.halfspaces.separable import plan, separate
from veilstat_core.norms import conjugate, length, lengths
from veilstat_core.oracles.exact import StatOracle, VstatOracle, adversaries, hiding
from veilstat_core.queries.vectors import Vectors

SIZE, ERROR = 32, 0.05
SIGNED = Vectors.of_matrix("yx", SIZE)
KINDS = {"perceptron": (Perceptron, 2), "pnorm": (PNorm, 4), "winnow": (Winnow, math.inf)}


def task(name, radius, margin):
    """Signed examples whose mean is a poor separator, and the rule for them."""
    kind, p = KINDS[name]
    rng = np.random.default_rng(0)
    best = np.append([2, -1, 1], np.zeros(SIZE - 3))
    signed = rng.uniform(-1, 1, (3000, SIZE))
    signed[:, :3] *= 3
    signed[:, 3:] += np.where(rng.random((3000, 1)) < 0.8, 1.5, -1.5)
    signed /= lengths(signed, p)[:, None]
    signed = signed[signed @ best >= margin * length(best, conjugate(p))][:150]
    return radius * signed, kind(radius * margin, radius, SIZE, p)


def violated(signed, rule, weights):
    return np.mean(signed @ weights <= rule.demand(weights))


@pytest.mark.parametrize("oracle_kind", ["vstat", "stat"])
@pytest.mark.parametrize("adversary", ["upward", "random", "towards_zero", "decoy"])
@pytest.mark.parametrize(("name", "radius"), [("perceptron", 0.1), ("pnorm", 1), ("winnow", 7)])
def test_the_theorem_holds(name, radius, adversary, oracle_kind):
    signed, rule = task(name, radius, 0.1)
    rows, needs = Rows({"yx": signed}), plan(rule, ERROR)
    wish = (adversaries(0) | {"decoy": hiding(Rows({"yx": -signed}))})[adversary]
    oracle = VstatOracle(rows, needs.vstat, wish) if oracle_kind == "vstat" else StatOracle(rows, needs.tolerance, wish)
    found = separate(oracle, SIGNED, rule, ERROR)
    assert violated(signed, rule, found.weights) <= ERROR
    assert 1 < found.updates <= rule.most_updates
    assert oracle.queries <= needs.queries


@pytest.mark.parametrize("name", KINDS)
def test_far_fewer_samples_fail(name):
    signed, rule = task(name, 1, 0.3)
    oracle = VstatOracle(Rows({"yx": signed}), 4, adversaries()["towards_zero"])
    assert violated(signed, rule, separate(oracle, SIGNED, rule, ERROR).weights) > ERROR


def test_vstat_pays_one_over_the_error_and_stat_its_square():
    rule = Perceptron(0.1, 1, SIZE)
    coarse, fine = plan(rule, 0.1), plan(rule, 0.001)
    assert fine.vstat / coarse.vstat == pytest.approx(100)
    assert (coarse.tolerance / fine.tolerance) ** 2 == pytest.approx(100**2)
    assert plan(Perceptron(0.1, 1, 4096), 0.1).vstat == coarse.vstat
