"""How large the coefficients probably are. Where noise is larger than that, it is better to pull them towards 0."""

import numpy as np

from veilstat_core.arrays import Floats
from veilstat_core.convex.auto.survey import Profile
from veilstat_core.data.design import Design

_SCORE_VARIANCE = 2.0
"""What the terms together are first taken to give the scores, in units of their scale."""
_TAILS = 3


class Prior:
    """A normal prior with one variance for each category's levels and one for the numbers, learnt from the answers."""

    def __init__(self, design: Design, profile: Profile, outputs: int, scale: float) -> None:
        sizes = [term.size for term in design.terms]
        groups = np.where(design.numeric, 0, np.repeat(np.arange(1, len(sizes) + 1), sizes))
        free = (np.arange(design.size) == design.size - 1) & design.intercept
        units = np.where(np.isfinite(profile.weight), design.high - design.low, profile.spread)
        self._groups, self._bound = np.tile(groups, outputs), np.tile(~free, outputs)
        self._units = np.tile(units / scale, outputs)
        self._first = min(0.25, _SCORE_VARIANCE / len(sizes))
        self._variances = np.full(len(self._units), self._first)

    @property
    def precision(self) -> Floats:
        """For each coordinate of x. The intercept's is 0."""
        result: Floats = self._bound * self._units**2 / self._variances
        return result

    def learn(self, x: Floats, determined: Floats) -> None:
        """MacKay's update, given how far each coordinate was set by the data (1) and not by the prior (0)."""
        squares = (x * self._units) ** 2 * self._bound
        sums, counts = (np.bincount(self._groups, values) for values in (squares, determined * self._bound))
        pooled = (sums + self._first) / (counts + 1)
        # Heavy tails, as of Student's t, leave a large coefficient alone.
        self._variances = (_TAILS * pooled[self._groups] + squares) / (_TAILS + determined)
