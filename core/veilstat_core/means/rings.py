"""Means in l_q for q other than 1, 2 and infinity, by splitting each vector into rings (Theorems 3.13 and 3.15).

Ring j holds the coordinates with magnitude in (2**-(j + 1), 2**-j], and the tail holds those below the last ring.
Within a ring all norms are nearly proportional, and the tail is small enough to ask coordinate by coordinate.
"""

import math
from functools import partial

import numpy as np

from veilstat_core.arrays import Floats
from veilstat_core.means.bounds import norm_bound
from veilstat_core.means.coordinates import Coordinates
from veilstat_core.means.estimator import Estimator, Mean
from veilstat_core.means.kashin import Kashin
from veilstat_core.means.plan import Plan
from veilstat_core.norms import conjugate, length
from veilstat_core.oracles.protocol import Oracle
from veilstat_core.oracles.rare import Vstat, vstat_samples
from veilstat_core.queries.vectors import Vectors

_MOST_SAMPLES = 1e100


def ring_count(size: int, norm: float) -> int:
    """The paper's k + 1. Below 4**norm dimensions there is only the tail."""
    return max(0, math.floor(math.log2(size) / norm) - 1)


def ring(values: Floats, index: int, rings: int) -> Floats:
    """The coordinates in one ring, and zeros elsewhere. Index `rings` is the tail."""
    magnitudes = abs(values)
    low, high = 2.0 ** -(index + 1) if index < rings else 0.0, 2.0**-index if index else math.inf
    return values * ((magnitudes > low) & (magnitudes <= high))


class Rings(Estimator):
    """For q above 2: each ring is estimated in l2 and in l_inf, and l_q lies between the two."""

    name = "rings"
    norms = "above 2 and below infinity"

    @staticmethod
    def serves(norm: float) -> bool:
        return 2 < norm < math.inf

    @property
    def work(self) -> float:
        return super().work + ring_count(self.size, self.norm) * Kashin(self.size).work

    def unit_mean(self, oracle: Oracle, unit: Vectors, share: float) -> Mean:
        rings = ring_count(self.size, self.norm)
        share, confidence = share / (2 * rings + 1), self.part_confidence(2 * rings + 1)
        in_l2 = Kashin(self.size, confidence=confidence, rng=self.rng)
        in_box = Coordinates(self.size, math.inf, confidence=confidence)
        tail = oracle.ask(unit.map(partial(ring, index=rings, rings=rings)).within(2.0**-rings, math.inf), share)
        value, error = tail.value, norm_bound(tail.error, self.norm, confidence)
        for index in range(rings):
            part = unit.map(partial(ring, index=index, rings=rings))
            near = in_l2.estimate(oracle, part, 2 ** ((self.norm / 2 - 1) * (index + 1)), share)
            box = in_box.estimate(oracle, part, 2.0**-index, share)
            # The box holds the truth, so moving into it brings the l2 estimate no further away.
            value = value + np.clip(near.value, box.value - box.error, box.value + box.error)
            error += near.error ** (2 / self.norm) * (2 * box.error) ** (1 - 2 / self.norm)
        return Mean(value, error)

    def plan(self, error: float) -> Plan:
        rings = ring_count(self.size, self.norm)
        if not rings:
            return Coordinates(self.size, self.norm).plan(error)
        each = Kashin(self.size).plan(2 ** (2 / self.norm - 3) * error / rings)
        return Plan(rings * (each.queries + self.size) + self.size, each.tolerance)


class SparseRings(Estimator):
    """For q between 1 and 2: each ring's positive and negative part is asked, and answers below 2/n become zero.

    The theorem needs VSTAT(n). Any other oracle is credited with n = 1/tolerance, which makes the bound far weaker.
    """

    name = "sparse_rings"
    norms = "above 1 and below 2"

    @staticmethod
    def serves(norm: float) -> bool:
        return 1 < norm < 2

    @property
    def work(self) -> float:
        return super().work * (2 * ring_count(self.size, self.norm) + 1)

    def unit_mean(self, oracle: Oracle, unit: Vectors, share: float) -> Mean:
        rings = ring_count(self.size, self.norm)
        # VSTAT is most exact at the end of a query's range, so for it a part's [0, 1] is stretched over all of [-1, 1].
        zero = -1.0 if isinstance(oracle, Vstat) else 0.0

        def split(values: Floats) -> Floats:
            parts = [ring(values, index, rings) * 2.0**index for index in range(rings + 1)]
            halves = [np.maximum(sign * part, 0) * (1 - zero) + zero for part in parts[:-1] for sign in (1, -1)]
            return np.concatenate([*halves, parts[-1]], axis=1)

        asked, cut = unit.map(split, (2 * rings + 1) * self.size).within(1, math.inf), 2 * rings * self.size
        answer, confidence = oracle.ask(asked, share), self.part_confidence(2 if rings else 1)
        tail = answer.error[cut:]
        value, error = answer.value[cut:] * 2.0**-rings, norm_bound(tail, self.norm, confidence) * 2.0**-rings
        if not rings:
            return Mean(value, error)
        radii = answer.error.radius(confidence ** (1 / cut))[:cut].reshape(2 * rings, self.size) / (1 - zero)
        samples = vstat_samples(oracle, float(radii.max()))
        halves = (answer.value[:cut].reshape(2 * rings, self.size) - zero) / (1 - zero)
        for row, (half, radius) in enumerate(zip(halves, radii, strict=True)):
            scale = 2.0 ** -(row // 2)
            value = value + (-1) ** row * scale * half * (half >= 2 / samples)
            error += min(8 * samples ** (-1 / conjugate(self.norm)), scale * length(radius + 2 / samples, self.norm))
        return Mean(value, error)

    def plan(self, error: float) -> Plan:
        rings = ring_count(self.size, self.norm)
        if not rings:
            return Coordinates(self.size, self.norm).plan(error)
        parts = 2 * rings + 1
        logarithm = max(2 * math.log(4 * parts / error), conjugate(self.norm) * math.log(8 * parts / error), 0)
        samples = math.exp(min(logarithm, math.log(_MOST_SAMPLES)))
        return Plan(parts * self.size, 1 / samples, samples)
