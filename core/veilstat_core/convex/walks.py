"""Random points in a convex body that is known only by membership."""

import numpy as np

from veilstat_core.arrays import Floats, Mask
from veilstat_core.convex.problem import Problem

_WINDOW = 8.0
"""The stretch of a line that one step draws from, in the cloud's standard deviations. Few chords are longer."""
_MOST_SHRINKS = 60
_MOST_REFITS = 60


class Cloud:
    """Points spread over a body, less what has been cut off it.

    They are held in the body's own frame, in which even a simplex has an interior.
    """

    def __init__(self, problem: Problem, count: int) -> None:
        self._body, self._rng = problem.domain, problem.rng
        self._origin, self.axes = problem.domain.frame(problem.dimension)
        self.dimension = len(self.axes)
        self.points = np.zeros((count, self.dimension))
        self._normals, self._limits = np.empty((0, self.dimension)), np.empty(0)
        self._spread_out()

    def placed(self, points: Floats) -> Floats:
        """Points of the frame, as values of x."""
        return self._origin + points @ self.axes

    def contains(self, points: Floats) -> Mask:
        return self._body.contains(self.placed(points))

    @property
    def centre(self) -> Floats:
        centre: Floats = self.points.mean(axis=0)
        return centre

    def shape(self) -> Floats:
        """The inertial ellipsoid: a triangular S such that S'S is the points' covariance."""
        shape: Floats = np.linalg.qr(self.points - self.centre, mode="r") / np.sqrt(len(self.points))
        return shape

    def cut(self, normal: Floats, shape: Floats) -> None:
        """Keep the side of the centre that `normal` points away from, and copy its points over the others."""
        centre, normal = self.centre, normal / np.linalg.norm(shape @ normal)
        # The body lies within d + 1 inertial ellipsoids (Theorem 5.4), so a cut that is further off no longer binds.
        reach = 1.5 * (self.dimension + 1) * np.linalg.norm(self._normals @ shape.T, axis=1)
        binding = self._limits - self._normals @ centre <= reach
        self._normals = np.vstack([self._normals[binding], normal])
        self._limits = np.append(self._limits[binding], normal @ centre)
        heights = self.points @ normal
        kept = self.points[heights <= max(self._limits[-1], heights.min())]
        self.points = kept[np.arange(len(self.points)) % len(kept)]

    def walk(self, steps: int, shape: Floats) -> None:
        """Hit-and-run: each point moves to a uniform place on a random line through it.

        The cuts give their ends of the chord exactly. The body's ends are found by drawing from an interval that
        shrinks towards the point after each miss, which leaves the uniform distribution as it is.
        """
        count = len(self.points)
        for _ in range(steps):
            directions = self._rng.standard_normal((count, self.dimension))
            directions = (directions / np.linalg.norm(directions, axis=1, keepdims=True)) @ shape
            room = np.maximum(self._limits[:, None] - self._normals @ self.points.T, 1e-100)
            closing = (self._normals @ directions.T) / room
            ahead = _WINDOW * self._rng.random(count)
            low = np.maximum(ahead - _WINDOW, 1 / closing.min(axis=0, initial=-1e-100))
            high = np.minimum(ahead, 1 / closing.max(axis=0, initial=1e-100))
            waiting = np.arange(count)
            for _ in range(_MOST_SHRINKS):
                moves = low + (high - low) * self._rng.random(len(waiting))
                tried = self.points[waiting] + moves[:, None] * directions[waiting]
                hit = self.contains(tried)
                self.points[waiting[hit]] = tried[hit]
                if hit.all():
                    break
                low, high = np.where(moves < 0, moves, low)[~hit], np.where(moves < 0, high, moves)[~hit]
                waiting = waiting[~hit]

    def _spread_out(self) -> None:
        """Walk from the one known point, refitting the ellipsoid until it stops growing."""
        shape, volume, settled = np.eye(self.dimension), -np.inf, 0
        for _ in range(_MOST_REFITS):
            self.walk(self.dimension + 4, shape)
            shape = self.shape()
            volume, before = np.linalg.slogdet(shape)[1], volume
            settled += volume < before + 0.02 * self.dimension
            if settled == 3:
                break
