"""Limited-memory BFGS for a convex problem that is stopped long before it converges.

Its iterates overshoot in the stiff directions, which here are the largest counts. So the result is not the last
iterate but a running average of them, weighted to make the slope least (minimal residual smoothing).
"""

from collections import deque
from collections.abc import Callable, Sequence

import numpy as np

from veilstat_core.arrays import Floats

_MEMORY = 10
_FIRST_STRIDE = 0.05


def descend(objective: Callable[[Floats], tuple[float, Floats]], size: int, calls: int) -> Floats:
    """Go down from zero, with that many calls of a well-scaled objective that returns its value and its slope."""
    point = np.zeros(size)
    value, slope = objective(point)
    average, average_slope = point, slope
    history = deque[tuple[Floats, Floats]](maxlen=_MEMORY)
    direction, stride = -slope, _FIRST_STRIDE
    for _ in range(calls - 1):
        promised = stride * float(slope @ direction)
        if not promised < -1e-9:
            break
        moved = stride * direction
        new_value, new_slope = objective(point + moved)
        if not new_value <= value + promised / 10_000:
            # Back to the bottom of the parabola through both values.
            stride *= min(max(0.05, promised / (promised + value - new_value) / 2), 0.5)
            continue
        if moved @ (turned := new_slope - slope) > 0:
            history.append((moved, turned))
        point, value, slope, stride = point + moved, new_value, new_slope, 1.0
        change = slope - average_slope
        part = np.clip(-(average_slope @ change) / (change @ change + 1e-300), 0, 1)
        average, average_slope = average + part * (point - average), average_slope + part * change
        direction = _direction(slope, history)
    return average


def _direction(slope: Floats, history: Sequence[tuple[Floats, Floats]]) -> Floats:
    """The two-loop recursion, over past moves and the changes of slope that they made."""
    direction, parts = -slope, []
    bends = [moved @ turned for moved, turned in history]
    for (moved, turned), bend in zip(reversed(history), reversed(bends), strict=True):
        parts.append(moved @ direction / bend)
        direction -= parts[-1] * turned
    if history:
        direction *= bends[-1] / (history[-1][1] @ history[-1][1])
    for (moved, turned), bend in zip(history, bends, strict=True):
        direction += (parts.pop() - turned @ direction / bend) * moved
    return direction
