"""A smooth model of the table, fitted to noisy marginals: a mixture of groups within which columns are independent.

Any marginal of such a mixture is a small matrix product, whatever the number of columns. A group's distribution on a
column is the column's own, tilted multiplicatively. A Gaussian prior on the tilts, smooth along ordered columns, keeps
the model from following noise.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from veilstat_core.arrays import Array, Floats
from veilstat_core.data.rows import Rows
from veilstat_core.oracles.pmw.axes import Axis
from veilstat_core.oracles.pmw.marginals import Marginal

import os, json

P = dict(
    init=0.3,
    lam=0.05,
    rate=0.1,
    rough=0.3,
    length=0.25,
    wlam=1.0,
    anchor=0,
    K=128,
    R=5,
    picks=0.6,
    one=0.15,
    sc=0.08,
    it=60,
    fin=300,
    tw=1.0,
    r0=8,
    aw=0.5,
    grow=1.0,
    pw=0.75,
) | json.loads(os.environ.get("P", "{}"))


@dataclass(frozen=True, eq=False)
class Measurement:
    marginal: Marginal
    counts: Floats
    variances: Floats


class Mixture:
    """Tilts act on each axis's bins at `resolution`. Within a bin, every group has the column's own shape."""

    def __init__(self, axes: Sequence[Axis], rows: float, groups: int, resolution: int) -> None:
        self.axes, self.rows = axes, rows
        self.bins = [axis.bins(resolution) for axis in axes]
        masses = [np.bincount(bins, axis.counts) for axis, bins in zip(axes, self.bins, strict=True)]
        self._shapes = [np.log(mass).astype(np.float32)[:, None] for mass in masses]
        self._smoothers = [_smoother(axis, bins) for axis, bins in zip(axes, self.bins, strict=True)]
        ends = np.cumsum([len(mass) for mass in masses])
        self._spans = [slice(end - len(mass), end) for end, mass in zip(ends, masses, strict=True)]
        # A row for each bin of each axis, and a last for the groups' sizes. The last column is common to all groups.
        self._tilts = np.random.default_rng(0).normal(0, P["init"], (ends[-1] + 1, groups + 1)).astype(np.float32)
        self._tilts[:, -1] = 0
        self._start = self._tilts.copy() * P["anchor"]
        self._sizes, self._chances = self._distributions()

    def predict(self, marginal: Marginal) -> Floats:
        """The marginal's counts under the model, flat."""
        *first, last = [merge @ self._chances[axis] for axis, merge in self._merges(marginal)]
        return (reduce(_pair, first, self._sizes[None]) @ last.T).ravel().astype(np.float64) * self.rows

    def fit(self, measurements: Sequence[Measurement], steps: int) -> None:
        """Move toward the most probable tilts, by Adam with a falling rate."""
        floor = (self.rows * 1e-6) ** 2
        terms = [
            (
                self._merges(m.marginal),
                (m.counts / self.rows).astype(np.float32),
                (self.rows**2 / (m.variances + floor)).astype(np.float32),
            )
            for m in measurements
        ]
        prior = np.full_like(self._tilts, P["lam"])
        prior[-1], prior[:, -1] = P["wlam"], 0.5
        mean, square = np.zeros_like(self._tilts), np.zeros_like(self._tilts)
        for step in range(1, steps + 1):
            gradient = self._gradient(terms) + prior * (self._tilts - self._start)
            mean += 0.1 * (gradient - mean)
            square += 0.02 * (gradient * gradient - square)
            rate = (
                P["rate"] * min(step / 10, 1, 2 * (1 - step / (steps + 1))) * (1 - 0.98**step) ** 0.5 / (1 - 0.9**step)
            )
            self._tilts -= rate * mean / (np.sqrt(square) + 1e-6)
            self._sizes, self._chances = self._distributions()

    def sample(self, count: int) -> Rows:
        """Points that follow the model far more evenly than independent draws would."""
        from scipy.stats import qmc

        evenly = qmc.Sobol(len(self.axes), rng=0).random_base2((count - 1).bit_length())[:count]
        sizes = np.cumsum(self._sizes, dtype=np.float64)
        groups = np.searchsorted(sizes[:-1] / sizes[-1], (np.arange(count) + 0.5) / count)
        columns = {}
        for axis, bins, chances, place in zip(self.axes, self.bins, self._chances, evenly.T, strict=True):
            cells = chances.T[:, bins] * (axis.counts / np.bincount(bins, axis.counts)[bins]) + 1e-12
            cells /= cells.sum(axis=1, keepdims=True)
            # The groups' distributions lie end to end, so one search serves them all.
            ends, marks = np.cumsum(cells), groups + place.clip(1e-8, 1 - 1e-8)
            found = np.searchsorted(ends, marks)
            columns[axis.name] = axis.values(found % len(bins), 1 - (ends[found] - marks) / cells.ravel()[found])
        return Rows(columns)

    def _merges(self, marginal: Marginal) -> list[tuple[int, Array]]:
        """For each of the marginal's axes, the share of each of the model's bins that lies in each of its bins."""
        merges = []
        for (axis, bins), size in zip(marginal.bins.items(), marginal.shape, strict=True):
            own, width = self.bins[axis], len(self._shapes[axis])
            overlap = np.bincount(bins * width + own, self.axes[axis].counts, size * width).reshape(size, width)
            merges.append((axis, (overlap / overlap.sum(axis=0)).astype(np.float32)))
        return merges

    def _distributions(self) -> tuple[Array, list[Array]]:
        """The groups' sizes, and for each axis the chance of each bin in each group."""
        tilts = self._tilts[:, :-1] + self._tilts[:, -1:]
        parts = zip(self._shapes, self._smoothers, self._spans, strict=True)
        return _softmax(tilts[-1]), [_softmax(shape + smoother @ tilts[span]) for shape, smoother, span in parts]

    def _gradient(self, terms: Sequence[tuple[list[tuple[int, Array]], Array, Array]]) -> Array:
        """Of half the squared errors over their variances, with respect to the tilts."""
        sizes = self._sizes
        by_size, by_chance = np.zeros_like(sizes), [np.zeros_like(chances) for chances in self._chances]
        for merges, shares, precisions in terms:
            factors = [merge @ self._chances[axis] for axis, merge in merges]
            leading = reduce(_pair, factors[:-1]) if len(factors) > 1 else np.ones_like(sizes)[None]
            last = factors[-1] * sizes
            errors = (((leading @ last.T).ravel() - shares) * precisions).reshape(len(leading), -1)
            pulls = [errors.T @ leading]
            by_size += (pulls[0] * factors[-1]).sum(axis=0)
            if len(factors) == 2:
                pulls.insert(0, errors @ factors[-1])
            elif len(factors) == 3:
                rest = (errors @ factors[-1]).reshape(len(factors[0]), len(factors[1]), -1)
                pulls[:0] = np.einsum("abg,bg->ag", rest, factors[1]), np.einsum("abg,ag->bg", rest, factors[0])
            for (axis, merge), pull in zip(merges, pulls, strict=True):
                by_chance[axis] += merge.T @ pull
        gradient = np.empty_like(self._tilts)
        for span, smoother, chances, pull in zip(self._spans, self._smoothers, self._chances, by_chance, strict=True):
            gradient[span, :-1] = smoother.T @ (chances * (pull - (chances * pull).sum(axis=0))) * sizes
        gradient[-1, :-1] = sizes * (by_size - sizes @ by_size)
        gradient[:, -1] = gradient[:, :-1].sum(axis=1)
        return gradient


def _smoother(axis: Axis, bins: Array) -> Array:
    """A square root of the prior covariance of a group's tilts on these bins."""
    if not axis.ordered:
        return np.eye(bins.max() + 1, dtype=np.float32)
    places = np.bincount(bins, axis.positions) / np.bincount(bins)
    apart = abs(places[:, None] - places) / P["length"]
    covariance = (1 - P["rough"]) * np.exp(-(apart**2) / 2) + P["rough"] * np.exp(-2 * apart)
    values, vectors = np.linalg.eigh(covariance)
    root: Array = (vectors * np.sqrt(values.clip(0))).astype(np.float32)
    return root


def _pair(first: Array, second: Array) -> Array:
    """Each group's chance of each pair of bins."""
    return (first[:, None] * second).reshape(-1, first.shape[1])


def _softmax(logits: Array) -> Array:
    # The floor keeps products of three chances clear of subnormal numbers, which are slow.
    weights: Array = np.exp(np.maximum(logits - logits.max(axis=0), -20))
    weights /= weights.sum(axis=0)
    return weights
