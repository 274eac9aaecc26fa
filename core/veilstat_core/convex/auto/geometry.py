"""Coordinates in which the objective is about round, and its curvature in them.

Noise is the same in every whitened direction. That is the best shape for it, and makes one step size fit them all.
"""

import math
import os

import numpy as np
from scipy.linalg import solve_triangular

from veilstat_core.arrays import Floats, Mask
from veilstat_core.convex.auto.purse import Purse
from veilstat_core.convex.auto.survey import Profile
from veilstat_core.data.design import Design
from veilstat_core.queries.linear import CurvatureQuery, Triangle, Whitening
from veilstat_core.queries.model_rows import Evaluated, Sizes


def T(name, default):
    return float(os.environ.get(name, default))


_MAX_ENTRIES = 20_000
_LEAST_CURVATURE = 1e-7
"""Relative to the mean. It keeps steps finite where features are collinear."""


class Geometry:
    """A step u, shaped (outputs, size), moves x by u @ whitening.matrix. Its length is about the change in a score.

    The first `measured` whitened coordinates get a full matrix of curvatures. The others, rare levels for the most
    part, are taken as independent.
    """

    def __init__(self, design: Design, profile: Profile, outputs: int, curvature: float) -> None:
        last = np.arange(design.size) == design.size - 1
        order = np.argsort(-np.where(last & design.intercept, np.inf, np.minimum(profile.weight, 1e300)), kind="stable")
        variances = np.where(last & design.intercept, 0, profile.spread**2)
        moments = np.diag(variances) + np.outer(profile.mean, profile.mean)
        matrix = solve_triangular(np.linalg.cholesky(moments[np.ix_(order, order)]), np.eye(design.size), lower=True)
        self.whitening = Whitening(design, matrix[:, np.argsort(order)])
        self.outputs, self.size = outputs, design.size
        self.curvature: Floats = curvature * np.eye(outputs * design.size)
        self.doubt = math.inf
        """The spectral norm of the noise in the last measurement, relative to the mean curvature."""
        self.common = int((profile.weight > T("COMMON", 3)).sum())
        self.measured = 0
        self._numbers = int(np.isinf(profile.weight).sum())
        self._order, self._weight = order, profile.weight
        self.effective = max(1.0, float((1 - 2 / (profile.weight + 2)).sum()))
        self._clip = 0.0

    @property
    def level(self) -> float:
        """The mean curvature."""
        return float(np.trace(self.curvature)) / len(self.curvature)

    @property
    def overlap(self) -> int:
        """How many terms have no measured curvature. If they all move together, the true one is that many times ours."""
        first = np.minimum.reduceat(np.argsort(self._order), self.whitening.design.starts)
        return int((first >= self.measured).sum())

    @property
    def known(self) -> Mask:
        """The coordinates of the design whose curvature was measured, along with that of all that matter beside them."""
        return (np.argsort(self._order) < self.measured) & (self._weight > 3) & (self.measured >= self.common)

    def choose_measured(self, purse: Purse, share: float) -> float:
        """Measure as many coordinates as noise allows. Returns the noise to expect, as `doubt` has it."""
        pairs = self.outputs * (self.outputs + 1) // 2

        def doubt(count: int) -> float:
            noise = purse.noise(pairs * count * (count + 1) // 2, share)
            return math.sqrt(2 * count * self.outputs) * count * noise

        count = self.size if self.common > 0.85 * self.size else max(self.common, 1)
        count = min(count, max(1, math.isqrt(2 * _MAX_ENTRIES // pairs)))
        while count > 1 and doubt(count) > T("DOUBT", 0.5):
            count = count * 7 // 8
        self.measured = count = count if count >= self._numbers else 1
        return doubt(count)

    def measure(self, purse: Purse, curvatures: Evaluated, share: float) -> None:
        """Ask for the curvature, and whiten anew by it."""
        count, outputs, design = self.measured, Triangle(self.outputs), self.whitening.design
        part = self.whitening if count == self.size else Whitening(design, self.whitening.matrix[:count])
        pairs, side = len(outputs.rows), count * self.outputs
        noise = purse.noise(pairs * count * (count + 1) // 2, share)
        guess = self._clip or 2 * count * self.level
        tail = purse.tail(Sizes(curvatures, part, 2), min(T("HK", 2) * math.sqrt(side) * noise, 0.3), guess)
        self._clip = tail.clip if tail else guess
        query = CurvatureQuery(part, curvatures, self._clip, pairs)
        blocks = query.triangle.unpack(purse.ask(query, share).value.reshape(pairs, -1))
        seen = outputs.unpack(blocks.transpose(1, 2, 0)).transpose(2, 0, 3, 1).reshape(side, side)
        known = self.curvature.reshape(self.outputs, self.size, self.outputs, self.size)
        expected = known[:, :count, :, :count].reshape(side, side)
        self._adopt(self._blend(seen, expected, noise * self._clip).reshape(self.outputs, count, self.outputs, count))

    def _blend(self, seen: Floats, expected: Floats, noise: float) -> Floats:
        """Move from the expected matrix towards the one seen, as far as their difference stands out from noise."""
        side = len(seen)
        level = max(np.trace(seen) / side, self._clip / side * 1e-3, 2 * noise / math.sqrt(side))
        expected = expected * (level * side / np.trace(expected))
        edge = noise * math.sqrt(2 * side)
        changes, axes = np.linalg.eigh(seen - expected)
        trust = max(0.0, 1 - edge**2 / 4 / max(np.mean(changes**2), 1e-300))
        # An eigenvalue beyond the noise's own spectrum is real, whatever the rest are.
        kept = np.maximum(trust * abs(changes), np.sqrt(np.maximum(changes**2 - edge**2, 0))) * np.sign(changes)
        values, axes = np.linalg.eigh(expected + (axes * kept) @ axes.T)
        self.doubt = edge / level
        floor = max(min(T("FLOOR", 0.5) * edge, T("FCAP", 0.5) * level), _LEAST_CURVATURE * level)
        blended: Floats = (axes * np.maximum(values, floor)) @ axes.T
        return blended

    def _adopt(self, curvature: Floats) -> None:
        count = self.measured
        pooled = np.einsum("kikj->ij", curvature)
        change = solve_triangular(np.linalg.cholesky(pooled / pooled[0, 0]), np.eye(count), lower=True)
        matrix = self.whitening.matrix.copy()
        matrix[:count] = change @ matrix[:count]
        # Directions in which no row varies would otherwise be stretched again at each measurement.
        stretched = abs(matrix * self.whitening.design.spans).max() > 1e6
        if not stretched:
            self.whitening = Whitening(self.whitening.design, matrix)
            curvature = (change @ curvature.transpose(0, 2, 1, 3) @ change.T).transpose(0, 2, 1, 3)
        whole = np.einsum("kl,ij->kilj", curvature[:, 0, :, 0], np.eye(self.size))
        whole[:, :count, :, :count] = curvature
        self.curvature = whole.reshape(self.curvature.shape)
