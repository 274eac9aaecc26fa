"""Exact noise on integers, from OpenDP's samplers and the operating system's randomness. There is no seed."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from opendp import domains, measurements, metrics, mod

from veilstat_core.arrays import Ints
from veilstat_core.privacy.costs import Cost

mod.enable_features("contrib")

LIMIT = 2**62 - 1
"""Sums and noisy sums lie within this of zero."""


@dataclass(frozen=True)
class Noise:
    """Discrete Laplace noise, with mass in proportion to exp(-|k| / scale), or discrete Gaussian noise."""

    scale: float
    laplace: bool

    @classmethod
    def calibrated(cls, cost: Cost, *, l1: float, l2: float) -> "Noise":
        """The noise that makes an integer vector with these sensitivities private at `cost`.

        Discrete Laplace noise of scale l1 / epsilon gives pure epsilon. Discrete Gaussian noise of scale
        l2 / sqrt(2 rho) gives rho-zCDP. The scale is raised by far more than its own rounding error.
        """
        scale = l1 / cost.amount if cost.pure else l2 / math.sqrt(2 * cost.amount)
        return cls(float(scale) * (1 + 1e-12), cost.pure)

    @property
    def deviation(self) -> float:
        """At least the standard deviation of one draw."""
        return self.scale * math.sqrt(2) if self.laplace else self.scale

    def draw(self, count: int) -> Ints:
        """Independent draws, saturated at the ends of the 64-bit range."""
        return np.asarray(_sampler(self.scale, self.laplace)(np.zeros(count, np.int64)), np.int64)


def add_noise(sums: Ints, draws: Ints) -> Ints:
    """sums + draws, clamped to `LIMIT` without overflow.

    A saturated draw lands on the same limit as the unsaturated one would, so the clamp is only post-processing.
    """
    return sums + np.minimum(np.maximum(draws, -LIMIT - sums), LIMIT - sums)


@lru_cache(maxsize=1)
def _integer_vectors() -> tuple[Any, Any, Any]:
    return domains.vector_domain(domains.atom_domain(T="i64")), metrics.l1_distance("i64"), metrics.l2_distance("i64")


@lru_cache(maxsize=1024)
def _sampler(scale: float, laplace: bool) -> Any:
    domain, l1, l2 = _integer_vectors()
    return measurements.make_laplace(domain, l1, scale) if laplace else measurements.make_gaussian(domain, l2, scale)
