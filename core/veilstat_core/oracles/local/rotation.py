"""The vector randomizer's rotation, compiled for held tables. It gives the same integers as the devices' numpy."""

import numpy as np

from veilstat_core.arrays import Array, Ints
from veilstat_core.compiled import kernel, reads, writes
from veilstat_core.privacy.randomizers.cap import ROUNDS, Cap

_LANES = 32
"""People are rotated this many abreast: within the nearest cache, and with whole vector instructions."""


@kernel(writes("int32"))
def _transform(tile: Array) -> None:
    stride = _LANES
    while stride < len(tile):
        for start in range(0, len(tile), 2 * stride):
            for i in range(start, start + stride):
                upper, lower = np.uint64(i), np.uint64(i + stride)
                tile[upper], tile[lower] = tile[upper] + tile[lower], tile[upper] - tile[lower]
        stride *= 2


@kernel(writes("int32", 2), reads("int32", 2), reads("int64"), "int32", "boolean")
def _rotate(vectors: Array, coins: Array, shuffle: Ints, halvings: int, backwards: bool) -> None:
    people, axes = vectors.shape
    now, then = np.zeros(axes * _LANES, np.int32), np.zeros(axes * _LANES, np.int32)
    words = np.zeros(_LANES, np.int32)
    for first in range(0, people, _LANES):
        count = min(_LANES, people - first)
        for i in range(count):
            for j in range(axes):
                now[np.uint64(j * _LANES + i)] = vectors[np.uint64(first + i), j]
        for step in range(ROUNDS):
            turn = ROUNDS - 1 - step if backwards else step
            if backwards:
                _transform(now)
            for j in range(axes):
                if j % 32 == 0:
                    for i in range(count):
                        words[i] = coins[first + i, (turn * axes + j) // 32]
                source, target = (j, shuffle[j]) if backwards else (shuffle[j], j)
                bit = 31 - j % 32
                for i in range(_LANES):
                    value = now[np.uint64(source * _LANES + i)] >> halvings
                    then[np.uint64(target * _LANES + i)] = -value if words[i] >> bit & 1 else value
            now, then = then, now
            if not backwards:
                _transform(now)
        for i in range(count):
            for j in range(axes):
                vectors[np.uint64(first + i), j] = now[np.uint64(j * _LANES + i)]


class CompiledCap(Cap):
    def rotated(self, vectors: Array, coins: Array, *, backwards: bool = False) -> Array:
        if vectors.dtype != np.int32:
            return super().rotated(vectors, coins, backwards=backwards)
        _rotate(vectors, coins.view(np.int32).reshape(len(vectors), -1), self.shuffle, self.halvings, backwards)
        return vectors
