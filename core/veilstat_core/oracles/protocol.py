"""The interface between algorithms and data."""

import math
from dataclasses import dataclass
from fractions import Fraction
from statistics import NormalDist
from typing import Literal, Protocol

from veilstat_core.arrays import Array, Floats
from veilstat_core.errors import Overspent
from veilstat_core.queries.base import Query

Kind = Literal["zcdp", "pure", "local", "exact"]
"""How error depends on a question's share s: as 1/sqrt(s) for zcdp and local, as 1/s for pure, and not for exact."""


@dataclass(frozen=True)
class Population:
    """What is public about a table's size."""

    people: float
    """The declared or noisy number of people, at least 1."""
    error: float = 0.0
    """How far the true number may be from `people`, at 99% confidence."""
    max_rows: int = 1
    counted: bool = False
    """Whether `people` is a paid count, whose error is known, and not the steward's word."""


@dataclass(frozen=True)
class Uncertainty:
    """How far each coordinate of an answer may be from the truth: independent noise, plus a bounded remainder."""

    deviation: Floats
    """At least the standard deviation of the noise."""
    slack: Floats
    """A bound on the rest: rounding, a certified tolerance, the error of a count that was divided by."""
    laplace: bool = False
    """Whether the noise has Laplace tails and not Gaussian ones."""

    def __getitem__(self, which: int | slice) -> "Uncertainty":
        return Uncertainty(self.deviation[which], self.slack[which], self.laplace)

    def scaled(self, factor: Array | float) -> "Uncertainty":
        """The error of the answer times `factor`, which is not negative."""
        return Uncertainty(self.deviation * factor, self.slack * factor, self.laplace)

    def multiplier(self, confidence: float = 0.95) -> float:
        """The number of deviations within which the noise stays with that probability."""
        miss = 1 - confidence
        return -math.log(miss) / math.sqrt(2) if self.laplace else -NormalDist().inv_cdf(miss / 2)

    def radius(self, confidence: float = 0.95) -> Floats:
        """The half-width of each coordinate's interval."""
        return self.multiplier(confidence) * self.deviation + self.slack


@dataclass(frozen=True)
class Estimate:
    value: Floats
    error: Uncertainty


class Oracle(Protocol):
    """Answers queries about rows that its caller never sees, within one allowance."""

    @property
    def kind(self) -> Kind: ...

    @property
    def population(self) -> Population: ...

    def forecast(self, query: Query, share: float) -> Uncertainty:
        """The error to expect of `ask`, from public facts alone. Free."""

    def ask(self, query: Query, share: float) -> Estimate:
        """The sum of the clipped query over all rows, divided by `population.people`.

        It uses `share` of the allowance, and raises `Overspent` once the shares pass 1. To get a mean for each row, or
        for each row that satisfies a condition, ask through `veilstat_core.oracles.conditioned`.
        """


class Allowance:
    """Hands out exact shares that never add up to more than 1."""

    _STEPS = 2**40

    def __init__(self) -> None:
        self.used = Fraction(0)

    @classmethod
    def exact(cls, share: float) -> Fraction:
        """`share`, rounded down far enough that float shares which should total 1 do not exceed it."""
        if not 1 / cls._STEPS <= share <= 1 + 1e-13:
            raise Overspent(f"a share must lie in (0, 1], not {share}")
        return Fraction(math.floor(share * cls._STEPS), cls._STEPS)

    def take(self, share: float) -> Fraction:
        exact = self.exact(share)
        if self.used + exact > 1:
            raise Overspent("the shares of one request add up to more than 1")
        self.used += exact
        return exact
