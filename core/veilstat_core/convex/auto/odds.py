"""Clipping for a logistic fit under heavy noise, with a bias that is known and so can be undone.

A row's gradient is its residual times its length. Under a clip of `cap` times the usual length, the residual is cut to
`cap`. Where the true chance is p, the clipped gradients then cancel at the chance q that has

    p min(1 - q, cap) = (1 - p) min(q, cap),

which is further from a half than p is. So the fitted scores are inflated, by a function of themselves.
"""

import math
from dataclasses import dataclass

import numpy as np

from veilstat_core.arrays import Floats
from veilstat_core.convex.auto.calibration import Correction
from veilstat_core.convex.auto.descent import Newton
from veilstat_core.convex.auto.geometry import Geometry
from veilstat_core.convex.auto.purse import Purse
from veilstat_core.convex.losses import sigmoid
from veilstat_core.queries.model_rows import Ones, Sizes

_LEAST_CAP = 0.5
"""Under a lower one, the gradient would not change with a score near 0."""
_NODES = np.linspace(-3, 3, 61)


@dataclass(frozen=True)
class Cap:
    residual: float
    length: float
    """The median of the whitened rows'."""


def residual_cap(fraction: float) -> float:
    """The cap for a noise at which that `fraction` of the rows would otherwise be clipped. At 1 it cuts nothing."""
    return _LEAST_CAP + 0.3 * max(0.0, math.log10(0.3 / fraction))


def usual_length(geometry: Geometry, purse: Purse, before: Cap | None) -> float:
    """The median length of a whitened row. It is asked for anew only if the whitening can have changed."""
    if before and geometry.measured == 1:
        return before.length
    # The survey's spreads err on the wide side, so the rows are shorter than it expects.
    guess, octaves = (before.length, (0.3, 0.15)) if before else (math.sqrt(geometry.effective) / 1.5, (0.7, 0.35, 0.2))
    return purse.median(Sizes(Ones(), geometry.whitening), guess, octaves)


def deflation(newton: Newton, x: Floats, mean: Floats, cap: Cap) -> Correction:
    """The line that best maps fitted scores to true ones, if they are normal. `mean` is the mean row."""
    spread = np.linalg.norm(newton.whiten(x)[1:]) * min(1.0, cap.length / math.sqrt(newton.geometry.effective))
    centre = float(x @ mean)
    chances = np.clip(sigmoid(centre + max(float(spread), 1e-3) * _NODES), 1e-12, 1 - 1e-12)
    # The rows that set the scale lie far out along it, so they are longer than the usual one, and are cut sooner.
    residual = max(cap.residual * cap.length / math.hypot(cap.length, 1), _LEAST_CAP)
    true = np.log(np.minimum(chances, residual) / np.minimum(1 - chances, residual))
    weights = np.sqrt(np.exp(-(_NODES**2) / 2) * chances * (1 - chances))
    slope, middle = np.polyfit(_NODES, true, 1, w=weights)
    factor = min(max(slope / max(float(spread), 1e-3), _LEAST_CAP), 1.0)
    change = (factor - 1) * x
    change[-1] += middle - factor * centre
    # Rows differ in length, and the model may not be true, so the correction is trusted to within about a half.
    return Correction(change, change[:, None] / 4)
