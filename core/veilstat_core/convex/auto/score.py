"""A private measure of fit."""

from dataclasses import dataclass

from veilstat_core.arrays import Floats
from veilstat_core.convex.auto.purse import Purse
from veilstat_core.convex.mean_loss import MeanLoss
from veilstat_core.queries.model_rows import Evaluated, Sizes


@dataclass(frozen=True)
class Score:
    """The mean loss with its 95% interval, once each row's loss is clipped to `clip` in size."""

    value: float
    low: float
    high: float
    clip: float


def score(objective: MeanLoss, x: Floats, purse: Purse) -> Score:
    """Spends all that is left in the purse."""
    least, most = objective.span_at(x[None])
    clip = min(max(-least, most, 1e-30), 1e30)
    if tail := purse.tail(Sizes(Evaluated(objective.at(x), "values")), purse.noise(1, purse.left), clip / 2**9):
        clip = min(clip, 2 * tail.clip)
    answer = purse.ask(objective.values(x[None]).within(clip, 1), purse.left)
    value, radius = float(answer.value[0]), float(answer.error.radius()[0])
    floor = min(max(least, -clip), clip)
    middle, low, high = (min(max(end, floor), clip) for end in (value, value - radius, value + radius))
    return Score(middle, low, high, clip)
