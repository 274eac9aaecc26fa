"""Newton steps on noisy gradients, corrected by whatever successive gradients show beyond their noise."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from veilstat_core.arrays import Floats
from veilstat_core.convex.auto.geometry import Geometry, T
from veilstat_core.convex.bodies import Domain
from veilstat_core.convex.domains import Everywhere
from veilstat_core.convex.metric import MetricProx
from veilstat_core.convex.penalty import Penalty


@dataclass(frozen=True)
class Reading:
    """A whitened gradient of the mean loss at x, and the deviation of each of its coordinates."""

    x: Floats
    gradient: Floats
    noise: float


class Newton:
    """Minimizes the quadratic model at a reading, plus a ridge and the l1 penalty, on the domain."""

    def __init__(self, geometry: Geometry, ridge: Floats, domain: Domain, l1: float) -> None:
        self.geometry, self._ridge, self._domain, self._lasso = geometry, ridge, domain, Penalty(l1=l1)
        self.basis = np.kron(np.eye(geometry.outputs), geometry.whitening.matrix)
        self.inverse = np.linalg.inv(self.basis)
        self._pull = (self.basis * ridge) @ self.basis.T
        self._prepare()

    def __call__(self, at: Reading, rate: float = 1.0) -> Floats:
        goal: Floats = at.x - rate * cho_solve(self._factor, self.slope(at)) @ self.basis
        return goal if self._prox is None else self._prox(goal, rate)

    def slope(self, at: Reading) -> Floats:
        """The whitened gradient with the ridge."""
        return at.gradient + self.basis @ (self._ridge * at.x)

    def whiten(self, move: Floats) -> Floats:
        return move @ self.inverse

    def energy(self, move: Floats) -> float:
        """The squared length of the change in the gradient that the model expects of a move."""
        change = self._total @ self.whiten(move)
        return float(change @ change)

    def determined(self, prior: Floats) -> Floats:
        """For each coordinate, the share of its posterior precision that does not come from `prior`."""
        variances = (self.basis * cho_solve(self._factor, self.basis)).sum(axis=0)
        return np.clip(1 - prior * variances, 0, 1)

    def correct(self, before: Reading, after: Reading) -> bool:
        """A damped BFGS update, if the gradient changed by clearly more or less than the curvature foretold."""
        curvature, step = self.geometry.curvature, self.whiten(after.x - before.x)
        foretold = curvature @ step
        miss, bend = after.gradient - before.gradient - foretold, float(step @ foretold)
        chance = (before.noise**2 + after.noise**2) * (len(step) + 4 * math.sqrt(len(step)) + 6)
        if miss @ miss <= chance or bend < 1e-200:
            return False
        miss *= 1 - chance / (miss @ miss)
        change = foretold + miss * (0.75 * bend / max(-(step @ miss), 0.75 * bend))
        updated = curvature - np.outer(foretold, foretold / bend) + np.outer(change, change / (step @ change))
        self.geometry.curvature = updated + 1e-12 * np.trace(updated) * np.eye(len(step))
        self._prepare()
        return True

    def _prepare(self) -> None:
        total = self.geometry.curvature + self._pull
        self._total = total + 1e-12 * np.diag(np.diag(total))
        self._factor = cho_factor(self._total)
        self._prox = None
        if self._lasso.l1 or not isinstance(self._domain, Everywhere):
            metric = self.inverse @ self._total @ self.inverse.T
            self._prox = MetricProx(metric + 1e-14 * np.trace(metric) * np.eye(len(metric)), self._domain, self._lasso)

    def overshoot(self, before: Reading, after: Reading) -> float:
        """The share of the move from `before` to `after` at which the objective stopped falling, or 1."""
        step = self.whiten(after.x - before.x)
        lasso = self._lasso.values(after.x) - self._lasso.values(before.x)
        start, end = (float(self.slope(reading) @ step + lasso) for reading in (before, after))
        chance = 3 * after.noise * float(np.linalg.norm(step))
        return -start / (end - start) if start < 0 and end > chance - start / 2 else 1.0


def descend(
    read: Callable[[Floats, float], Reading], newton: Newton, x: Floats, steps: int, radius: float, rate: float
) -> tuple[Reading, Floats]:
    """Take `steps` readings from x on. `read` is given the point and the reading's share of them all.

    Returns the mean of those readings that were taken since the gradient last stood out from noise, and the best point.
    No first move is longer than `radius`.
    """
    settled: list[Reading] = []
    base: Reading | None = None
    previous = x
    for _ in range(steps):
        reading = read(x, 1 / steps)
        smooth = True
        if base is not None and newton.correct(base, reading):
            smooth = False
            if (part := newton.overshoot(base, reading)) < 1:
                reading = _mean([base, reading], [1 - part, part])
                radius = max(part, 0.1) * float(np.linalg.norm(newton.whiten(x - base.x)))
        base = reading
        if not smooth or (
            settled and newton.energy(newton(settled[0]) - settled[0].x) > T("RESTART", 8) * len(x) * reading.noise**2
        ):
            settled = []
        settled.append(reading)
        move = newton(reading, rate) - reading.x
        length = float(np.linalg.norm(newton.whiten(move)))
        move *= radius / max(length, radius)
        radius = max(radius, 3 * min(length, radius))
        x, previous = reading.x + move + smooth * T("BETA", 0) * (reading.x - previous), reading.x
    mean = _mean(settled, [1 / len(settled)] * len(settled))
    return mean, newton(mean, min(1, T("LAST", 2) * rate)) if len(settled) > 1 else x


def _mean(readings: list[Reading], weights: list[float]) -> Reading:
    x, gradient = (np.dot(weights, [getattr(reading, name) for reading in readings]) for name in ("x", "gradient"))
    return Reading(x, gradient, float(np.linalg.norm(np.multiply(weights, [reading.noise for reading in readings]))))
