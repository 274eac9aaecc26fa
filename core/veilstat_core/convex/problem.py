"""A minimization as the paper's methods take it, and what they return."""

from dataclasses import dataclass, field

import numpy as np

from veilstat_core.arrays import Floats
from veilstat_core.convex.bodies import Body
from veilstat_core.convex.objective import Objective
from veilstat_core.convex.penalty import NO_PENALTY, Penalty

LARGEST_CONSTANT = 1e50
"""A bound above this counts as none: its square would come near to overflow."""
_WORK = 1_000_000_000
"""Numbers that one run may handle, over all its scans."""
_ROWS_PER_DRAW = 4_000
"""Drawing one coordinate's noise takes about as long as handling it for this many rows."""


@dataclass(frozen=True, eq=False)
class Problem:
    """Minimize the mean of `objective` over the rows, plus `penalty`, on `domain`."""

    objective: Objective
    domain: Body
    penalty: Penalty = NO_PENALTY
    rows: float = 0
    """The public number of rows that a query scans. More rows mean fewer rounds."""
    rng: np.random.Generator = field(default_factory=np.random.default_rng, kw_only=True, repr=False)
    """Draws random walks and frames, which are public. It has no part in privacy."""

    @property
    def dimension(self) -> int:
        return self.objective.dimension

    @property
    def strong_convexity(self) -> float:
        return self.objective.strong_convexity + self.penalty.l2

    def radius(self, p: float) -> float:
        return max(self.domain.radius(p, self.dimension), 1e-12)

    def lipschitz(self, p: float) -> float:
        return max(self.objective.lipschitz(self.domain, p), 1e-12)

    def smoothness(self, p: float) -> float:
        return max(self.objective.smoothness(self.domain, p), 1e-12)

    @property
    def row_range(self) -> float:
        """The most that one row's values at two points can differ by: the paper's 2B."""
        low, high = self.objective.span(self.domain)
        return max(min(high - low, 2 * self.radius(2) * self.lipschitz(2)), 1e-12)

    @property
    def worst_excess(self) -> float:
        """The most that any point of the domain can lose against the best one, with the penalty."""
        return self.row_range + self.penalty.l1 * self.radius(1) + self.penalty.l2 * self.radius(2) ** 2 / 2


@dataclass(frozen=True)
class Solution:
    x: Floats
    rounds: int
    """Gradient steps, cuts or temperatures."""
    domain: Body
    """Where x was sought."""


def affordable(work: float, answers: int, limits: tuple[int, int]) -> int:
    """How many scans a run may make, if each handles `work` numbers and gives `answers` noisy ones."""
    return int(np.clip(_WORK / (work + _ROWS_PER_DRAW * answers), *limits))
