"""Bounded numbers. With two symbols this is the one-bit randomizer, and with more a discrete piecewise mechanism."""

from dataclasses import dataclass

import numpy as np

from veilstat_core.arrays import Array, Ints
from veilstat_core.privacy.randomizers.response import Randomizer, rounded


@dataclass(frozen=True, kw_only=True)
class Window(Randomizer):
    """For inputs in [-1, 1]^size. Public coins choose `draws` coordinates, and each gets a symbol.

    A number favours `width` adjacent symbols, which slide from the lowest to the highest as it goes from -1 to 1.
    """

    size: int = 1
    symbols: int = 2
    width: int = 1

    @property
    def alphabet(self) -> tuple[int, int]:
        return self.symbols, self.width

    @property
    def coin_words(self) -> int:
        return 1 if self.draws == self.size else 2

    def coordinates(self, coins: Array) -> Ints:
        """The coordinates that each person reports, shaped (people, draws)."""
        if self.draws == self.size:
            return np.broadcast_to(np.arange(self.size), (len(coins), self.size))
        return (coins[:, 1:] + np.arange(self.draws)) % self.size

    def symbols_at(self, inputs: Array, coins: Array, ranks: Ints) -> Ints:
        values = inputs if self.draws == self.size else np.take_along_axis(inputs, self.coordinates(coins), axis=1)
        positions = (np.fmin(np.fmax(values, -1.0), 1.0) + 1) * ((self.symbols - self.width) / 2)
        return (rounded(positions, coins[:, :1]) + ranks) % self.symbols
