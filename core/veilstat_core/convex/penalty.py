"""The public part of an objective. It involves no row, so methods handle it exactly."""

import numpy as np
from pydantic import Field

from veilstat_core.arrays import Floats
from veilstat_core.model import Model


class Penalty(Model):
    """Adds l1 * |x|_1 + l2 * |x|_2^2 / 2 to the mean loss."""

    l1: float = Field(default=0.0, ge=0, le=1e9)
    """The lasso weight, which sets weak coefficients to exactly 0."""
    l2: float = Field(default=0.0, ge=0, le=1e9)
    """The ridge weight, which makes the objective strongly convex."""

    def values(self, points: Floats) -> Floats:
        """The penalty at each point along the last axis."""
        result: Floats = self.l1 * abs(points).sum(axis=-1) + self.l2 / 2 * (points * points).sum(axis=-1)
        return result

    def gradient(self, x: Floats) -> Floats:
        """The shortest subgradient."""
        return self.l1 * np.sign(x) + self.l2 * x


NO_PENALTY = Penalty()
