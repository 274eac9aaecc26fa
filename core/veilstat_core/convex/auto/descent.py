"""Newton steps on noisy gradients, corrected by whatever successive gradients show beyond their noise."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from veilstat_core.arrays import Floats
from veilstat_core.convex.auto.geometry import Geometry
from veilstat_core.convex.bodies import Domain
from veilstat_core.convex.domains import Everywhere
from veilstat_core.convex.metric import MetricProx
from veilstat_core.convex.penalty import Penalty

_FAR = 8
"""A reading with this much `remaining` is clearly not at the minimum."""


@dataclass(frozen=True)
class Reading:
    """A whitened gradient of the mean loss at x, and the deviation of each of its coordinates."""

    x: Floats
    gradient: Floats
    noise: float


@dataclass(frozen=True)
class Pace:
    steps: int
    rate: float
    """The share of a Newton step that is taken. At 1, a descent ends once it has converged."""
    radius: float
    """The longest first step, whitened."""
    thorough: bool = False
    """Whether a descent that ends early spends the rest of its share on one last reading."""


class Newton:
    """Minimizes the quadratic model at a reading, plus a ridge and the l1 penalty, on the domain."""

    def __init__(self, geometry: Geometry, ridge: Floats, domain: Domain, l1: float) -> None:
        self.geometry, self._ridge, self._domain, self._lasso = geometry, ridge, domain, Penalty(l1=l1)
        self.basis = geometry.basis
        self.inverse = np.linalg.inv(self.basis)
        self._pull = (self.basis * ridge) @ self.basis.T
        self._prepare()

    def __call__(self, at: Reading, rate: float = 1.0) -> Floats:
        goal: Floats = at.x - rate * cho_solve(self._factor, self._slope(at)) @ self.basis
        if self._prox is None:
            return goal
        # The projection is iterative and may stop short, so go only as far towards it as the model falls.
        goal = self._prox(goal, rate)
        step = self.whiten(goal - at.x)
        fall = -rate * float(self._slope(at) @ step + self._lasso.values(goal) - self._lasso.values(at.x))
        bend = float(step @ self._total @ step)
        return goal if 2 * fall >= bend else at.x + max(fall, 0) / max(bend, 1e-300) * (goal - at.x)

    def _slope(self, at: Reading) -> Floats:
        """The whitened gradient with the ridge."""
        return at.gradient + self.basis @ (self._ridge * at.x)

    def whiten(self, move: Floats) -> Floats:
        return move @ self.inverse

    def remaining(self, at: Reading) -> float:
        """How far the reading is from the model's minimum, as a squared gradient over that of its noise."""
        change = self._total @ self.whiten(self(at) - at.x)
        return float(change @ change) / (len(change) * at.noise**2)

    def determined(self, prior: Floats) -> Floats:
        """For each coordinate, the share of its posterior precision that does not come from `prior`."""
        variances = (self.basis * cho_solve(self._factor, self.basis)).sum(axis=0)
        result: Floats = np.clip(1 - prior * variances, 0, 1)
        return result

    def correct(self, before: Reading, after: Reading) -> bool:
        """A damped BFGS update, if the gradient changed by clearly more or less than the curvature foretold."""
        curvature, step = self.geometry.curvature, self.whiten(after.x - before.x)
        foretold = curvature @ step
        miss, bend = after.gradient - before.gradient - foretold, float(step @ foretold)
        chance = (before.noise**2 + after.noise**2) * (len(step) + 4 * math.sqrt(len(step)) + 6)
        if miss @ miss <= chance or bend < 1e-200:
            return False
        miss *= 1 - chance / (miss @ miss)
        change = foretold + miss * (0.75 * bend / max(-float(step @ miss), 0.75 * bend))
        updated = curvature - np.outer(foretold, foretold / bend) + np.outer(change, change / (step @ change))
        self.geometry.curvature = (updated + updated.T) / 2 + 1e-12 * np.trace(curvature) * np.eye(len(step))
        self._prepare()
        return True

    def _prepare(self) -> None:
        total = self.geometry.curvature + self._pull
        self._total = total + 1e-12 * np.diag(np.diag(total))
        try:
            self._factor = cho_factor(self._total)
        except np.linalg.LinAlgError:
            # Rounding can make a curvature that spans many orders of magnitude indefinite.
            values, axes = np.linalg.eigh(self.geometry.curvature)
            self.geometry.curvature = (axes * np.maximum(values, 1e-9 * abs(values).max())) @ axes.T
            self._total = self.geometry.curvature + self._pull
            self._factor = cho_factor(self._total + 1e-9 * np.diag(np.diag(self._total)))
        self._prox = None
        if self._lasso.l1 or not isinstance(self._domain, Everywhere):
            metric = self.inverse @ self._total @ self.inverse.T
            self._prox = MetricProx(metric + 1e-14 * np.trace(metric) * np.eye(len(metric)), self._domain, self._lasso)

    def overshoot(self, before: Reading, after: Reading) -> float:
        """The share of the move from `before` to `after` at which the objective stopped falling, or 1."""
        step = self.whiten(after.x - before.x)
        lasso = self._lasso.values(after.x) - self._lasso.values(before.x)
        start, end = (float(self._slope(reading) @ step + lasso) for reading in (before, after))
        chance = 3 * after.noise * float(np.linalg.norm(step))
        return -start / (end - start) if start < 0 and end > chance - start / 2 else 1.0


def descend(read: Callable[[Floats, float], Reading], newton: Newton, x: Floats, pace: Pace) -> tuple[Reading, Floats]:
    """Step on from x. `read` is given a point and that reading's share of the descent's budget.

    Returns the mean of the readings that were taken near the minimum, and the best point.
    """
    settled: list[Reading] = []
    base, radius, overshot = None, pace.radius, False
    for done in range(1, pace.steps + 1):
        reading, overshot = read(x, 1 / pace.steps), False
        if base is not None and newton.correct(base, reading):
            settled = []
            if overshot := (part := newton.overshoot(base, reading)) < 1:
                reading = _mean([base, reading], np.array([1 - part, part]))
                radius = max(part, 0.1) * float(np.linalg.norm(newton.whiten(x - base.x)))
        if settled and newton.remaining(settled[0]) > _FAR:
            settled = []
        settled.append(base := reading)
        move = newton(reading, pace.rate) - reading.x
        length = float(np.linalg.norm(newton.whiten(move)))
        x = reading.x + (move if length <= radius else move * radius / length)
        radius = max(radius, 3 * min(length, radius))
        if pace.rate == 1 and done < pace.steps and not overshot and newton.remaining(reading) < _FAR / 2:
            settled += [read(x, 1 - done / pace.steps)] if pace.thorough else []
            break
    precisions = np.array([settled[-1].noise / reading.noise for reading in settled]) ** 2
    mean = _mean(settled, precisions / precisions.sum())
    if len(settled) == 1:
        return mean, mean.x if overshot else x
    return mean, newton(mean, min(1.0, 2 * pace.rate))


def _mean(readings: list[Reading], weights: Floats) -> Reading:
    x, gradient = weights @ [each.x for each in readings], weights @ [each.gradient for each in readings]
    return Reading(x, gradient, float(np.linalg.norm(weights * [each.noise for each in readings])))
