"""What every method of mean estimation provides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from veilstat_core.arrays import Floats
from veilstat_core.errors import Invalid
from veilstat_core.means.plan import Plan
from veilstat_core.means.rehearsal import Rehearsal, placeholder
from veilstat_core.norms import length
from veilstat_core.oracles.protocol import Oracle
from veilstat_core.queries.vectors import Vectors, clip_to_unit_ball


@dataclass(frozen=True)
class Mean:
    value: Floats
    error: float
    """A bound on the distance to the mean of the clipped vectors, in the estimator's norm and at its confidence."""


@dataclass(frozen=True)
class Estimator(ABC):
    """A method for vectors of `size` coordinates, which are bounded, and whose error is measured, in l_`norm`."""

    size: int
    norm: float = 2
    confidence: float = field(default=0.95, kw_only=True)
    rng: np.random.Generator = field(default_factory=np.random.default_rng, kw_only=True, repr=False, compare=False)
    """Draws rotations and frames, which are public. It has no part in privacy."""

    name: ClassVar[str]
    norms: ClassVar[str] = "of at least 1"
    """The norms that it serves, in words."""

    def __post_init__(self) -> None:
        if not self.serves(self.norm):
            raise Invalid(f'Method "{self.name}" needs a norm {self.norms}, not {self.norm:g}.')

    @staticmethod
    def serves(norm: float) -> bool:
        return norm >= 1

    def estimate(self, oracle: Oracle, vectors: Vectors, radius: float = 1.0, share: float = 1.0) -> Mean:
        """The mean of `vectors`, each clipped to `radius`, for `share` of the oracle's allowance."""
        unit = vectors.map(lambda values: self.clip(values.reshape(len(values), self.size), radius))
        mean = self.unit_mean(oracle, unit, share)
        return Mean(mean.value * radius, float(mean.error * radius))

    def forecast(self, oracle: Oracle, radius: float = 1.0, share: float = 1.0) -> float:
        """The error to expect of `estimate`. Free."""
        return self.unit_mean(Rehearsal(oracle), placeholder(self.size), share).error * radius

    @property
    def work(self) -> float:
        """About how many operations each row costs."""
        return 10 * self.size

    @property
    def reach(self) -> float:
        """The greatest norm of a vector that `clip` returns."""
        return 1.0

    def enclosing(self, halves: Floats) -> float:
        """A radius at which nothing is clipped from a centred box with these half-widths."""
        return length(halves, self.norm)

    def clip(self, values: Floats, radius: float) -> Floats:
        """Each row over `radius`, brought into the unit ball."""
        return clip_to_unit_ball(values, radius, self.norm)

    @abstractmethod
    def unit_mean(self, oracle: Oracle, unit: Vectors, share: float) -> Mean:
        """`estimate`, for vectors that already lie in the unit ball."""

    @abstractmethod
    def plan(self, error: float) -> Plan:
        """What the method's theorem needs for an error of `error` times the radius."""

    def part_confidence(self, parts: int) -> float:
        """The confidence that each of several bounds needs, for all to hold together."""
        return 1 - (1 - self.confidence) / parts
