"""What a fit's last answers say of it, and how it is shown. All of it is post-processing."""

import math

import numpy as np

from veilstat_core.arrays import Floats
from veilstat_core.convex.auto.descent import Newton, Reading
from veilstat_core.convex.auto.survey import Profile
from veilstat_core.data.design import Design, Levels

_BEYOND_DOUBT = 10


def reference_coding(design: Design, profile: Profile, outputs: int) -> Floats:
    """A matrix that changes x but no prediction: it sets a level of each category, and the first class, to 0.

    The level is the first that is at least half as common as the category's average one, and whose count is clear
    of its noise.
    """
    coding = np.eye(design.size)
    for term, start in zip(design.terms, design.starts, strict=True):
        if isinstance(term, Levels) and design.intercept:
            shares, weights = (values[start : start + term.size] for values in (profile.mean, profile.weight))
            common = (shares >= shares.mean() / 2) & (weights >= min(weights.max(), _BEYOND_DOUBT))
            reference = start + int(np.argmax(common))
            coding[start : start + term.size, reference] -= 1
            coding[-1, reference] += 1
    classes = np.eye(outputs) - (outputs > 1) * (np.arange(outputs) == 0)
    return np.kron(classes, coding).astype(np.float64)


def stands_out(newton: Newton, reading: Reading, intercept: bool) -> bool:
    """Whether noise alone could not explain the gradient at the model that uses no feature."""
    geometry = newton.geometry
    at_zero = (reading.gradient - geometry.curvature @ newton.whiten(reading.x)).reshape(geometry.outputs, -1)
    evidence = at_zero[:, intercept:] / reading.noise
    return not evidence.size or float((evidence**2).sum()) > 1.3 * evidence.size + 3 * math.sqrt(2 * evidence.size)
