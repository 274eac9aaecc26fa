"""What a fit's last answers say of it, and how it is shown. All of it is post-processing."""

import math

import numpy as np

from veilstat_core.arrays import Floats
from veilstat_core.convex.auto.descent import Newton, Reading
from veilstat_core.convex.auto.survey import Profile
from veilstat_core.data.design import Design, Levels

_BEYOND_DOUBT = 10
_ALREADY_SHRUNK = 1 / 3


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
    evidence = _evidence(newton, reading, intercept)
    return not evidence.size or float((evidence**2).sum()) > 1.3 * evidence.size + 3 * math.sqrt(2 * evidence.size)


def tempered(newton: Newton, reading: Reading, x: Floats) -> Floats:
    """x, pulled towards its intercept alone where the features barely stand out of the noise.

    The factor is James and Stein's, less what the ridge and the short steps have already taken.
    """
    evidence = _evidence(newton, reading, intercept=True)
    trust = max(0.0, 1 - (evidence.size - 2) / max(float((evidence**2).sum()), 1e-100))
    effects = newton.whiten(x) * (np.arange(len(x)) % newton.geometry.size > 0)
    return x - max(0.0, 1 - trust / _ALREADY_SHRUNK) * effects @ newton.basis


def _evidence(newton: Newton, reading: Reading, intercept: bool) -> Floats:
    """The features' gradient at the model that uses none of them, in deviations of its noise."""
    geometry = newton.geometry
    at_zero = (reading.gradient - geometry.curvature @ newton.whiten(reading.x)).reshape(geometry.outputs, -1)
    return at_zero[:, intercept:] / reading.noise
