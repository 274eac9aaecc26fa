"""The one secret draw in every randomizer, made in whole numbers from the operating system's randomness."""

import math
import os
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from veilstat_core.arrays import Array, Ints

_BITS = 62
_TOP = 2**_BITS
_RUN = _TOP >> 16
"""This many lots have the same leading 16 bits."""
_LARGEST_EPSILON = 40.0
"""Past this, the odds no longer fit in `_BITS` bits, and a response is more private than it was asked to be."""


def random_words(*shape: int) -> Array:
    """Uniform 32-bit words."""
    return np.frombuffer(os.urandom(4 * math.prod(shape)), np.uint32).reshape(shape)


def remainder(values: Array, divisor: int | Ints) -> Array:
    """`values % divisor`. Numpy finds a quotient by one number several times as fast as a remainder."""
    multiples: Array = values // divisor
    multiples *= divisor
    return np.subtract(values, multiples, out=multiples)


def uniform_below(bounds: int | Ints, count: int) -> Ints:
    """Exactly uniform integers, each below its bound, which is at most 2**62."""
    words = random_words(2 * count).view(np.int64) & (_TOP - 1)
    draws = remainder(words, bounds)
    (uneven,) = np.nonzero(words - draws > _TOP - bounds)
    if len(uneven):
        draws[uneven] = uniform_below(np.broadcast_to(bounds, count)[uneven], len(uneven))
    return draws


def rounded(values: Array, words: Array) -> Ints:
    """Each value, rounded up or down by a random word so that its mean is kept."""
    return np.floor(values + words * 2.0**-32).astype(np.int64)


class Response:
    """A lottery over ranks: each of the `symbols` ranks holds `base` lots, and the first `favoured` hold `bonus` more.

    (base + bonus) / base is at most e^epsilon, with room for far more than the rounding of epsilon and its exponential.
    """

    def __init__(self, symbols: int, favoured: int, epsilon: float) -> None:
        if not (1 <= favoured < symbols <= 2**32 and epsilon >= 0):
            raise ValueError("a response favours some of its symbols, and has an epsilon of at least 0")
        self.symbols, self.favoured = symbols, favoured
        excess = int(math.expm1(min(epsilon, _LARGEST_EPSILON)) * (1 - 2**-40) * _TOP)
        self.base = max(1, _TOP * _TOP // (symbols * _TOP + favoured * excess))
        self.bonus = min(self.base * excess >> _BITS, (_TOP - symbols * self.base) // favoured)
        self.lots = symbols * self.base + favoured * self.bonus

    def __hash__(self) -> int:
        return hash(self.lots)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Response) and vars(self) == vars(other)

    @property
    def signal(self) -> float:
        """The chance of a bonus lot. Any other lot gives a uniform symbol. Never 0, so that it can be divided by."""
        return max(self.favoured * self.bonus, 1) / self.lots

    def rank_of(self, lots: Ints) -> Ints:
        """The ranks hold their lots in order. A number past the last lot gives `symbols` or more."""
        each = self.base + self.bonus
        ranks: Ints = np.minimum(lots // each, self.favoured)
        ranks += np.maximum(lots - self.favoured * each, 0) // self.base
        return ranks

    def draw(self, count: int) -> Ints:
        """The ranks of uniform lots. Random bytes are dear, so a lot's low bits are drawn only if they could matter."""
        leads = random_words((count + 1) // 2).view(np.uint16)[:count]
        ranks = _settled_ranks(self).take(leads)
        (unsettled,) = np.nonzero(ranks < 0)
        lots = leads[unsettled].astype(np.int64) * _RUN + uniform_below(_RUN, len(unsettled))
        ranks[unsettled] = self.rank_of(lots)
        if len(blanks := unsettled[lots >= self.lots]):
            ranks[blanks] = self.draw(len(blanks))
        return ranks


@lru_cache(maxsize=16)
def _settled_ranks(response: Response) -> Ints:
    """For each run of lots, the rank that holds all of it, or else -1."""
    starts = np.arange(_TOP // _RUN, dtype=np.int64) * _RUN
    first, last = response.rank_of(starts), response.rank_of(starts + (_RUN - 1))
    return np.where((first == last) & (last < response.symbols), first, -1)


@dataclass(frozen=True, kw_only=True)
class Randomizer(ABC):
    """Turns each person's input into `draws` symbols, at `epsilon` for all of them together."""

    epsilon: float
    draws: int = 1

    @property
    @abstractmethod
    def alphabet(self) -> tuple[int, int]:
        """How many symbols there are, and how many an input favours."""

    @property
    @abstractmethod
    def coin_words(self) -> int:
        """The public 32-bit words that go with each report."""

    @abstractmethod
    def symbols_at(self, inputs: Array, coins: Array, ranks: Ints) -> Ints:
        """The symbols of these ranks, shaped (people, draws). For each draw, it is one-to-one in the rank."""

    @cached_property
    def response(self) -> Response:
        return Response(*self.alphabet, self.epsilon / self.draws)

    def randomize(self, inputs: Array, coins: Array) -> Ints:
        """One report for each row of `inputs` and of `coins`."""
        ranks = self.response.draw(len(inputs) * self.draws)
        return self.symbols_at(inputs, coins, ranks.reshape(len(inputs), self.draws))
