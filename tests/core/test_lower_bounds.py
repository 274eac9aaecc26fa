"""Each lower bound hides its distribution from a weak oracle, and yields to a strong one."""

import numpy as np
import pytest

from veilstat_core.lower_bounds.hard_means import search_for_signs
from veilstat_core.lower_bounds.planted import decide, planted_sat, planted_xor, samples_to_decide
from veilstat_core.means.coordinates import Coordinates
from veilstat_core.means.hadamard import Hadamard
from veilstat_core.means.kashin import Kashin

SIZE, ALPHA = 256, 0.5
ASSIGNMENT = np.random.default_rng(1).choice([-1.0, 1.0], 12)


@pytest.mark.parametrize(("method", "norm"), [(Hadamard, 1), (Kashin, 1.5), (Kashin, 2), (Coordinates, 2)])
def test_the_hard_mean_stays_hidden_below_the_bound_and_is_found_by_the_theorem(method, norm):
    rng = np.random.default_rng(0)
    estimator = method(SIZE, norm, rng=rng)
    weak = search_for_signs(estimator, ALPHA, SIZE / ALPHA**2 / 32, rng)
    assert (weak.revealed, weak.signs_found, weak.relative_error) == (0, 0, pytest.approx(1))
    enough = estimator.plan(0.1 * ALPHA * SIZE ** (1 / norm - 1)).complexity
    strong = search_for_signs(estimator, ALPHA, enough, rng)
    assert strong.signs_found == 1
    assert strong.relative_error <= 0.1 + 1e-9


@pytest.mark.parametrize("arity", [2, 3])
@pytest.mark.parametrize("problem", [planted_xor, planted_sat])
def test_the_relaxation_decides_only_with_enough_samples(problem, arity):
    constraints = problem(ASSIGNMENT, arity)
    enough = samples_to_decide(constraints)
    assert enough == pytest.approx(16 * constraints.sets)
    assert decide(constraints, enough, planted=True).value < -0.9
    assert not decide(constraints, enough, planted=False).planted
    hidden = decide(constraints, constraints.sets / 32, planted=True)
    assert not hidden.planted
    assert hidden.revealed < 0.01


def test_planted_clauses_are_satisfied_and_no_literal_gives_the_assignment_away():
    clauses = planted_sat(ASSIGNMENT, 3)
    true = (ASSIGNMENT[clauses.variables] == clauses.signs)[clauses.planted > 0]
    assert (clauses.sets, len(true)) == (220, 880)
    assert true.any(axis=1).all()
    assert true.mean(axis=0) == pytest.approx(0.5)
