"""The l_p norms, their duals, and the maps between them."""

import math

import numpy as np

from veilstat_core.arrays import Floats


def conjugate(p: float) -> float:
    """The q with 1/p + 1/q = 1."""
    return math.inf if p == 1 else 1 / (1 - 1 / p)


def lengths(points: Floats, p: float) -> Floats:
    """The l_p norm along the last axis. It does not overflow when p is large."""
    peak = np.maximum(abs(points).max(axis=-1, keepdims=True), 1e-300)
    result: Floats = peak[..., 0] * np.linalg.norm(points / peak, p, axis=-1)
    return result


def length(vector: Floats, p: float) -> float:
    return float(lengths(vector, p))


def stretch(size: int, source: float, target: float) -> float:
    """The largest l_target norm of a vector whose l_source norm is 1."""
    return float(size ** max(0.0, 1 / target - 1 / source))


def duality_map(vector: Floats, p: float) -> Floats:
    """The gradient of half the squared l_p norm, for 1 < p < infinity. The map for the conjugate of p undoes it."""
    size = length(vector, p)
    mapped: Floats = size * np.sign(vector) * (abs(vector) / (size or 1.0)) ** (p - 1)
    return mapped


def shrunk(vector: Floats, radius: float, p: float) -> Floats:
    """`vector`, scaled down into the l_p ball if it lies outside."""
    return vector * (radius / max(length(vector, p), radius))


def soft_threshold(vector: Floats, amount: float) -> Floats:
    """Each coordinate, moved `amount` towards 0 and no further."""
    return vector - np.clip(vector, -amount, amount)
