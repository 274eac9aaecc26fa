"""What a fit's last answers say of its error. All of it is post-processing."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import orth

from veilstat_core.arrays import Floats, Mask
from veilstat_core.convex.auto.descent import Newton, Reading
from veilstat_core.convex.auto.survey import Profile
from veilstat_core.data.design import Design, Levels

_NORMAL_95 = 1.96


@dataclass(frozen=True)
class Errors:
    """x is distributed about as `centre` + `spread` @ (standard normal noise), in the coordinates that are `known`."""

    centre: Floats
    spread: Floats
    known: Mask

    def intervals(self, combinations: Floats, x: Floats) -> list[tuple[float, float] | None]:
        """A 95% interval for each row's product with x. It is widened to hold the estimate, which may be shrunken."""
        middle, estimate = combinations @ self.centre, combinations @ x
        radius = _NORMAL_95 * np.linalg.norm(combinations @ self.spread, axis=1)
        ends = zip(np.minimum(middle - radius, estimate), np.maximum(middle + radius, estimate), strict=True)
        unknown = (combinations[:, ~self.known] != 0).any(axis=1)
        return [None if lost else (float(low), float(high)) for (low, high), lost in zip(ends, unknown, strict=True)]


def reference_coding(design: Design, profile: Profile, outputs: int) -> Floats:
    """A matrix that changes x but no prediction: it sets a level of each category, and the first class, to 0.

    The level is the first that is at least half as common as the category's average one.
    """
    coding = np.eye(design.size)
    for term, start in zip(design.terms, design.starts, strict=True):
        if isinstance(term, Levels) and design.intercept:
            shares = profile.mean[start : start + term.size]
            reference = start + int(np.argmax(shares >= shares.mean() / 2))
            coding[start : start + term.size, reference] -= 1
            coding[-1, reference] += 1
    classes = np.eye(outputs) - (outputs > 1) * (np.arange(outputs) == 0)
    return np.kron(classes, coding).astype(np.float64)


def errors(
    newton: Newton, reading: Reading, correction: Floats, coding: Floats, l2: float, sampling: float, known: Mask
) -> Errors:
    """The sandwich formula, for a gradient whose variance is privacy noise plus `sampling` times the curvature.

    `correction` is added to the estimate. Without an l2 penalty, the errors are for x after `coding`.
    """
    geometry, basis = newton.geometry, newton.basis
    identity, level = np.eye(len(basis)), geometry.level
    # The directions that change no prediction have no curvature. They are kept apart, so that they seem to have some.
    idle = orth(newton.whiten((identity - coding).T).T)
    idle = idle @ idle.T
    values, axes = np.linalg.eigh((identity - idle) @ geometry.curvature @ (identity - idle) + level * idle)
    # Noise may have made a curvature seem larger than it is, and so an interval too narrow.
    values = np.maximum(values - 0.4 * geometry.doubt * level, values / 5)
    curvature = (axes * values) @ axes.T - (level * idle if l2 else 0)
    values, axes = np.linalg.eigh(curvature)
    curvature = (axes * np.maximum(values, 1e-9 * level)) @ axes.T
    response = basis.T @ np.linalg.inv(curvature + l2 * basis @ basis.T)
    centre = correction + reading.x - response @ (reading.gradient + l2 * basis @ reading.x)
    spread = response @ axes * np.sqrt(reading.noise**2 + sampling * np.maximum(values, 1e-9 * level))
    shown = identity if l2 else coding
    return Errors(shown @ centre, shown @ spread, np.tile(known, geometry.outputs))


def stands_out(newton: Newton, reading: Reading, intercept: bool) -> bool:
    """Whether noise alone could not explain the gradient at the model that uses no feature."""
    geometry = newton.geometry
    at_zero = (reading.gradient - geometry.curvature @ newton.whiten(reading.x)).reshape(geometry.outputs, -1)
    evidence = at_zero[:, intercept:] / reading.noise
    return not evidence.size or float((evidence**2).sum()) > 1.3 * evidence.size + 3 * math.sqrt(2 * evidence.size)
