from fractions import Fraction

import numpy as np
import pytest

from veilstat_core.data.rows import Rows
from veilstat_core.data.table import MemoryTable
from veilstat_core.errors import Overspent
from veilstat_core.oracles.central import CentralOracle
from veilstat_core.oracles.conditioned import condition
from veilstat_core.oracles.protocol import Population
from veilstat_core.privacy.costs import Cost
from veilstat_core.queries.totals import Count, Sum, TotalsQuery
from veilstat_core.queries.vectors import Vectors

CELLS = 4000
ROWS = Rows({"x": np.linspace(0, 1, 1000)})
X = Vectors(lambda rows: rows["x"], 1)


def oracle(amount, *, pure=False, people=1, max_rows=1):
    return CentralOracle(MemoryTable(ROWS), Population(people, 0, max_rows), Cost(Fraction(amount), pure))


def empty_cells(*measures):
    return TotalsQuery(measures, lambda rows: np.full(len(rows), CELLS), CELLS)


@pytest.mark.parametrize(("pure", "expected"), [(False, [100, 2 * 100 / 3**0.5]), (True, [2828.4, 2 * 942.8])])
def test_noise_follows_share_weight_bound_and_rows_for_a_person(pure, expected):
    query = empty_cells(Count(weight=1), Sum(lambda rows: rows["x"], -2, 1, weight=3))
    answer = oracle("0.02" if pure else "0.01", pure=pure, max_rows=5).ask(query, 0.5)
    assert answer.value.reshape(2, CELLS).std(axis=1) == pytest.approx(expected, rel=0.12)
    assert answer.error.deviation[[0, -1]] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("pure", [False, True])
@pytest.mark.parametrize("amount", ["0.01", "0.7", "3"])
def test_intervals_cover_the_discrete_noise(pure, amount):
    answer = oracle(amount, pure=pure).ask(empty_cells(Count()), 1)
    assert np.mean(np.abs(answer.value) <= answer.error.radius()) > 0.93


def test_no_algorithm_can_spend_more_than_the_whole():
    limited = oracle(1)
    limited.ask(X.within(1, 2), 0.6)
    with pytest.raises(Overspent):
        limited.ask(X.within(1, 2), 0.6)


def test_a_conditioned_mean_uses_its_own_count_and_not_the_public_one():
    answer = condition(oracle(10**6, people=7), lambda rows: rows["x"] > 0.5, 0.2).ask(X.within(1, 2), 1)
    assert answer.value[0] == pytest.approx(0.75, abs=1e-3)


def test_a_condition_that_matches_nothing_gives_a_finite_answer():
    for amount in (1e-6, 1, 10**6):
        answer = condition(oracle(amount, people=1000), lambda rows: rows["x"] > 2, 0.2).ask(X.within(1, 2), 1)
        assert np.isfinite([answer.value, answer.error.radius()]).all()
