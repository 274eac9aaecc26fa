"""What a session's checks cost, how many may miss, and how close a hypothesis must be to pass."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

from veilstat_core.oracles.protocol import Population
from veilstat_core.privacy.costs import Cost
from veilstat_core.privacy.sparse_vector import SparseVector

FEWEST_UPDATES, MOST_UPDATES = 8, 128
QUIET_SCALES = 8
"""A threshold this many noise scales above the distances raises a false alarm about once in 6,000 checks."""
LAST_THRESHOLD = 0.05
"""As a share of the people."""
RISK = 0.025

_COMPARING = Fraction(3, 4)


def reserve(pure: bool) -> Fraction:
    """The share of a session's price that is kept for checks. Rounds add up faster in pure epsilon, and need more."""
    return Fraction(1, 4) if pure else Fraction(1, 8)


@dataclass(frozen=True)
class Terms:
    """All of it is public. A round is the checks up to one miss, and the measurement that follows the miss."""

    cost: Cost
    """Of all rounds together."""
    updates: int
    """The number of rounds."""
    first_threshold: float
    last_threshold: float
    """In people: a person's largest contribution is 1."""

    @classmethod
    def practical(cls, cost: Cost, population: Population, typical_error: float) -> "Terms":
        """As many rounds as keep the noise below a hypothesis that is usually off by `typical_error` rows."""
        typical = typical_error / population.max_rows
        scale = cls(cost, 1, 0, 0).sparse_vector.scale
        affordable = (max(typical, math.sqrt(population.people) / QUIET_SCALES) / scale) ** (1 if cost.pure else 2)
        updates = int(min(max(affordable, FEWEST_UPDATES), MOST_UPDATES))
        first = QUIET_SCALES * cls(cost, updates, 0, 0).sparse_vector.scale + 2 * typical
        return cls(cost, updates, first, max(1.5 * first, LAST_THRESHOLD * population.people))

    @cached_property
    def sparse_vector(self) -> SparseVector:
        return SparseVector.calibrated(self.cost * (_COMPARING / self.updates))

    @property
    def measuring(self) -> Cost:
        """The cost of the measurement after a miss."""
        return self.cost * ((1 - _COMPARING) / self.updates)

    def threshold(self, misses: int) -> float:
        """It rises as the updates run down, slowly at first, because a wide interval is worth more than none."""
        rise: float = (self.last_threshold / self.first_threshold) ** ((misses / max(self.updates - 1, 1)) ** 3)
        return self.first_threshold * rise

    def tolerance(self, misses: int) -> float:
        """The distance, in people, that a passed check certifies."""
        return self.threshold(misses) + self.sparse_vector.margin(self.updates, RISK)


@dataclass(frozen=True)
class Round:
    """The state of the checks. It must never be shown, copied or rolled back."""

    misses: int
    secret: int

    @classmethod
    def first(cls, terms: Terms) -> "Round":
        return cls(0, terms.sparse_vector.secret())

    def after(self, distance: int, terms: Terms) -> "Round":
        """This round if the distance passes, and the next if it misses. Both take the same steps."""
        following = Round(self.misses + 1, terms.sparse_vector.secret())
        return following if terms.sparse_vector.is_above(distance, terms.threshold(self.misses), self.secret) else self
