"""Means in l2 through a random rotation (Theorem 3.11), and so in l_q for q below 2.

After a uniformly random rotation, a unit vector's coordinates are rarely far above 1/sqrt(d). So they are truncated at
a small level and asked one by one. Each call draws a fresh rotation, because an optimizer's next vectors depend on the
last one.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from veilstat_core.arrays import Floats
from veilstat_core.means.bounds import norm_bound
from veilstat_core.means.estimator import Estimator, Mean
from veilstat_core.means.plan import Plan
from veilstat_core.means.rehearsal import placeholder
from veilstat_core.norms import stretch
from veilstat_core.oracles.protocol import Oracle
from veilstat_core.queries.rowwise import product
from veilstat_core.queries.vectors import Vectors


@dataclass(frozen=True)
class Rotation(Estimator):
    """Truncated coordinates in a random basis, at the level that gives the least error bound."""

    boost: bool = False
    """Take the median of several runs, so that the tolerance does not depend on the confidence."""

    name = "rotation"
    norms = "from 1 to 2"

    @staticmethod
    def serves(norm: float) -> bool:
        return 1 <= norm <= 2

    @property
    def runs(self) -> int:
        return math.ceil(-32 / 9 * math.log(1 - self.confidence)) if self.boost else 1

    @property
    def work(self) -> float:
        return self.runs * (super().work + self.size**2)

    def forecast(self, oracle: Oracle, radius: float = 1.0, share: float = 1.0) -> float:
        return sum(self._best(oracle, share)[1:]) * self._loss * radius

    def unit_mean(self, oracle: Oracle, unit: Vectors, share: float) -> Mean:
        level, bias, _ = self._best(oracle, share)
        values, noise = [], 0.0
        for _ in range(self.runs):
            basis = random_rotation(self.size, self.rng)
            truncated = unit.map(partial(product, factor=basis)).map(lambda turned: turned.clip(-level, level))
            answer = oracle.ask(truncated.within(level, math.inf), share / self.runs)
            values.append(basis @ answer.value)
            noise = max(noise, norm_bound(answer.error, 2, 1 - self._failure))
        return Mean(median(np.array(values)), (noise + bias) * self._loss)

    def plan(self, error: float) -> Plan:
        levels, biases = self._truncations()
        tolerances = (error / self._loss - biases) / (levels * math.sqrt(self.size))
        return Plan(self.runs * self.size, float(tolerances.max()))

    @property
    def _failure(self) -> float:
        """The chance that a run's rotation is bad, and also the chance that its noise is."""
        return (1 / 8 if self.boost else 1 - self.confidence) / 2

    @property
    def _loss(self) -> float:
        return (3 if self.boost else 1) * stretch(self.size, 2, self.norm)

    def _best(self, oracle: Oracle, share: float) -> tuple[float, float, float]:
        """(level, bias, noise) for one run, at the level with the least sum of the two."""
        levels, biases = self._truncations()
        error = oracle.forecast(placeholder(self.size).within(1, math.inf), share / self.runs)
        noises = levels * norm_bound(error, 2, 1 - self._failure)
        best = np.argmin(biases + noises)
        return float(levels[best]), float(biases[best]), float(noises[best])

    def _truncations(self) -> tuple[Floats, Floats]:
        """Levels to choose from, and the bias of each by Lemma 3.10 and Markov's inequality. Level 1 cuts nothing."""
        levels = np.minimum(np.geomspace(2, 16, 100) / math.sqrt(self.size), 1)
        levels[-1] = 1
        return levels, (levels < 1) * np.sqrt(4 * np.exp(-self.size * levels**2 / 2) / self._failure)


def random_rotation(size: int, rng: np.random.Generator) -> Floats:
    """A uniformly random orthogonal matrix."""
    basis, triangle = np.linalg.qr(rng.normal(size=(size, size)))
    uniform: Floats = np.ascontiguousarray(basis * np.sign(triangle.diagonal()))
    return uniform


def median(points: Floats) -> Floats:
    """The point whose median distance to all is least. If most are within r of the truth, it is within 3r."""
    distances = np.sort(np.linalg.norm(points[:, None] - points, axis=2), axis=1)
    nearest: Floats = points[np.argmin(distances[:, len(points) // 2])]
    return nearest
