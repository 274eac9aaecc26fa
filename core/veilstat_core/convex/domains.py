"""The domains that a request can declare."""

import math
from typing import Annotated, Literal

import numpy as np
from pydantic import Field
from scipy.linalg import helmert
from scipy.optimize import brentq

from veilstat_core.arrays import Floats, Mask
from veilstat_core.convex.bodies import Domain
from veilstat_core.convex.polytope import Coordinate, Polytope
from veilstat_core.errors import Invalid
from veilstat_core.model import Model
from veilstat_core.norms import conjugate, duality_map, length, lengths, shrunk, soft_threshold, stretch

Size = Annotated[float, Field(ge=1e-9, le=1e9)]
Corner = Coordinate | Annotated[list[Coordinate], Field(max_length=2**16)]
_ROUNDING = 1 + 1e-9


class _Thresholded(Model, Domain):
    """A set on which the l1 penalty and the projection can be applied one after the other."""

    def project_sparsely(self, point: Floats, l1: float) -> Floats:
        return self.project(soft_threshold(point, l1))


class Everywhere(_Thresholded):
    """No constraint."""

    type: Literal["none"] = "none"

    def contains(self, points: Floats) -> Mask:
        return np.ones(points.shape[:-1], bool)

    def radius(self, p: float, dimension: int) -> float:
        return math.inf

    def project(self, point: Floats) -> Floats:
        return point

    def minimize_linear(self, cost: Floats) -> Floats:
        raise Invalid('A linear loss needs a bounded domain, such as {"type": "ball", "radius": 1}.')


class Ball(_Thresholded):
    """The points whose l_p norm is at most `radius`."""

    model_config = Model.model_config | {"serialize_by_alias": True}

    type: Literal["ball"] = "ball"
    p: Annotated[float, Field(ge=1, le=1000)] | Literal["inf"] = 2.0
    """The norm: a number from 1 to 1000, or "inf"."""
    size: Size = Field(alias="radius")
    """The largest norm."""

    @property
    def norm(self) -> float:
        return float(self.p)

    def contains(self, points: Floats) -> Mask:
        return lengths(points, self.norm) <= self.size * _ROUNDING

    def radius(self, p: float, dimension: int) -> float:
        return self.size * stretch(dimension, self.norm, p)

    def project(self, point: Floats) -> Floats:
        if self.norm == math.inf:
            return np.clip(point, -self.size, self.size)
        if self.norm == 2 or self.contains(point):
            return shrunk(point, self.size, self.norm)
        magnitudes = abs(point) / self.size
        nearest = _onto_simplex(magnitudes) if self.norm == 1 else _onto_sphere(magnitudes, self.norm)
        return shrunk(self.size * np.sign(point) * nearest, self.size, self.norm)

    def minimize_linear(self, cost: Floats) -> Floats:
        if self.norm == math.inf:
            direction = np.sign(cost)
        elif self.norm == 1:
            direction = np.sign(cost) * (np.arange(len(cost)) == abs(cost).argmax())
        else:
            direction = duality_map(cost, conjugate(self.norm))
        return -self.size * direction / (length(direction, self.norm) or 1.0)


class Box(_Thresholded):
    """The points with each coordinate between `low` and `high`."""

    type: Literal["box"] = "box"
    low: Corner
    """One number for all coordinates, or one for each, the intercept last."""
    high: Corner
    """Like `low`."""

    def check(self, dimension: int) -> None:
        if any(isinstance(end, list) and len(end) != dimension for end in (self.low, self.high)):
            raise Invalid(f"x has {dimension} coordinates. Give the box's low and high as one number, or {dimension}.")
        if np.greater(self.low, self.high).any():
            raise Invalid("The box is empty: each low must be at most its high.")

    def contains(self, points: Floats) -> Mask:
        return np.asarray(np.isclose(points, self.project(points), rtol=1e-12, atol=1e-15).all(axis=-1))

    def radius(self, p: float, dimension: int) -> float:
        return length(np.maximum(np.abs(self.low), np.abs(self.high)) * np.ones(dimension), p)

    def frame(self, dimension: int) -> tuple[Floats, Floats]:
        half = np.subtract(self.high, self.low) * np.ones(dimension) / 2
        return self.low + half, np.diag(half)[half > 0]

    def project(self, point: Floats) -> Floats:
        return np.clip(point, self.low, self.high)

    def minimize_linear(self, cost: Floats) -> Floats:
        return np.where(cost > 0, self.low, self.high).astype(float)


class Simplex(Model, Domain):
    """The points with no negative coordinate whose coordinates add up to `total`."""

    type: Literal["simplex"] = "simplex"
    total: Size = 1.0
    """The sum of x, the intercept included."""

    def contains(self, points: Floats) -> Mask:
        inside: Mask = (points >= 0).all(axis=-1) & np.isclose(points.sum(axis=-1) / self.total, 1, rtol=1e-9)
        return inside

    def radius(self, p: float, dimension: int) -> float:
        return self.total

    def frame(self, dimension: int) -> tuple[Floats, Floats]:
        return np.full(dimension, self.total / dimension), self.total * helmert(dimension)

    def project(self, point: Floats) -> Floats:
        return self.total * _onto_simplex(point / self.total)

    def project_sparsely(self, point: Floats, l1: float) -> Floats:
        return self.project(point)

    def minimize_linear(self, cost: Floats) -> Floats:
        return np.where(np.arange(len(cost)) == cost.argmin(), self.total, 0.0)


DeclaredDomain = Annotated[Everywhere | Ball | Box | Simplex | Polytope, Field(discriminator="type")]


def _onto_simplex(point: Floats) -> Floats:
    lowered = point - point.max()
    level = ((np.sort(lowered)[::-1].cumsum() - 1) / np.arange(1, len(point) + 1)).max()
    nearest: Floats = np.maximum(lowered - level, 0)
    return nearest


def _onto_sphere(magnitudes: Floats, p: float) -> Floats:
    """The nearest point of the unit l_p ball to one outside: x + m * x**(p - 1) = magnitudes, for a multiplier m.

    In logarithms that equation is convex and almost linear, so Newton's method from above solves it in a few steps.
    """
    target = np.log(np.maximum(magnitudes, 1e-300))

    def nearest(log_multiplier: float) -> Floats:
        logs = np.minimum(target, (target - log_multiplier) / (p - 1))
        for _ in range(50):
            total = np.logaddexp(logs, log_multiplier + (p - 1) * logs)
            if (total - target).max() < 1e-12:
                break
            plain = np.exp(logs - total)
            logs = logs - (total - target) / (plain + (p - 1) * (1 - plain))
        point: Floats = np.exp(logs)
        return point

    largest = math.log(length(magnitudes, conjugate(p))) + 1
    return nearest(brentq(lambda log_multiplier: length(nearest(log_multiplier), p) - 1, -60, largest, xtol=1e-11))
