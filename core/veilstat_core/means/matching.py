"""The denominator of a mean: how many rows match, and how much of the allowance finding that out deserves."""

import math

from veilstat_core.means.rehearsal import Rehearsal
from veilstat_core.oracles.conditioned import Conditioned, assume, condition
from veilstat_core.oracles.protocol import Oracle
from veilstat_core.queries.base import Predicate

CONFIDENCE = 0.96
"""What a mean's own error bound needs, to hold together with the count's at 95%."""
_LEAST_SHARE, _MOST_SHARE = 0.01, 0.5
_DEVIATIONS = 2.6
"""A count's error at 99% confidence is about this many times its typical error."""


class Matching:
    """The rows that satisfy `where`, and what is left of one oracle's allowance for questions about them.

    Its `oracle` divides by the best count so far as if that were exact. A count that is off by a fraction f moves a
    mean by f times its distance from the centre that was subtracted, and the caller adds that by `doubt`.

    With `assumed` rows it asks nothing, and its oracle answers zeros with the error forecast for that many rows.
    """

    def __init__(self, base: Oracle, where: Predicate | None = None, assumed: float | None = None) -> None:
        self._base = base if assumed is None else Rehearsal(base)
        self._where, self.assumed = where, assumed
        self._mass, self._mass_error, self.left = 1.0, math.inf, 1.0
        whole = base.population
        if where is None and whole.max_rows == 1 and (whole.counted or base.kind == "local"):
            self._mass_error = whole.error / whole.people

    @property
    def oracle(self) -> Oracle:
        """Its shares are of the base's whole allowance: get them from `spend`."""
        return Conditioned(self._base, self._where, self._mass, 0.0, 1.0)

    @property
    def doubt(self) -> float:
        """The count's relative error, at 99% confidence."""
        return self._mass_error / self._mass

    @property
    def rate(self) -> float:
        """Noise falls as a question's share to this power."""
        return 1.0 if self._base.kind == "pure" else 0.5

    def spend(self, share: float) -> float:
        self.left -= share
        return share

    def count(self, share: float) -> None:
        """Buy a count for `share`, in place of the one in hand."""
        if self.assumed is None:
            counted = condition(self._base, self._where, self.spend(share))
        else:
            counted = assume(self._base, self._where, self.spend(share), self.assumed)
        self._mass, self._mass_error = counted.mass, counted.mass_error

    def outlook(self, noise: float, distance: float) -> tuple[float, float]:
        """(error, share for a new count) at the best split of what is left between a count and a last question.

        The question's typical error is `noise` with all of it, and its answer lies `distance` from its centre.
        """
        distance /= _DEVIATIONS
        counting = distance * self._promised(self.left) / self._mass
        odds = (counting / max(noise, 1e-100)) ** (1 / (self.rate + 0.5))
        part = min(max(odds / (1 + odds), _LEAST_SHARE), _MOST_SHARE)
        bought = math.hypot(noise / (1 - part) ** self.rate, counting / part**self.rate), part * self.left
        return bought if math.isinf(self.doubt) else min(bought, (math.hypot(noise, distance * self.doubt), 0.0))

    def balance(self, noise: float, distance: float) -> None:
        """Buy the count that `outlook` advises."""
        if share := self.outlook(noise, distance)[1]:
            self.count(share)

    def _promised(self, share: float) -> float:
        return assume(self._base, self._where, share, self._base.population.people).mass_error
