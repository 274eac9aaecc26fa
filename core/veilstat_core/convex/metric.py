"""Projection and the prox step in the metric of a positive-definite matrix."""

import math

import numpy as np

from veilstat_core.arrays import Floats
from veilstat_core.convex.bodies import Domain
from veilstat_core.convex.penalty import NO_PENALTY, Penalty

_MEMORY = 8


class MetricProx:
    """Maps (point, step) to the x in `domain` that minimizes (x - point)' H (x - point) / 2 + step * penalty(x).

    With no l1 penalty and no active constraint that is one linear solve. Otherwise it is Douglas-Rachford splitting
    with Anderson acceleration, for at most `iterations` rounds, and each call starts from the last one's multipliers.
    The answer always lies in the domain.
    """

    def __init__(self, metric: Floats, domain: Domain, penalty: Penalty = NO_PENALTY, iterations: int = 200) -> None:
        self._curvatures, self._axes = np.linalg.eigh(metric)
        self._domain, self._l2, self._lasso = domain, penalty.l2, Penalty(l1=penalty.l1)
        self._iterations = iterations
        self._last: tuple[Floats, Floats] | None = None

    def __call__(self, point: Floats, step: float = 1.0) -> Floats:
        axes, curvatures = self._axes, self._curvatures / step + self._l2
        pull = self._curvatures / step * (point @ axes)
        free: Floats = axes @ (pull / curvatures)
        if not self._lasso.l1 and self._domain.contains(free):
            return free
        stiffness = math.sqrt(max(curvatures[0], 1e-12 * curvatures[-1]) * curvatures[-1])

        def split(state: Floats) -> tuple[Floats, Floats]:
            """The feasible point that `state` stands for, and the move that plain splitting makes from it."""
            x = self._domain.prox(state, self._lasso, 1 / stiffness)
            return x, axes @ ((pull + stiffness * ((2 * x - state) @ axes)) / (curvatures + stiffness)) - x

        state = free if self._last is None else self._last[0] + self._last[1] / stiffness
        x, move = split(state)
        history: list[tuple[Floats, Floats]] = []
        for _ in range(self._iterations):
            if move @ move <= 1e-20 * (state @ state):
                break
            history = [*history[-_MEMORY:], (state + move, move)]
            state = _extrapolate(history)
            x, next_move = split(state)
            if len(history) > 1 and next_move @ next_move > move @ move:
                state, history = history[-1][0], []
                x, next_move = split(state)
            move = next_move
        self._last = x, stiffness * (state - x)
        return x


def _extrapolate(history: list[tuple[Floats, Floats]]) -> Floats:
    """The affine combination of recent states whose moves come nearest to cancelling."""
    states, moves = np.array(history).transpose(1, 0, 2)
    weights = np.linalg.lstsq(np.diff(moves, axis=0).T, moves[-1], rcond=1e-10)[0]
    combined: Floats = states[-1] - weights @ np.diff(states, axis=0)
    return combined
