"""From the uncertainty of each coordinate to a bound on the norm of the whole error."""

import math
from statistics import NormalDist

import numpy as np

from veilstat_core.norms import length
from veilstat_core.oracles.protocol import Uncertainty

_HIGHEST_MOMENT = 40


def norm_bound(error: Uncertainty, norm: float, confidence: float) -> float:
    """A radius that the error's l_norm length stays within, with that probability."""
    return _noise_bound(error, norm, confidence) + length(error.slack, norm)


def projected_bound(error: Uncertainty, dimensions: int, confidence: float) -> float:
    """The same in l2, for an orthogonal projection of the error onto that many dimensions."""
    noise = Uncertainty(np.full(dimensions, error.deviation.max()), np.zeros(dimensions), error.laplace)
    return _noise_bound(noise, 2, confidence) + length(error.slack, 2)


def _noise_bound(error: Uncertainty, norm: float, confidence: float) -> float:
    """The better of two bounds: every coordinate in its own interval at once, or concentration of the whole norm."""
    deviation = error.deviation
    spread = length(deviation, norm)
    if spread == 0:
        return 0.0
    each = spread * error.multiplier(confidence ** (1 / len(deviation)))
    if norm > _HIGHEST_MOMENT:
        return each
    if error.laplace:
        # Cantelli's inequality for the sum of |noise|**norm. A Laplace variable of scale 1 has moments gamma(k + 1).
        first, second = math.gamma(norm + 1), math.gamma(2 * norm + 1)
        wobble = math.sqrt(second - first**2) * (length(deviation, 2 * norm) / spread) ** norm
        whole = spread / math.sqrt(2) * (first + wobble * math.sqrt(confidence / (1 - confidence))) ** (1 / norm)
    else:
        # A norm of Gaussian noise has Gaussian tails above its median, which is below its moment of that order.
        moment = math.sqrt(2) * (math.gamma((norm + 1) / 2) / math.sqrt(math.pi)) ** (1 / norm)
        lipschitz = length(deviation, 2 * norm / (2 - norm) if norm < 2 else math.inf)
        whole = spread * moment + lipschitz * NormalDist().inv_cdf(confidence)
    return min(each, float(whole))
