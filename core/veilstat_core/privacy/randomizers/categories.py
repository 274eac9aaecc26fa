"""One category out of many. An input is a category's number for each draw, shaped (people, draws)."""

from dataclasses import dataclass

import numpy as np

from veilstat_core.arrays import Array, Ints
from veilstat_core.privacy.randomizers.response import Randomizer, remainder


@dataclass(frozen=True, kw_only=True)
class Subset(Randomizer):
    """Subset selection (Ye and Barg), which is k-ary randomized response when `width` is 1.

    Symbol y names the `width` categories y, y + step, y + 2 step, ... modulo `symbols`, for a public random step, and a
    category favours the subsets that hold it. With a prime number of symbols every pair of categories shares equally
    many subsets, so the error is that of selecting among all subsets, while a report is one number.
    """

    symbols: int
    width: int = 1

    @property
    def alphabet(self) -> tuple[int, int]:
        return self.symbols, self.width

    @property
    def coin_words(self) -> int:
        return self.draws if self.width > 1 else 0

    def steps(self, coins: Array) -> Ints:
        """Each draw's step. It shares no factor with the number of symbols, even if that is not a prime."""
        if self.width == 1 or not is_prime(self.symbols):
            return np.ones((len(coins), self.draws), np.int64)
        return (remainder(coins, self.symbols - 1) + 1).astype(np.int64)

    def symbols_at(self, inputs: Array, coins: Array, ranks: Ints) -> Ints:
        return remainder(inputs.astype(np.uint32) - ranks * self.steps(coins), self.symbols)


@dataclass(frozen=True, kw_only=True)
class Hadamard(Randomizer):
    """Hadamard response: randomized response on the category's entries in `bits` public rows of a Hadamard matrix."""

    bits: int

    @property
    def alphabet(self) -> tuple[int, int]:
        return 2**self.bits, 1

    @property
    def coin_words(self) -> int:
        return self.draws * self.bits

    def symbols_at(self, inputs: Array, coins: Array, ranks: Ints) -> Ints:
        rows, categories = coins.reshape(*inputs.shape, self.bits), inputs.astype(np.uint32)
        symbols = ranks.copy()
        for bit in range(self.bits):
            symbols ^= (np.bitwise_count(rows[..., bit] & categories) & 1).astype(np.int64) << bit
        return symbols


def is_prime(number: int) -> bool:
    return number > 1 and bool(np.all(number % np.arange(2, int(number**0.5) + 1)))
