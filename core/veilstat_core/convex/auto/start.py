"""Where a fit begins, and its first guesses at sizes. They follow from the loss and the survey of its targets."""

from dataclasses import dataclass

import numpy as np

from veilstat_core.arrays import Floats
from veilstat_core.convex.auto.survey import Profile
from veilstat_core.convex.composed import Composed
from veilstat_core.convex.mean_loss import MeanLoss


@dataclass(frozen=True)
class Start:
    x: Floats
    """The best that an intercept alone can do."""
    scale: float
    """How far a score is likely to move."""
    slope: float
    """The size of a row's slopes, once each is multiplied by its gain."""
    gains: Floats
    """For each output. They even out the variables of a custom loss, which have units of their own."""
    curvature: float
    skew: float
    """The targets' spread over their mean's distance from the nearer bound. Above 1, they have one long tail."""


def starting_point(objective: MeanLoss, targets: Profile) -> Start:
    loss, low, high = objective.loss, objective.targets.low, objective.targets.high
    margin = np.minimum(targets.spread, high - low) * 0.02
    mean = np.clip(targets.mean, low + margin, high - margin)
    scores, gains = loss.start(mean), np.ones(loss.outputs)
    usual = np.maximum(mean - targets.spread, low), np.minimum(mean + targets.spread, high)
    if isinstance(loss, Composed):
        sizes = np.clip(loss.slope_bounds((scores - 1e-3, scores + 1e-3), usual), 1e-12, 1e30)
        gains, slope = np.maximum(sizes.min() / sizes, 1e-9), float(sizes.min())
    elif loss.saturates:
        slope = float(loss.steepest(scores[:, None])[0])
    else:
        slope = min(max(loss.bounds((scores, scores), usual).slope, 1e-30), 1e30)
    x = np.zeros((loss.outputs, objective.design.size))
    x[:, -1] = scores * objective.design.intercept
    scale = 1.0 if loss.natural else float(np.sqrt(np.mean(targets.spread**2)))
    curvature = slope / scale / (max(4, loss.outputs) if loss.natural else 1)
    skew = float((targets.spread / np.maximum(np.minimum(mean - low, high - mean), 1e-100)).max())
    return Start(x.ravel(), scale, slope, gains, curvature, skew)
