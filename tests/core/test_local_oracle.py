"""The local oracle on held tables: who reports, how well, and how honestly."""

import itertools
import math
import tracemalloc
from collections import Counter

import cloudpickle
import numpy as np
import pytest

from benchmarks.local import privunit_variance, subset_selection_variance
from veilstat_core.data.rows import Rows
from veilstat_core.data.table import MemoryTable
from veilstat_core.errors import Overspent
from veilstat_core.oracles.local import LocalOracle
from veilstat_core.oracles.local.ball import best_for_ball
from veilstat_core.oracles.local.frequencies import frequency_options
from veilstat_core.oracles.local.slots import Slots
from veilstat_core.oracles.protocol import Population
from veilstat_core.privacy.randomizers.response import random_words
from veilstat_core.queries.partition import PartitionQuery
from veilstat_core.queries.totals import Count, Sum, TotalsQuery
from veilstat_core.queries.vectors import Vectors

ROWS = 600
_rng = np.random.default_rng(0)
COLUMNS = {
    "v": _rng.normal(0.1, 0.3, (ROWS, 12)),
    "x": _rng.uniform(-3, 10, ROWS),
    "few": _rng.integers(0, 6, ROWS),
    "many": _rng.integers(0, 3000, ROWS) ** 2 // 3000,
}


def column(name):
    return lambda rows: rows[name]


X = Sum(column("x"), -3, 10)
QUERIES = {
    "count": TotalsQuery([Count()], where=lambda rows: rows["x"] > 7),
    "count and sum": TotalsQuery([Count(), X], where=lambda rows: rows["few"] < 2),
    "histogram": TotalsQuery([Count()], column("few"), 5),
    "partition": PartitionQuery([Count()], column("few"), 6),
    "long histogram": TotalsQuery([Count()], column("many"), 3000),
    "grouped": TotalsQuery([X, Count(distinct=True, weight=0.5)], column("few"), 6),
    "l2": Vectors.of_matrix("v", 12).within(1, 2),
    "l1": Vectors.of_matrix("v", 12).within(2, 1).restricted(lambda rows: rows["x"] > 0),
    "l_inf": Vectors.of_matrix("v", 12).within(0.5, math.inf),
}


def held(max_rows=1):
    rows = Rows(COLUMNS, None if max_rows == 1 else np.arange(ROWS) * 2 // 5)
    return MemoryTable(*rows.split(400)), Population(rows.headcount, 0, max_rows)


def truth(query, table, population):
    return query.finish(table.total(query.sums)) * query.units() / population.people


@pytest.mark.parametrize(("epsilon", "share", "max_rows"), [(1, 1, 1), (4, 0.3, 1), (3, 1, 3), (14, 0.5, 3)])
@pytest.mark.parametrize("name", QUERIES)
def test_answers_are_unbiased_and_their_intervals_honest_and_not_wasteful(name, epsilon, share, max_rows):
    query, (table, population) = QUERIES[name], held(max_rows)
    runs = max(4, 160 // query.size)
    answers = [LocalOracle(table, population, epsilon).ask(query, share) for _ in range(runs)]
    errors = np.array([answer.value for answer in answers]) - truth(query, table, population)
    deviations = np.array([answer.error.deviation for answer in answers])
    assert np.mean(abs(errors) <= [answer.error.radius() for answer in answers]) > 0.82
    assert np.sqrt(np.mean((errors / deviations) ** 2)) < 1.35
    largest = np.argsort(-abs(truth(query, table, population)))[:40]
    assert np.linalg.norm(deviations[:, largest]) < 4 * np.linalg.norm(errors[:, largest])
    assert np.mean(errors.mean(axis=0) ** 2 / np.mean(deviations**2, axis=0)) * runs < 1 + 26 / query.size**0.5
    promised = LocalOracle(None, population, epsilon).forecast(query, share).deviation
    assert np.mean((deviations / promised) ** 2) < 1.3


@pytest.mark.parametrize("max_rows", [1, 3])
@pytest.mark.parametrize("name", QUERIES)
def test_error_keeps_falling_as_epsilon_grows(name, max_rows):
    query, (table, population) = QUERIES[name], held(max_rows)
    oracles = [LocalOracle(table, population, epsilon) for epsilon in (1e-12, 1e-6, 0.1, 1, 4, 16, 64, 2000, 1e6)]
    promised = [np.linalg.norm(oracle.forecast(query, 1).deviation) for oracle in oracles]
    assert all(later < max(earlier, 1e-4) for earlier, later in itertools.pairwise(promised))
    assert np.isfinite(oracles[0].ask(query, 1).error.radius()).all()
    assert oracles[-2].ask(query, 1).value == pytest.approx(truth(query, table, population), abs=1e-3)


@pytest.mark.parametrize("people", [0, 3, 5, 9])
def test_every_person_is_as_likely_in_each_slot_and_none_is_used_twice(people):
    seen, runs = Counter(), 1500
    for _ in range(runs):
        slots = Slots([people // 2, people - people // 2], 5)
        cohorts = [slots.next_cohort(size) for size in (1, 2, 2)]
        taken = [[*each.members[0], *each.members[1] + people // 2] for each in cohorts]
        assert [len(members) + each.padding for members, each in zip(taken, cohorts, strict=True)] == [1, 2, 2]
        everyone = [person for members in taken for person in members]
        assert len(set(everyone)) == len(everyone) == min(people, 5)
        seen.update((place, person) for place, members in enumerate(taken) for person in members)
    for place, size in enumerate((1, 2, 2)):
        chances = [seen[place, person] / runs for person in range(people)]
        assert chances == pytest.approx([size / max(people, 5)] * people, abs=0.08)


def test_a_row_in_front_of_alternating_rows_does_not_show():
    query, found = TotalsQuery([Count()], where=lambda rows: rows["x"] == 1), []
    for front in (0, 1):
        table = MemoryTable(Rows({"x": np.arange(front, 40) % 2}))
        oracles = (LocalOracle(table, Population(40), 2) for _ in range(200))
        found.append(np.mean([oracle.ask(query, 1 / 40).value > 0.5 for oracle in oracles]))
    assert found == pytest.approx([0.5, 0.5], abs=0.2)


def test_padding_reports_as_noisily_as_people_do():
    for rows in (0, 400):
        table = MemoryTable(Rows({"x": np.zeros(rows)}))
        counts = [LocalOracle(table, Population(400), 1).ask(QUERIES["count"], 1).value * 400 for _ in range(400)]
        assert np.std(counts) == pytest.approx(math.sqrt(400 * math.e) / math.expm1(1), rel=0.2)


@pytest.mark.parametrize("people", [500, 700])
def test_the_interval_allows_for_a_public_count_that_is_off(people):
    answer = LocalOracle(held()[0], Population(people, 110), 50).ask(TotalsQuery([Count()]), 1)
    assert abs(answer.value - ROWS / people) <= answer.error.radius()


def test_a_partition_has_the_error_of_plain_randomized_response_and_allows_for_padding():
    query = PartitionQuery([Count()], lambda rows: rows["x"] > 100, 2)
    deviation = LocalOracle(None, Population(1), 1).forecast(query, 1).deviation
    assert deviation == pytest.approx(math.sqrt(math.e) / math.expm1(1))
    error = LocalOracle(held()[0], Population(ROWS + 10, 10), 1).ask(query, 1).error
    assert error.slack[1] > 5 / (ROWS + 10)


def test_rounds_read_only_their_own_cohort_and_cannot_overspend():
    read = []
    query = TotalsQuery([Sum(lambda rows: read.extend(rows["x"]) or rows["x"], -3, 10)])
    oracle = LocalOracle(*held(), 1)
    answers = [oracle.ask(query, 1 / 2000) for _ in range(2000)]
    assert sorted(read) == sorted(COLUMNS["x"])
    assert (answers[0].value, answers[0].error.deviation) == (0, 10)
    with pytest.raises(Overspent):
        oracle.ask(query, 1e-6)


def test_the_work_on_a_partition_can_be_sent_to_another_process():
    table, population = held(3)

    class Remote:
        headcounts = table.headcounts

        def total(self, work, *arguments):
            return table.total(*cloudpickle.loads(cloudpickle.dumps((work, *arguments))))

    for query in (QUERIES["grouped"], QUERIES["l2"]):
        answer = LocalOracle(Remote(), population, 5000).ask(query, 1)
        assert answer.value == pytest.approx(truth(query, table, population), abs=1e-3)


def test_memory_does_not_grow_with_the_reports():
    def peak(slots):
        tracemalloc.start()
        LocalOracle(held()[0], Population(slots), 1).ask(QUERIES["histogram"], 1)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(100_000)  # The first run also builds the lottery's table.
    assert peak(1_000_000) < 1.2 * peak(100_000)


def test_theorem_6_11_gives_every_adaptive_query_its_tolerance():
    """With c = tanh(epsilon / 2), 2 ln(2t / delta) / (c tau)^2 fresh people answer each of t queries to within tau."""
    queries, failure, tolerance, epsilon = 8, 1e-7, 0.1, 1.0
    people = queries * math.ceil(2 * math.log(2 * queries / failure) / (math.tanh(epsilon / 2) * tolerance) ** 2)
    values = np.linspace(0, 1, people) ** 2

    def worst_error(slots):
        oracle, cut, errors = LocalOracle(MemoryTable(Rows({"x": values})), Population(people), epsilon), 0.5, []
        for step in range(queries):
            query = Vectors(lambda rows, cut=cut: np.sign(cut - rows["x"]), 1).within(1, math.inf)
            (answer,) = oracle.ask(query, slots / people).value
            errors.append(abs(answer - np.sign(cut - values).mean()))
            cut -= np.sign(answer) / 2 ** (step + 2)
        return max(errors)

    assert worst_error(people / queries) <= tolerance < worst_error(5)


@pytest.mark.parametrize(("size", "epsilon"), [(16, 1), (16, 4), (64, 1), (64, 4), (100, 8), (1000, 2)])
def test_vectors_come_near_privunit(size, epsilon):
    assert 0.8 < privunit_variance(size, epsilon) / (size * best_for_ball(size, epsilon).usual_variance) < 1.01


@pytest.mark.parametrize("leading", [[1], [0.3], [0.7, 0.7], [0.3, 0.95], []])
def test_sparse_vectors_are_unbiased_and_within_the_promised_noise(leading):
    estimator, people = best_for_ball(63, 6), 20_000
    vector, cap = np.pad(leading, (0, 63 - len(leading))), estimator.randomizer
    coins = random_words(people, cap.coin_words)
    found = estimator.summary(estimator.tally(cap.randomize(np.tile(vector, (people, 1)), coins), coins), people)
    assert found.mean == pytest.approx(vector, abs=6.5 * math.sqrt(estimator.usual_variance / people))
    assert (found.noise + found.spread).max() < 1.15 * estimator.usual_variance


@pytest.mark.parametrize("epsilon", [0.3, 1, 2, 4, 8])
@pytest.mark.parametrize("categories", [2, 5, 24, 1000, 50_000])
def test_histograms_come_near_the_best_subset_selection(categories, epsilon):
    best = min(way.variance(1 / categories) for way in frequency_options(categories, epsilon))
    assert 0.999 < best / subset_selection_variance(categories, epsilon) < 1.09
