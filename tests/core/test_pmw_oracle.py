from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from veilstat_core.data.rows import Rows
from veilstat_core.data.table import MemoryTable
from veilstat_core.oracles.pmw.hypothesis import Hypothesis
from veilstat_core.oracles.pmw.oracle import MemoryState, PmwOracle, distance
from veilstat_core.oracles.pmw.terms import Terms
from veilstat_core.oracles.pmw.textbook import TextbookSession, people_needed, update_limit
from veilstat_core.oracles.protocol import Population
from veilstat_core.privacy.costs import Cost
from veilstat_core.privacy.sparse_vector import PERSON
from veilstat_core.queries.totals import Count, Sum, TotalsQuery
from veilstat_core.queries.vectors import Vectors

VECTORS = Vectors.of_matrix("w", 3)
QUERIES = {
    "count": TotalsQuery([Count()], where=lambda rows: rows["w"][:, 0] > 0.5),
    "grouped": TotalsQuery([Count(), Sum(lambda rows: rows["w"][:, 1], 0, 1, 0.5)], lambda r: r["w"][:, 0] * 3, 3),
    "l2": VECTORS.within(2, 2),
    "l_inf": VECTORS.within(1, np.inf),
}
PEOPLE = 4_000
REAL = Rows({"w": np.random.default_rng(0).random((PEOPLE, 3)) ** 3})


def session(updates=8, real=REAL, population=None):
    """A uniform guess at skewed rows, with noise far below the threshold of 40 people."""
    guess = Hypothesis(Rows({"w": np.random.default_rng(1).random((3_000, 3))}), np.ones(3_000), len(real))
    state = MemoryState(Terms(Cost(Fraction(2_000), pure=False), updates, 40, 40), guess)
    return state, lambda: PmwOracle(MemoryTable(real), population or Population(PEOPLE), state)


@pytest.mark.parametrize("query", QUERIES.values(), ids=QUERIES)
def test_one_update_mends_a_miss(query):
    state, oracle = session()
    truth = query.dense(REAL).mean(axis=0)
    for _ in range(3):
        answer = oracle().ask(query, 1)
        assert state.misses == 1
        assert np.all(abs(answer.value - truth) <= answer.error.radius(1 - 1e-9))
    assert np.all(answer.error.slack <= 45 * query.reach / PEOPLE)


def test_the_tolerance_covers_a_measurement_that_is_noisier_than_a_check():
    terms = Terms(Cost(Fraction(8), pure=True), 8, 40, 40)
    state = MemoryState(terms, session()[0].hypothesis)
    oracle = PmwOracle(MemoryTable(REAL), Population(PEOPLE), state)
    answer = oracle.ask(TotalsQuery([Count()] * 50, where=QUERIES["count"].where), 1)
    assert oracle.missed
    assert oracle.tolerance == pytest.approx(answer.error.radius(0.975).max() * PEOPLE)
    assert oracle.tolerance > 5 * terms.tolerance(0)


def test_without_updates_answers_are_unverified_and_read_no_row():
    state, oracle = session(updates=1)
    oracle().ask(QUERIES["count"], 1)
    spent = PmwOracle(None, Population(PEOPLE), state)
    answer = spent.ask(QUERIES["l_inf"], 1)
    assert not spent.verified
    assert np.all(answer.error.radius() >= 1 + abs(answer.value))
    assert state.compare(10**9) is None


def test_a_missed_count_of_people_is_measured_and_leaves_the_rows_alone():
    real = Rows(REAL.columns, np.arange(PEOPLE) // 4)
    state, oracle = session(real=real, population=Population(PEOPLE / 4, 0, 4))
    before = state.hypothesis
    assert oracle().ask(TotalsQuery([Count(distinct=True)]), 1).value == pytest.approx(1)
    assert state.misses == 0
    some = oracle().ask(TotalsQuery([Count(distinct=True)], where=lambda rows: rows["w"][:, 0] < 0.1), 1)
    assert some.value == pytest.approx(1 - (1 - 0.1 ** (1 / 3)) ** 4, abs=0.04)
    assert state.hypothesis is before


def test_a_miss_where_the_hypothesis_has_no_point_is_still_answered():
    real = Rows({"w": np.full((PEOPLE, 3), 7.0)})
    state, oracle = session(real=real)
    answer = oracle().ask(TotalsQuery([Count()], where=lambda rows: rows["w"][:, 0] == 7), 1)
    assert answer.value == pytest.approx(1, abs=0.01)
    assert np.isfinite(state.hypothesis.weights).all()


@given(
    arrays(np.float64, (9, 3), elements=st.floats() | st.floats(-2, 2)),
    st.sampled_from([*QUERIES.values(), VECTORS.within(1e-30, 1), VECTORS.within(3, 7), VECTORS.within(0, 2)]),
    st.integers(1, 5),
    st.floats() | st.floats(-9, 9) | st.just(np.nan),
)
def test_a_person_moves_a_distance_by_at_most_one_person(matrix, query, max_rows, guess):
    def apart(rows):
        real = query.finish(MemoryTable(Rows({"w": matrix[:rows]})).total(query.sums))
        return distance(query, real, np.full(query.size, guess), max_rows)

    assert abs(apart(9) - apart(9 - max_rows)) <= PERSON


def worst_textbook_error(people, cost, tolerance=0.2, queries=60):
    """Each query takes the signs of the hypothesis's true errors, which is the worst that an analyst could do."""
    chances = np.random.default_rng(0).dirichlet(np.full(16, 0.3))
    values = np.repeat(np.arange(16, dtype=np.int8), np.diff(np.rint(np.cumsum([0, *chances]) * people)).astype(int))
    universe, truth = Rows({"w": np.arange(16)}), np.bincount(values, minlength=16) / people
    simulated = TextbookSession(MemoryTable(Rows({"w": values})), people, universe, tolerance, cost)
    worst = 0
    for _ in range(queries):
        signs = np.sign(truth - simulated.state.hypothesis.shares)
        answer = simulated.oracle().ask(TotalsQuery([Sum(lambda rows, signs=signs: signs[rows["w"]], -1, 1)]), 1)
        worst = max(worst, abs(answer.value[0] - signs @ truth))
    return worst, simulated.state.misses


def test_the_textbook_session_is_a_stat_oracle_with_the_people_that_its_theorem_asks():
    cost = Cost(Fraction(1, 2), pure=False)
    worst, misses = worst_textbook_error(people_needed(16, 0.2, cost, queries=60, risk=1e-7), cost)
    assert worst <= 0.2
    assert 0 < misses < min(60, update_limit(16, 0.2))
    assert worst_textbook_error(100, cost)[0] > 0.2


def test_the_people_needed_grow_with_the_logarithm_of_the_queries():
    few, many = (people_needed(64, 0.05, Cost(Fraction(1, 50), False), queries, 0.05) for queries in (10**3, 10**9))
    assert few < many < 2.5 * few
