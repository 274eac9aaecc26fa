"""Means in any norm that a linear map turns into an l_q norm (Lemma 3.2), such as a polytope's (3.17 to 3.19)."""

import math
from dataclasses import dataclass, field

import numpy as np
from scipy.optimize import linprog, minimize

from veilstat_core.arrays import Floats
from veilstat_core.errors import Invalid
from veilstat_core.means.coordinates import Coordinates
from veilstat_core.means.estimator import Estimator, Mean
from veilstat_core.means.kashin import Kashin
from veilstat_core.means.plan import Plan
from veilstat_core.norms import length, lengths
from veilstat_core.oracles.protocol import Oracle
from veilstat_core.queries.rowwise import product
from veilstat_core.queries.vectors import Vectors

_KHACHIYAN_STEPS = 5_000


@dataclass(frozen=True)
class Embedding(Estimator):
    """Estimates the mean of Tw by `inner`, for a norm with |Tw| <= |w| <= `distortion` * |Tw|. Make it with `embed`.

    A vector whose image is longer than the radius is scaled down until it is not.
    """

    matrix: Floats = field(kw_only=True)
    inner: Estimator = field(kw_only=True)
    distortion: float = field(kw_only=True)

    name = "embedding"

    @property
    def work(self) -> float:
        return 2 * self.matrix.size + self.inner.work

    @property
    def reach(self) -> float:
        return self.distortion

    def enclosing(self, halves: Floats) -> float:
        return length(abs(self.matrix) @ halves, self.norm)

    def clip(self, values: Floats, radius: float) -> Floats:
        values = np.nan_to_num(values / radius, posinf=1e100, neginf=-1e100)
        return values / np.maximum(lengths(product(values, self.matrix.T), self.norm), 1)[:, None]

    def unit_mean(self, oracle: Oracle, unit: Vectors, share: float) -> Mean:
        images = unit.map(lambda values: product(values, self.matrix.T), self.inner.size)
        image = self.inner.unit_mean(oracle, images, share)
        value = self._preimage(image.value)
        # The truth's own image is within the error, so the nearest image is too, unless the solver fell short.
        missed = 0.0 if self._projects else max(image.error, length(self.matrix @ value - image.value, self.norm))
        return Mean(value, self.distortion * (image.error + missed))

    def plan(self, error: float) -> Plan:
        return self.inner.plan(error / self.distortion / (1 if self._projects else 2))

    @property
    def _projects(self) -> bool:
        """Whether least squares finds the nearest image and moves the estimate no further from the truth."""
        return self.norm == 2 or self.inner.size == self.size

    def _preimage(self, image: Floats) -> Floats:
        """The vector whose image is nearest, in the inner norm. The solvers work in an orthonormal basis, at size 1."""
        basis, triangle = np.linalg.qr(self.matrix)
        scale = length(image, math.inf)
        if self._projects or scale == 0:
            return np.linalg.solve(triangle, basis.T @ image).astype(float)
        return np.linalg.solve(triangle, _nearest(basis, image / scale, self.norm) * scale).astype(float)


def embed(matrix: Floats, inner: Estimator, distortion: float = 1.0) -> Embedding:
    """The estimator for a norm that `matrix`, shaped (inner.size, d), maps to that of `inner`."""
    _check_spans(matrix)
    return Embedding(
        matrix.shape[1], inner.norm, matrix=matrix, inner=inner, distortion=distortion, confidence=inner.confidence
    )


def by_facets(normals: Floats, confidence: float = 0.95) -> Embedding:
    """For the polytope of all w with |a . w| <= 1 for each row a of `normals`: one query a row (Corollary 3.17)."""
    return embed(normals, Coordinates(len(normals), math.inf, confidence=confidence))


def by_vertices(vertices: Floats, confidence: float = 0.95) -> Embedding:
    """For the hull of `vertices` and their negatives: an l2 mean within John's ellipsoid (Corollary 3.19)."""
    matrix, distortion = john_ellipsoid(vertices)
    return embed(matrix, Kashin(len(matrix), confidence=confidence), distortion)


def john_ellipsoid(vertices: Floats) -> tuple[Floats, float]:
    """(T, s) such that the hull of the vertices and their negatives lies in |Tw| <= 1 and holds |Tw| <= 1/s.

    Khachiyan's method brings s to within 2.5% of sqrt(d). Both inclusions hold wherever it stops.
    """
    _check_spans(vertices)
    points, triangle = np.linalg.qr(vertices)
    count, size = points.shape
    weights = np.full(count, 1 / count)
    for _ in range(_KHACHIYAN_STEPS):
        whiten = np.linalg.inv(np.linalg.cholesky((points.T * weights) @ points))
        squares = ((points @ whiten.T) ** 2).sum(axis=1)
        farthest = float(squares.max())
        if farthest <= 1.05 * size:
            break
        step = (farthest / size - 1) / (farthest - 1)
        weights *= 1 - step
        weights[squares.argmax()] += step
    return np.linalg.solve(triangle, whiten.T).T / math.sqrt(farthest), math.sqrt(farthest)


def _check_spans(vectors: Floats) -> None:
    evened = vectors / np.maximum(abs(vectors).max(axis=0), 1e-30)
    if np.linalg.matrix_rank(evened, tol=1e-8) < vectors.shape[1]:
        raise Invalid(f"The body is flat or unbounded: give vectors that span all {vectors.shape[1]} dimensions.")


def _nearest(basis: Floats, target: Floats, norm: float) -> Floats:
    """The x that minimizes |basis @ x - target| in l_norm."""
    count, size = basis.shape
    start = basis.T @ target
    if norm in (1, math.inf):
        gaps = np.eye(count) if norm == 1 else np.ones((count, 1))
        cost = np.concatenate([np.zeros(size), np.ones(gaps.shape[1])])
        sides = np.block([[basis, -gaps], [-basis, -gaps]])
        found = linprog(cost, sides, np.concatenate([target, -target]), bounds=(None, None)).x
    else:
        found = minimize(lambda x: length(basis @ x - target, norm), start).x
    nearest: Floats = start if found is None else found[:size]
    return nearest
