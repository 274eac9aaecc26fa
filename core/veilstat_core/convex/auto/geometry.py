"""Coordinates in which the objective is about round, and its curvature in them.

Noise is the same in every whitened direction. That is the best shape for it, and makes one step size fit them all.
"""

import math

import numpy as np
from scipy.linalg import solve_triangular

from veilstat_core.arrays import Floats, Mask
from veilstat_core.convex.auto.purse import Purse
from veilstat_core.convex.auto.survey import Profile
from veilstat_core.data.design import Design
from veilstat_core.queries.linear import CurvatureQuery, Triangle, Whitening
from veilstat_core.queries.model_rows import Evaluated, Sizes

_MAX_ENTRIES = 20_000
"""Each costs a draw of noise."""
_MAX_DOUBT = 0.8
_COMMON = 3
"""A level is common when its rows outnumber the noise in their count this many times."""
_MAX_STRETCH = 1e6
_RAREST_DOUBT = 0.15
"""A rare level's rows are long, and the clip that holds them sets everyone's noise. It may cause this much doubt."""


class Geometry:
    """A whitened step u moves x by u @ `basis`. Its length is about the change in a row's score.

    The first `measured` whitened coordinates get a full matrix of curvatures. The others, rare levels for the most
    part, are taken as independent.
    """

    def __init__(self, design: Design, profile: Profile, gains: Floats, curvature: float, *, constrained: bool) -> None:
        constant = (np.arange(design.size) == design.size - 1) & design.intercept
        order = np.lexsort((-profile.weight, ~constant))
        moments = np.diag(np.where(constant, 0, profile.spread**2)) + np.outer(profile.mean, profile.mean)
        self._rank, self._profile, self._weight, self._gains = np.argsort(order), profile, profile.weight, gains
        self.whitening = Whitening(design, _inverse_root(moments[np.ix_(order, order)])[:, self._rank])
        self.outputs, self.size, self.measured = len(gains), design.size, 1
        self.curvature: Floats = curvature * np.eye(self.outputs * self.size)
        self.blur = np.zeros((self.size, self.size))
        """For each output, the most that noise in the last measurement is likely to have added to the curvature."""
        self._complete = False
        self.effective = max(1.0, float((1 - 2 / (profile.weight + 2)).sum()))
        """The number of coordinates, with a rare level counted in part: about a whitened row's squared length."""
        self._common, self._clip = int((profile.weight > _COMMON).sum()), 0.0
        # A floor keeps steps finite where features are collinear. Projecting in a flat metric would be slow.
        self._least, self._ballast = (1e-3, 0.05) if constrained else (1e-7, 0.0)

    @property
    def basis(self) -> Floats:
        return np.kron(np.diag(self._gains), self.whitening.matrix).astype(np.float64)

    @property
    def level(self) -> float:
        """The mean curvature."""
        return float(np.trace(self.curvature)) / len(self.curvature)

    @property
    def overlap(self) -> int:
        """How many terms have no measured curvature. If they move together, the true one is that many times ours."""
        return int((np.minimum.reduceat(self._rank, self.whitening.design.starts) >= self.measured).sum())

    @property
    def known(self) -> Mask:
        """The common coordinates whose curvature was measured, provided that only rare levels were left out."""
        return (self._weight > _COMMON) & (self._rank < self.measured) & self._complete

    @property
    def same_term(self) -> Mask:
        """For each pair of coordinates."""
        design = self.whitening.design
        term = np.repeat(design.starts, [each.size for each in design.terms])
        result: Mask = term[:, None] == term
        return result

    def telling_rows(self) -> Floats:
        """For each coordinate, the whitened row that has its telling value and is otherwise average."""
        return np.where(self.same_term, np.diag(self._profile.telling), self._profile.mean) @ self.whitening.matrix.T

    def lengths(self) -> Floats:
        """For each coordinate, the whitened length of a typical row with its telling value."""
        result: Floats = np.sqrt((self.telling_rows() ** 2).sum(axis=1) + self.effective - 1)
        return result

    def longest_level(self) -> float:
        """The largest of `lengths` for a common level or flag."""
        return float(self.lengths()[np.isfinite(self._weight) & (self._weight > _COMMON)].max(initial=0))

    def choose_measured(self, purse: Purse, share: float) -> float:
        """Settle on as many coordinates as noise allows. Returns the `doubt` to expect if all rows are alike."""
        pairs = self.outputs * (self.outputs + 1) // 2

        def doubt(count: int, square: float = 0) -> float:
            noise = purse.noise(pairs * count * (count + 1) // 2, share)
            return math.sqrt(2 * count * self.outputs) * (square or count) * noise

        count = self.size if self._common > 0.85 * self.size else max(self._common, 1)
        squares = np.where(np.isinf(self._weight), 0, self._profile.spread**-2.0)[np.argsort(self._rank)]
        while count > 1 and squares[count - 1] > 2 * count and doubt(count, squares[count - 1]) > _RAREST_DOUBT:
            count -= 1 + count // 100
        wanted = min(count, self._common)
        count = min(count, math.isqrt(2 * _MAX_ENTRIES // pairs))
        while count > 1 and doubt(count) > _MAX_DOUBT:
            count = min(count - 1, count * 15 // 16)
        # Whitening some of the numbers leaves them correlated with the rest, and so gains little.
        self.measured = count if count >= np.isinf(self._weight).sum() else 1
        self._complete = self.measured >= wanted
        return doubt(self.measured)

    def measure(self, purse: Purse, curvatures: Evaluated, share: float, typical: float = 0.0) -> None:
        """Ask for the curvature, and whiten anew by it. Rows with the `typical` curvature are mostly left unclipped."""
        count, outputs, design = self.measured, Triangle(self.outputs), self.whitening.design
        part = self.whitening if count == self.size else Whitening(design, self.whitening.matrix[:count])
        pairs, side = len(outputs.rows), count * self.outputs
        noise, guess = purse.noise(pairs * count * (count + 1) // 2, share), self._clip or 2 * count * self.level
        tail = purse.tail(Sizes(curvatures, part, 2), min(2 * math.sqrt(side) * noise, 0.3), guess)
        self._clip = max(tail.clip if tail else guess, typical * count)
        query = CurvatureQuery(part, curvatures, self._clip, pairs)
        blocks = query.triangle.unpack(purse.ask(query, share).value.reshape(pairs, -1))
        seen = outputs.unpack(blocks.transpose(1, 2, 0)).transpose(2, 0, 3, 1).reshape(side, side)
        expected = self.curvature.reshape((self.outputs, self.size) * 2)[:, :count, :, :count].reshape(side, side)
        change = self._adopt(self._blend(seen, expected, noise * self._clip).reshape((self.outputs, count) * 2))
        self.blur[:count, :count] = noise * self._clip * math.sqrt(2 * side) * change @ change.T

    def _blend(self, seen: Floats, expected: Floats, noise: float) -> Floats:
        """Move from the expected matrix towards the one seen, as far as their difference stands out from noise."""
        side = len(seen)
        level = max(np.trace(seen) / side, self._clip / side * 1e-6, 2 * noise / math.sqrt(side))
        edge = noise * math.sqrt(2 * side)
        # One entry has far less noise than a spectrum has, so the diagonal is taken first, and sets the floors.
        diagonal = np.maximum(np.diag(seen), max(1.5 * noise, self._least * level))
        stretch = np.sqrt(diagonal / np.diag(expected))
        expected = expected * np.outer(stretch, stretch)
        changes, axes = np.linalg.eigh(seen - expected)
        trust = 1 - edge**2 / 4 / max(np.mean(changes**2), edge**2 / 4)
        # An eigenvalue beyond the noise's own spectrum is real, whatever the rest are.
        kept = np.maximum(trust * abs(changes), np.sqrt(np.maximum(changes**2 - edge**2, 0))) * np.sign(changes)
        scales = np.sqrt(np.minimum(diagonal / level, 1))
        changed = (axes * kept) @ axes.T * (np.outer(scales, scales) if edge > level / 10 else 1)
        values, axes = np.linalg.eigh((expected + changed) / np.outer(scales, scales))
        doubt, axes = edge / level, axes * scales[:, None]
        values, axes = np.linalg.eigh((axes * np.maximum(values, level * max(min(doubt, 1) / 2, self._least))) @ axes.T)
        # No direction is taken to be flatter than one entry's noise, or whitening would stretch it out of line.
        blended: Floats = (axes * np.maximum(values, noise)) @ axes.T
        return blended

    def _adopt(self, curvature: Floats) -> Floats:
        """Returns the change of the measured coordinates."""
        count, design = self.measured, self.whitening.design
        pooled = np.einsum("kikj->ij", curvature)
        change = _inverse_root(pooled / pooled[0, 0])
        matrix = np.vstack([change @ self.whitening.matrix[:count], self.whitening.matrix[count:]])
        # A direction in which no row varies would be stretched again at each measurement.
        if abs(matrix * design.spans).max() < min(_MAX_STRETCH, 1 / self._least):
            self.whitening = Whitening(design, matrix)
            curvature = (change @ curvature.transpose(0, 2, 1, 3) @ change.T).transpose(0, 2, 1, 3)
        else:
            change = np.eye(count)
            curvature = curvature + self._ballast * self.level * np.eye(count * self.outputs).reshape(curvature.shape)
        whole = np.einsum("kl,ij->kilj", curvature[:, 0, :, 0], np.eye(self.size))
        whole[:, :count, :, :count] = curvature
        self.curvature = whole.reshape(self.curvature.shape)
        return change


def _inverse_root(matrix: Floats) -> Floats:
    """A lower triangle that whitens `matrix`. It only rescales the first coordinate, which is the intercept."""
    root: Floats = solve_triangular(np.linalg.cholesky(matrix), np.eye(len(matrix)), lower=True)
    return root
