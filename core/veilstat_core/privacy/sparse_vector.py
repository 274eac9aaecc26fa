"""Sparse vector on integers: any number of comparisons that say "below", and one that says "above", for one cost.

Guarantee: a round is epsilon-private, and so epsilon**2 / 2 in zCDP, if one person moves each distance by at most
`PERSON`, nothing but "above" or "below" is shown, and the round's secret is never used after its first "above".

The secret and each comparison get discrete Laplace noise of scale 3 * PERSON / epsilon. On a neighbouring table, raise
the secret by PERSON, which costs epsilon / 3 and keeps every "below". Raise the last comparison's noise by 2 * PERSON,
which costs the other two thirds and keeps the "above". Both shifts are whole numbers, so they hold for discrete noise.
"""

import math
from dataclasses import dataclass
from fractions import Fraction

from veilstat_core.privacy.costs import Cost
from veilstat_core.privacy.noise import Noise

PERSON = 64
"""Distances are whole numbers, on a scale where one person can move them by this much."""


@dataclass(frozen=True)
class SparseVector:
    noise: Noise

    @classmethod
    def calibrated(cls, cost: Cost) -> "SparseVector":
        """The comparisons of which one round costs `cost`."""
        epsilon = cost.amount if cost.pure else Fraction(math.isqrt(math.floor(2 * cost.amount * 4**64)), 2**64)
        return cls(Noise.calibrated(Cost(epsilon / 3, pure=True), l1=PERSON, l2=PERSON))

    @property
    def scale(self) -> float:
        """The noise's scale, in people."""
        return self.noise.scale / PERSON

    def secret(self) -> int:
        """The noise on a new round's threshold."""
        return int(self.noise.draw(1)[0])

    def is_above(self, distance: int, threshold: float, secret: int) -> bool:
        """Whether the distance is noisily above a public threshold, which is in people. True ends the round."""
        return distance + int(self.noise.draw(1)[0]) > math.ceil(threshold * PERSON) + secret

    def margin(self, rounds: int, risk: float) -> float:
        """How many people past its threshold a distance that passed may be, but for a chance of `risk`.

        The difference of two draws exceeds x scales with probability (2 + x) exp(-x) / 4. A round with a high secret
        lasts longer, so the bound is a union over all rounds. Three steps allow for the rounding to whole numbers.
        """
        x = 50.0
        for _ in range(8):
            x = math.log(rounds * (2 + x) / (4 * risk))
        return x * self.scale + 3 / PERSON
