"""STAT, VSTAT, their adversaries, and conditioning on a rare event."""

import math
from fractions import Fraction

import numpy as np
import pytest

from veilstat_core.data.rows import Rows
from veilstat_core.data.table import MemoryTable
from veilstat_core.oracles.central import CentralOracle
from veilstat_core.oracles.exact import ExactOracle, OutOfRange, StatOracle, VstatOracle, adversaries, hiding, upward
from veilstat_core.oracles.local.oracle import LocalOracle
from veilstat_core.oracles.protocol import Population
from veilstat_core.oracles.rare import Vstat, on_event, samples_to_condition, vstat_samples
from veilstat_core.privacy.costs import Cost
from veilstat_core.queries.totals import Count, Sum, TotalsQuery
from veilstat_core.queries.vectors import Vectors

ROWS = Rows({"w": np.random.default_rng(0).uniform(-2, 2, (1000, 6)), "i": np.arange(1000)})
VECTORS = Vectors.of_matrix("w", 6)
BOX = VECTORS.within(2, math.inf)
each_adversary = pytest.mark.parametrize("adversary", adversaries())


def below(count):
    return lambda rows: rows["i"] < count


@each_adversary
def test_stat_uses_its_whole_tolerance_and_no_more(adversary):
    oracle = StatOracle(ROWS, 1e-4, adversaries(0)[adversary])
    answer = oracle.ask(BOX, 0.5)
    assert abs(answer.value - ROWS["w"].mean(axis=0)) == pytest.approx(np.full(6, 2e-4))
    assert answer.error.radius() == pytest.approx(2e-4)
    assert oracle.forecast(BOX, 0.5).radius() == pytest.approx(2e-4)
    assert oracle.queries == 6


@pytest.mark.parametrize(("count", "leeway"), [(0, 0.01), (5, 0.01), (100, 0.03), (500, 0.05), (1000, 0.01)])
def test_vstat_follows_the_variance(count, leeway):
    answer = VstatOracle(ROWS, 100, upward).ask(TotalsQuery([Count()], where=below(count)), 1)
    assert answer.value[0] == pytest.approx(count / 1000 + leeway)


def test_a_hiding_adversary_imitates_another_distribution_where_it_may():
    other = ROWS["w"].mean(axis=0) + np.array([0.05, -0.05, 0, 0.5, -0.5, 0])
    answer = StatOracle(ROWS, 0.05, hiding(Rows({"w": other[None]}))).ask(BOX, 1)
    assert answer.value - ROWS["w"].mean(axis=0) == pytest.approx([0.05, -0.05, 0, 0.1, -0.1, 0])


@pytest.mark.parametrize("query", [VECTORS.within(2, 2), TotalsQuery([Sum(lambda rows: rows["i"], 0, 500)])])
def test_a_query_out_of_its_range_is_refused(query):
    with pytest.raises(OutOfRange):
        StatOracle(ROWS, 0.1).ask(query, 1)
    assert not StatOracle(ROWS, 0.1).ask(query.restricted(below(0)), 1).value.any()
    assert ExactOracle(ROWS).ask(query, 1).value.any()


def conditional_error(oracle):
    conditioned = on_event(oracle, below(10), 0.5)
    promised, answer = conditioned.forecast(BOX, 1), conditioned.ask(BOX, 1)
    errors = abs(answer.value - ROWS["w"][:10].mean(axis=0))
    assert np.all(errors <= answer.error.radius() + 1e-12)
    assert np.all(errors <= promised.radius() + 1e-12)
    return errors.max() / 2


@each_adversary
def test_vstat_pays_for_a_rare_event_only_once(adversary):
    assert conditional_error(VstatOracle(ROWS, samples_to_condition(0.1, 0.01), adversaries(0)[adversary])) <= 0.1


def test_stat_of_the_same_complexity_fails_on_a_rare_event():
    tolerance = samples_to_condition(0.1, 0.01) ** -0.5
    assert max(conditional_error(StatOracle(ROWS, tolerance, foe)) for foe in adversaries(0).values()) > 0.3


def test_no_private_oracle_passes_for_vstat():
    table, population = MemoryTable(ROWS), Population(1000)
    for oracle in (CentralOracle(table, population, Cost(Fraction(1), False)), LocalOracle(table, population, 1.0)):
        assert not isinstance(oracle, Vstat)
        assert vstat_samples(oracle, 0.01) == 100
    assert vstat_samples(VstatOracle(ROWS, 10_000), 0.01) == 10_000
