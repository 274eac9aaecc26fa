"""A last fit of the intercept and of the scores' overall scale.

Clipping mutes the rows that a model gets most wrong, which shifts the intercept and inflates the scores, and noise and
shrinkage change their best scale too. With so few unknowns, a gradient needs next to no clipping and little budget.
"""

import math
from dataclasses import dataclass

import numpy as np

from veilstat_core.arrays import Floats
from veilstat_core.convex.auto.descent import Newton
from veilstat_core.convex.auto.purse import Purse
from veilstat_core.convex.mean_loss import MeanLoss
from veilstat_core.queries.linear import CurvatureQuery, GradientQuery, Whitening
from veilstat_core.queries.model_rows import Evaluated, Slopes

_CURVATURE_SHARE = 0.2
_HEADROOM = 2.0
"""How much higher the clip is, beside a typical row, than it was for all of x."""


@dataclass(frozen=True)
class Correction:
    """A `change` to make in x. Its error is about `spread` @ (standard normal noise)."""

    change: Floats
    spread: Floats


def calibrate(objective: MeanLoss, x: Floats, purse: Purse, newton: Newton, clip: float, width: float) -> Correction:
    """Spends all that is left in the purse. The model has one output and an intercept."""
    geometry = newton.geometry
    direction = np.append(0, newton.whiten(x)[1:])
    axes = np.array([np.arange(len(x)) == 0, direction / (np.linalg.norm(direction) or 1)])
    plane = Whitening(objective.design, axes @ newton.basis)
    query = CurvatureQuery(plane, Evaluated(objective.at(x, width), "curvatures"), 12 * geometry.level)
    answer = purse.ask(query, purse.left * _CURVATURE_SHARE)
    values, vectors = np.linalg.eigh(query.triangle.unpack(answer.value))
    values = np.maximum(values, 0) + max(float(answer.error.deviation.max()), geometry.level / 20)
    # Whitened, the plane's rows are as long as two of all the coordinates are.
    plane = Whitening(objective.design, (vectors * np.sqrt(geometry.level / values)).T @ plane.matrix)
    clip *= min(1.0, _HEADROOM * math.sqrt(2 / geometry.effective))
    answer = purse.ask(GradientQuery(plane, Slopes(objective.at(x, width)), clip), purse.left)
    noise, signal = float((answer.error.deviation**2).sum()), float(answer.value @ answer.value)
    trust = max(0.0, 1 - 2 * noise / max(signal, 1e-300))
    response = trust * plane.matrix.T / geometry.level
    return Correction(-response @ answer.value, response * answer.error.deviation)
