"""Vectors in the unit l2 ball, with nearly the error of PrivUnit (Bhowmick and others) and a report of a byte or two.

PrivUnit favours a cap of the sphere around the input. Here the sphere is replaced by the two ends of each axis of a
public random basis, and the cap by the `width` ends nearest to the input. The basis is four rounds of a fixed
shuffle, random signs and a Hadamard transform. Without the shuffle, or with three rounds, the reports of sparse inputs
are measurably biased. The rounds are done in integers, so each person's result depends on their own input alone.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from veilstat_core.arrays import Array, Ints
from veilstat_core.privacy.randomizers.response import Randomizer

ROUNDS = 4
FEWEST_AXES = 64
_GRID = 2**12
"""About the size of the integers in a direction."""


def hadamard_transform(columns: Array) -> Array:
    """The product of the +-1 Hadamard matrix with each column, whose length is a power of two. It uses up its input."""
    half, spare = len(columns) // 2, np.empty_like(columns)
    for _ in range(half.bit_length()):
        np.add(columns[:half], columns[half:], out=spare[0::2])
        np.subtract(columns[:half], columns[half:], out=spare[1::2])
        columns, spare = spare, columns
    return columns


@dataclass(frozen=True, kw_only=True)
class Cap(Randomizer):
    """`axes` is a power of two above `size`: one spare coordinate lifts a short input onto the sphere."""

    size: int
    axes: int
    width: int

    @property
    def alphabet(self) -> tuple[int, int]:
        return 2 * self.axes, self.width

    @property
    def coin_words(self) -> int:
        return self.draws * ROUNDS * self.axes // 32

    @cached_property
    def shuffle(self) -> Ints:
        """The triangular numbers, which visit every residue of a power of two."""
        return np.cumsum(np.arange(self.axes)) % self.axes

    @property
    def halvings(self) -> int:
        """This many halvings make up for a Hadamard transform's growth, or a little more."""
        return self.axes.bit_length() // 2

    @property
    def direction_length(self) -> float:
        return float(_GRID * 2**self.halvings * (self.axes / 4**self.halvings) ** (ROUNDS / 2))

    @property
    def _integer(self) -> np.dtype[np.signedinteger]:
        return np.dtype(np.int32 if self.axes <= 4096 else np.int64)

    def symbols_at(self, inputs: Array, coins: Array, ranks: Ints) -> Ints:
        """Symbol 2j is the positive end of axis j, and 2j + 1 its negative end."""
        keys = self.rotated(np.repeat(self._lifted(inputs), self.draws, axis=0), coins)
        # With the symbol in its low bits each key differs from all others, so sorting gives every axis one rank.
        low_bits, negative = 2 * self.axes - 1, keys < 0
        np.abs(keys, out=keys)
        keys &= ~low_bits
        keys |= np.arange(0, low_bits, 2, dtype=keys.dtype)
        keys |= negative
        keys.sort(axis=1)
        far_end, place = np.divmod(ranks.ravel(), self.axes)
        symbols: Ints = (keys[np.arange(len(keys)), ~place] & low_bits) ^ far_end
        return symbols.reshape(ranks.shape)

    def directions(self, symbols: Ints, coins: Array) -> Array:
        """The direction that each symbol names, `direction_length` long in all `axes`, shaped (people, draws, size)."""
        named = symbols.ravel()
        ends = np.zeros((len(named), self.axes), self._integer)
        ends[np.arange(len(named)), named >> 1] = (1 - 2 * (named & 1)) * (_GRID << self.halvings)
        return self.rotated(ends, coins, backwards=True).reshape(*symbols.shape, -1)[..., : self.size]

    def rotated(self, vectors: Array, coins: Array, *, backwards: bool = False) -> Array:
        """Each draw's vector in its own basis or, `backwards`, out of it. It uses up its input."""
        columns, rounds = np.ascontiguousarray(vectors.T), coins.reshape(len(vectors), ROUNDS, -1).transpose(1, 2, 0)
        for words in rounds[::-1] if backwards else rounds:
            if backwards:
                columns = ((hadamard_transform(columns) >> self.halvings) * _signs(words))[np.argsort(self.shuffle)]
            else:
                columns = hadamard_transform((columns[self.shuffle] >> self.halvings) * _signs(words))
        return np.ascontiguousarray(columns.T)

    def _lifted(self, inputs: Array) -> Array:
        """Each input on the sphere, whose radius is half the largest integer."""
        values, length = np.ascontiguousarray(inputs, np.float64), 2.0 ** (8 * self._integer.itemsize - 2)
        squares = np.square(values).sum(axis=1)
        lifted = np.zeros((len(values), self.axes), self._integer)
        shrink = length / np.sqrt(np.maximum(squares, 1.0))
        np.multiply(values, shrink[:, None], out=lifted[:, : self.size], casting="unsafe")
        lifted[:, self.size] = length * np.sqrt(np.maximum(1 - squares, 0.0))
        return lifted


def _signs(words: Array) -> Array:
    """Each row of words as 32 rows of -1 for a set bit and 1 for a clear one, from the highest bit down."""
    signs: Array = words.view(np.int32)[:, None, :] << np.arange(32, dtype=np.int32)[:, None]
    signs >>= 31
    signs |= 1
    return signs.reshape(-1, words.shape[1])


def fewest_axes(size: int) -> int:
    return max(FEWEST_AXES, 1 << size.bit_length())
