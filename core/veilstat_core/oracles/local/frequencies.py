"""How often each category was drawn, from k-ary response, subset selection or Hadamard response."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from veilstat_core.arrays import Array, Floats, Ints
from veilstat_core.compiled import kernel, reads, writes
from veilstat_core.privacy.randomizers.cap import hadamard_transform
from veilstat_core.privacy.randomizers.categories import Hadamard, Subset, is_prime

_WIDEST_SUBSET = 512
"""Tallying a report costs its subset's width. Past this, Hadamard response does as well or nearly, for less."""
_ABREAST = 512


@kernel(reads("int64"), reads("int64"), "int64", writes("int64"))
def _tally_subsets(symbols: Ints, steps: Ints, width: int, support: Ints) -> None:
    """Many reports take each step abreast, so that none waits for its own last one."""
    size = np.uint32(len(support))
    for first in range(0, len(symbols), _ABREAST):
        categories = symbols[first : first + _ABREAST].astype(np.uint32)
        strides = steps[first : first + _ABREAST].astype(np.uint32)
        for _ in range(width):
            for category in categories:
                support[category] += 1
            for i in range(len(categories)):
                onward = np.uint32(categories[i] + strides[i])
                categories[i] = min(onward, np.uint32(onward - size))


@kernel(reads("int64"), reads("uint32", 2), writes("int64"))
def _tally_spectrum(symbols: Ints, rows: Array, spectrum: Ints) -> None:
    """Each product of a report's Hadamard rows is a row too, and gets the product of their reported signs."""
    for i in range(len(symbols)):
        row, sign = 0, 1
        spectrum[0] += 1
        for gray_step in range(1, 1 << rows.shape[1]):
            bit = 0
            while not gray_step >> bit & 1:
                bit += 1
            row ^= rows[i, bit] & (len(spectrum) - 1)
            sign *= 1 - 2 * (symbols[i] >> bit & 1)
            spectrum[row] += sign


@dataclass(frozen=True)
class Frequencies:
    """A draw *supports* its own category with chance `miss + gap`, and each other one with chance `miss`."""

    randomizer: Subset | Hadamard
    categories: int
    miss: float
    gap: float
    exclusion: float
    """How nearly supporting one category rules out another: 1 if it does, and 0 if they are independent."""

    @classmethod
    def of(cls, randomizer: Subset | Hadamard, categories: int) -> "Frequencies":
        (symbols, width), signal = randomizer.alphabet, randomizer.response.signal
        if isinstance(randomizer, Hadamard):
            return cls(randomizer, categories, 1 / symbols, signal * (1 - 1 / symbols), 0.0)
        gap = signal * (symbols - width) / (symbols - 1)
        return cls(randomizer, categories, (width - gap) / symbols, gap, 1 / width)

    def variance(self, frequency: float) -> float:
        """What one draw adds to the estimate of a category that has this frequency."""
        return (self.miss * (1 - self.miss) + frequency * self.gap * (1 - self.gap - 2 * self.miss)) / self.gap**2

    def tally(self, symbols: Ints, coins: Array) -> Ints:
        randomizer = self.randomizer
        if isinstance(randomizer, Hadamard):
            tally = np.zeros(1 << (self.categories - 1).bit_length(), np.int64)
            _tally_spectrum(symbols.ravel(), np.ascontiguousarray(coins).reshape(-1, randomizer.bits), tally)
        else:
            tally = np.zeros(randomizer.symbols, np.int64)
            _tally_subsets(symbols.ravel(), randomizer.steps(coins).ravel(), randomizer.width, tally)
        return tally

    def estimate(self, tally: Ints, draws: int) -> Floats:
        """Each category's share of the draws. Unbiased, so it may be negative."""
        randomizer = self.randomizer
        support = hadamard_transform(tally.copy()) >> randomizer.bits if isinstance(randomizer, Hadamard) else tally
        return (support[: self.categories] / draws - self.miss) / self.gap


def frequency_options(categories: int, epsilon: float, draws: int = 1) -> list[Frequencies]:
    """k-ary response first, then subset selection or Hadamard response at the settings nearest to their best."""
    options: list[Subset | Hadamard] = [Subset(epsilon=epsilon, draws=draws, symbols=categories)]
    buckets = math.exp(min(epsilon / draws, 40)) + 1
    width = categories / buckets
    if width > max(_WIDEST_SUBSET, buckets):
        bits = int(math.log2(buckets))
        options += [Hadamard(epsilon=epsilon, draws=draws, bits=each) for each in (bits, bits + 1)]
    elif width > 1:
        prime = next(filter(is_prime, itertools.count(categories)))
        least = int(prime / buckets)
        options += [Subset(epsilon=epsilon, draws=draws, symbols=prime, width=each) for each in (least, least + 1)]
    return [Frequencies.of(option, categories) for option in options]
