"""Transcript probabilities, summed exactly over the noise: the real comparison is private, broken ones are not."""

import math
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest

from veilstat_core.oracles.pmw.terms import Round, Terms
from veilstat_core.oracles.protocol import Population
from veilstat_core.privacy.costs import Cost
from veilstat_core.privacy.sparse_vector import PERSON, SparseVector

EPSILON = 6
REAL = SparseVector.calibrated(Cost(Fraction(EPSILON), pure=True))
VALUES = np.arange(-1200, 1201)
DISTANCES = (0, PERSON, 2 * PERSON)


def laplace(scale):
    mass = np.exp(-abs(VALUES) / scale)
    return mass / mass.sum()


NOISE = laplace(REAL.noise.scale)


@pytest.fixture(scope="module")
def above():
    """For each distance, what the real comparison says for each draw (rows) and each secret (columns)."""

    def rigged(draw):
        return SparseVector(SimpleNamespace(draw=lambda _: [draw]))

    return {d: np.array([rigged(draw).is_above(d, 1, VALUES) for draw in VALUES]) for d in DISTANCES}


def worst_loss(above, secret=NOISE, noise=NOISE, aboves=1, shown=slice(None)):
    """The largest log ratio over runs of "below" and then "above", between tables whose distances are a person apart.

    `shown` narrows the last comparison's noisy distance to what the transcript reveals of it.
    """
    passes = {d: noise @ ~above[d] for d in DISTANCES}
    misses = {d: np.roll(noise, d)[shown] @ above[0][shown] for d in DISTANCES}
    neighbours = [(a, b) for a in DISTANCES for b in DISTANCES if abs(a - b) <= PERSON]

    def chance(passing, missing, length):
        return secret @ (passes[passing] ** length * misses[missing] ** aboves)

    return max(
        math.log(chance(first[0], last[0], length) / chance(first[1], last[1], length))
        for first in neighbours
        for last in neighbours
        for length in (0, 1, 5, 40)
    )


def test_a_round_costs_its_epsilon_and_no_less(above):
    assert 0.9 * EPSILON < worst_loss(above) <= EPSILON * (1 + 1e-6)


@pytest.mark.parametrize(
    "fault",
    [
        {"secret": (VALUES == 0) * 1.0},
        {"noise": laplace(REAL.noise.scale / 2)},
        {"aboves": 3},
        {"shown": VALUES == 0},
    ],
    ids=["no noise on the threshold", "too little on queries", "no cutoff", "the compared value released"],
)
def test_each_broken_variant_costs_more(above, fault):
    assert worst_loss(above, **fault) > 1.2 * EPSILON


def test_the_margin_covers_the_noise():
    difference = np.convolve(NOISE, NOISE)[2 * VALUES[-1] :]
    past = math.floor(REAL.margin(rounds=8, risk=0.025) * PERSON)
    assert 0.02 < 8 * difference[past:].sum() <= 0.025


@pytest.mark.parametrize("pure", [True, False])
@pytest.mark.parametrize("amount", [Fraction(1, 10**13), Fraction(3, 1000), Fraction(10**5)])
def test_the_rounds_add_up_to_the_reserve(pure, amount):
    terms = Terms.practical(Cost(amount, pure), Population(50_000), typical_error=40)
    epsilon = Fraction(3 * PERSON) / Fraction(terms.sparse_vector.noise.scale)
    assert terms.sparse_vector.noise.laplace
    spent = terms.updates * ((epsilon if pure else epsilon**2 / 2) + terms.measuring.amount)
    assert 0.999 * amount < spent <= amount


def test_a_pass_keeps_the_secret_and_a_miss_replaces_it():
    terms = Terms(Cost(Fraction(1, 10**6), pure=True), 8, 1e12, 1e12)
    first = Round.first(terms)
    assert first.after(0, terms) == first
    second = first.after(10**18, terms)
    assert second.misses == 1
    assert second.secret != first.secret
