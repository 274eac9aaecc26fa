from fractions import Fraction

import opendp.prelude as dp
import pytest
from hypothesis import given
from hypothesis import strategies as st

from veilstat_core.errors import Invalid, Overspent
from veilstat_core.oracles.protocol import Allowance
from veilstat_core.privacy.costs import UNITS, Currency

epsilons = st.floats(1e-3, 1e6)
deltas = st.sampled_from([1e-12, 1e-6, 1e-3])


def opendp_epsilon(rho, delta):
    gaussian = dp.m.make_gaussian(dp.atom_domain(T=float, nan=False), dp.absolute_distance(T=float), (2 * rho) ** -0.5)
    return dp.c.make_zCDP_to_approxDP(gaussian).map(1.0).epsilon(delta)


@given(st.floats(1e-2, 1e3), deltas)
def test_an_epsilon_buys_the_rho_that_opendp_converts_back_to_it(epsilon, delta):
    true = opendp_epsilon(Currency(delta).for_epsilon(epsilon) / UNITS, delta)
    assert epsilon * (1 - 1e-5) < true <= epsilon


@given(st.integers(10**6, 10**15), deltas)
def test_a_shown_epsilon_is_never_below_the_true_one(units, delta):
    true = opendp_epsilon(units / UNITS, delta)
    assert true <= Currency(delta).epsilon(units) <= true * 1.001


@given(st.integers(10**6, 10**18), deltas)
def test_what_is_shown_as_left_can_be_bought(units, delta):
    currency = Currency(delta)
    if left := currency.affordable_epsilon(units):
        assert 0.999 * units < currency.for_epsilon(left) <= units


@given(st.integers(1, 10**18))
def test_what_is_shown_as_left_on_a_pure_ledger_can_be_bought(units):
    assert 0.999 * units < Currency(0).for_epsilon(Currency(0).affordable_epsilon(units)) <= units


@pytest.mark.parametrize(("price", "times"), [(0.1, 10), (0.001, 1000)])
def test_decimal_prices_are_exact(price, times):
    assert times * Currency(0).for_epsilon(price) == Currency(0).for_epsilon(1)
    assert times * Currency(1e-6).for_rho(price) == Currency(1e-6).for_rho(1)


@given(epsilons, st.sampled_from([0, 1e-6]))
def test_a_local_epsilon_is_paid_for(epsilon, delta):
    currency = Currency(delta)
    units = currency.for_local(epsilon)
    used = Fraction(currency.local_epsilon(units))
    assert (used if currency.pure else used**2 / 2) <= Fraction(units, UNITS)
    assert used == pytest.approx(epsilon, rel=1e-5)


def test_rho_is_refused_on_a_pure_ledger():
    with pytest.raises(Invalid, match="give epsilon"):
        Currency(0).for_rho(0.1)


@pytest.mark.parametrize("parts", [1, 3, 7, 1000])
def test_equal_shares_fit_and_one_more_does_not(parts):
    allowance = Allowance()
    for _ in range(parts):
        allowance.take(1 / parts)
    with pytest.raises(Overspent):
        allowance.take(1e-6)


@pytest.mark.parametrize("share", [0, -0.5, 1.5, float("nan"), float("inf")])
def test_a_share_outside_the_unit_interval_is_refused(share):
    with pytest.raises(Overspent):
        Allowance().take(share)
