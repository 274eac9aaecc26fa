"""Exact arithmetic on arrays of integers that are too long for 64 bits.

An array of limbs stands for the sum over i of limbs[i] * 2**(20 * i). Limbs of several arrays may simply be added.
"""

import numpy as np

from veilstat_core.arrays import Floats, Ints

_BITS = 20
MAX_INNER = 2**12
"""A sum of this many products of two limbs is below 2**53, so floats compute it exactly, in any order."""


def split(whole: Ints, count: int) -> Ints:
    """`count` limbs for each number. All but the last lie in [0, 2**20)."""
    return _carried(whole[None], count)


def product(left: Ints, right: Ints) -> Ints:
    """The matrix product. The last limb of each factor must be at most 2**20 in size, once carries reach it."""
    if left.shape[-1] > MAX_INNER:
        raise ValueError("too many terms for an exact product")
    first, second = (_carried(limbs, len(limbs)).astype(np.float64) for limbs in (left, right))
    out = np.zeros((len(first) + len(second) + 1, left.shape[1], right.shape[2]), np.int64)
    for place, limb in enumerate(first):
        out[place : place + len(second)] += (limb @ second).astype(np.int64)
    return out


def nearest(limbs: Ints) -> Floats:
    """The numbers as floats, each within len(limbs) * 2**-52 of its size."""
    total = np.zeros(limbs.shape[1:])
    for limb in _carried(limbs, len(limbs))[::-1]:
        total = total * 2**_BITS + limb
    return total


def _carried(limbs: Ints, count: int) -> Ints:
    out = np.zeros((count, *limbs.shape[1:]), np.int64)
    out[: len(limbs)] = limbs
    for place in range(count - 1):
        out[place + 1] += out[place] >> _BITS
        out[place] &= 2**_BITS - 1
    return out
