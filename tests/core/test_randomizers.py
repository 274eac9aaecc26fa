"""Each randomizer's epsilon, by enumeration."""

import itertools
import os
from decimal import Decimal, localcontext

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from veilstat_core.oracles.local.rotation import CompiledCap
from veilstat_core.privacy.randomizers import response as response_module
from veilstat_core.privacy.randomizers.cap import Cap
from veilstat_core.privacy.randomizers.categories import Hadamard, Subset
from veilstat_core.privacy.randomizers.response import Response, random_words, uniform_below
from veilstat_core.privacy.randomizers.window import Window

NUMBERS = [-1, -0.4, 0, 1e-300, 0.7, 1, 5, -1e308, np.inf, np.nan]
PAIRS = np.array(list(itertools.product(NUMBERS, repeat=2)))
CATEGORIES = np.array([*range(13), -1, 2**32 - 1, -(2**63)])[:, None]
RANDOMIZERS = {
    "one bit": (Window, {}, np.array(NUMBERS)[:, None]),
    "window": (Window, {"size": 2, "symbols": 9, "width": 2}, PAIRS),
    "two windows": (Window, {"size": 2, "symbols": 4, "draws": 2}, PAIRS),
    "k-ary": (Subset, {"symbols": 6}, CATEGORIES),
    "subset": (Subset, {"symbols": 13, "width": 4}, CATEGORIES),
    "subset of no prime": (Subset, {"symbols": 12, "width": 5}, CATEGORIES),
    "hadamard": (Hadamard, {"bits": 3}, CATEGORIES),
    "cap": (Cap, {"size": 2, "axes": 64, "width": 9}, PAIRS),
    "two caps": (CompiledCap, {"size": 2, "axes": 128, "width": 1, "draws": 2}, PAIRS),
}


def log_ratio(most, least):
    with localcontext(prec=60):
        return (Decimal(int(most)) / Decimal(int(least))).ln()


@pytest.mark.parametrize("epsilon", [1e-6, 1, 2000])
@pytest.mark.parametrize("name", RANDOMIZERS)
def test_over_all_inputs_and_reports_the_worst_ratio_is_e_to_the_epsilon(name, epsilon):
    kind, sizes, inputs = RANDOMIZERS[name]
    randomizer = kind(epsilon=epsilon, **sizes)
    lottery, words, draws = randomizer.response, randomizer.coin_words, randomizer.draws
    cases, ranks = np.divmod(np.arange(len(inputs) * lottery.symbols), lottery.symbols)
    worst = 0
    for coins in (np.zeros((1, words), np.uint32), np.full((1, words), 2**32 - 1, np.uint32), random_words(1, words)):
        with np.errstate(all="ignore"):
            symbols = randomizer.symbols_at(inputs[cases], coins.repeat(len(cases), 0), ranks[:, None].repeat(draws, 1))
        spent = 0
        for drawn in symbols.T:
            lots = np.zeros((len(inputs), lottery.symbols), np.int64)
            np.add.at(lots, (cases, drawn), lottery.base + lottery.bonus * (ranks < lottery.favoured))
            spent += max(log_ratio(*pair) for pair in set(zip(lots.max(axis=0), lots.min(axis=0), strict=True)))
        worst = max(worst, spent)
    assert min(epsilon, 30) * 0.999 < worst <= epsilon


@pytest.mark.parametrize("backwards", [False, True])
@pytest.mark.parametrize("axes", [64, 128])
def test_the_compiled_rotation_is_the_devices_own(axes, backwards):
    plain, compiled = (kind(epsilon=1, size=5, axes=axes, width=1, draws=2) for kind in (Cap, CompiledCap))
    vectors, coins = (
        np.random.default_rng(0).integers(-(2**24), 2**24, (70, axes), np.int32),
        random_words(35, plain.coin_words),
    )
    assert (
        plain.rotated(vectors.copy(), coins, backwards=backwards)
        == compiled.rotated(vectors, coins, backwards=backwards)
    ).all()


@given(st.integers(2, 2**23), st.floats(0, 1), st.floats(1e-12, 1e6))
def test_no_lottery_passes_its_epsilon(symbols, fraction, epsilon):
    lottery = Response(symbols, int(np.clip(fraction * symbols, 1, symbols - 1)), epsilon)
    assert log_ratio(lottery.base + lottery.bonus, lottery.base) <= epsilon
    assert 2**60 < lottery.lots <= 2**62
    assert lottery.signal > 0


@pytest.mark.parametrize("favoured", [1, 3])
def test_every_lot_goes_to_the_rank_that_holds_it(favoured):
    lottery = Response(7, favoured, 1)
    lottery.base, lottery.bonus = 5, 8
    ranks = lottery.rank_of(np.arange(7 * 5 + favoured * 8))
    assert np.bincount(ranks).tolist() == [13] * favoured + [5] * (7 - favoured)


def test_ranks_are_drawn_as_the_lottery_says():
    shares = np.bincount(Response(4, 1, np.log(5)).draw(100_000)) / 100_000
    assert shares == pytest.approx(np.array([5, 1, 1, 1]) / 8, abs=0.01)


@pytest.mark.parametrize("sizes", [(2, 1, 1e-6), (101, 27, 1), (2**17, 9, 4), (5, 2, 39), (128, 100, 100)])
def test_a_draw_that_skips_a_lots_low_bits_gives_that_lots_rank(sizes, monkeypatch):
    lottery, run, leads = Response(*sizes), 2**46, np.arange(2**16)
    assert lottery.lots > 2**61
    for low in (0, run // 3, run - 1):
        lots = leads * run + low
        words = [leads.astype(np.uint16).view(np.uint32)]
        monkeypatch.setattr(response_module, "random_words", lambda n, w=words: w.pop() if w else np.zeros(n, "u4"))
        monkeypatch.setattr(response_module, "uniform_below", lambda _, count, low=low: np.full(count, low))
        again = lottery.rank_of(np.array(low))
        assert (lottery.draw(2**16) == np.where(lots < lottery.lots, lottery.rank_of(lots), again)).all()


def test_a_word_that_would_tilt_a_draw_is_drawn_again(monkeypatch):
    words = iter([[2**62 - 1, 7], [5]])
    monkeypatch.setattr(response_module, "random_words", lambda _: np.array(next(words), np.int64).view(np.uint32))
    assert uniform_below(3, 2).tolist() == [2, 1]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_neither_a_seed_nor_a_fork_repeats_the_coins():
    def draw():
        np.random.seed(0)
        return Response(2**20, 1, 1).draw(8).tobytes()

    reading, writing = os.pipe()
    if not (child := os.fork()):
        os.write(writing, draw())
        os._exit(0)
    os.waitpid(child, 0)
    assert len({draw(), draw(), os.read(reading, 64)}) == 3
