"""Learning a halfspace on a budget, whether or not the examples are separable.

The rule's update is the mean of y * x over the examples that score below half the margin, and that is a subgradient of
the hinge loss. So with a step that shrinks as updates accumulate, the rule is dual averaging on that loss, and the mean
of its weights converges on any data. The features are first centred on a noisy mean, which shortens the examples and
so the noise. The intercept is then chosen from a noisy histogram of the scores.
"""

import math

import numpy as np

from veilstat_core.arrays import Floats
from veilstat_core.convex.problem import affordable
from veilstat_core.data.design import Design
from veilstat_core.halfspaces.examples import Examples
from veilstat_core.halfspaces.rules import Rule
from veilstat_core.halfspaces.separable import Halfspace
from veilstat_core.halfspaces.threshold import best_threshold
from veilstat_core.norms import length
from veilstat_core.oracles.protocol import Oracle
from veilstat_core.queries.base import Query, RowFunction
from veilstat_core.queries.linear import GradientQuery, Whitening

_CENTRE_SHARE, _UPDATES_SHARE, _HISTOGRAM_SHARE = 0.08, 0.8, 0.12
_ROUNDS = (100, 1_000)
_FEWEST_ROUNDS = 8
_TOLERATED_NOISE = 0.5
"""Rounds are added until an update's noise, times the root of their number, is this fraction of an example's length."""
_SPREAD_OF_MEANS = 0.2
"""How far a feature's mean is taken to lie from a blind guess, as a fraction of its range."""
_GAIN = 16


class _View:
    """The design's rows, less `centre`, clipped to l2 length `radius`."""

    def __init__(self, design: Design, centre: Floats | None = None) -> None:
        self.matrix, self.radius = np.eye(design.size), design.row_norm(2)
        if centre is not None:
            self.matrix[:, -1] = -centre
            self.matrix[-1, -1] = constant = float((design.high - design.low).max()) / 2 or 1.0
            # No distribution within the bounds that has this mean has more variance.
            self.radius = math.sqrt((design.high - centre) @ (centre - design.low) + constant**2)
        self._gain = _GAIN / self.radius
        self._whitening = Whitening(design, self.matrix * self._gain)

    def mean(self, factors: RowFunction) -> Query:
        """The query for the rows, each times its factor of at most 1."""
        return GradientQuery(self._whitening, lambda rows: factors(rows) / self._gain, self.radius)


def learn(oracle: Oracle, examples: Examples, rule: Rule, rows: float = 0) -> Halfspace:
    """The best halfspace that the oracle's whole allowance buys. `rows` is the public number that a query scans."""
    design = examples.design
    view = _View(design, _centre(oracle, design) if design.intercept else None)
    share = _UPDATES_SHARE + (0 if design.intercept else _CENTRE_SHARE)
    rounds = _rounds(oracle, view, share, affordable(rows * len(design.terms), design.size, _ROUNDS))
    weights, updates = _descend(oracle, examples, rule, view, rounds, share)
    shift, error_rate = best_threshold(oracle, examples, weights, rule.margin, _HISTOGRAM_SHARE)
    weights[-1] -= shift
    return Halfspace(weights, updates, error_rate)


def _descend(
    oracle: Oracle, examples: Examples, rule: Rule, view: _View, rounds: int, share: float
) -> tuple[Floats, int]:
    """The mean of the rule's weights, in which later ones count for more, and the number of updates."""
    total, weights, mean = np.zeros((3, rule.size))
    energy, demand = 1e-200, rule.margin / 2
    for t in range(1, rounds + 1):
        update = oracle.ask(view.mean(_violations(examples, weights, demand)), share / rounds)
        if oracle.kind == "exact" and not update.value.any():
            return weights, t - 1
        total, energy = total + update.value, energy + length(update.value, rule.p) ** 2
        centred = rule.link(total * math.sqrt(2 * rule.spread / energy))
        # A margin that one update's noise could wipe out is not worth fitting to.
        demand = rule.margin / 2 + 2 * length(centred * update.error.deviation, 2)
        weights = centred @ view.matrix
        mean += (weights - mean) * 2 / (t + 1)
    return mean, rounds


def _violations(examples: Examples, weights: Floats, demand: float) -> RowFunction:
    """Each example's sign if it is violated, and otherwise 0."""
    scores, signs = examples.scores(weights), examples.signs
    return lambda rows: (sign := signs(rows)) * (sign * scores(rows) <= demand)


def _centre(oracle: Oracle, design: Design) -> Floats:
    """The noisy mean row, drawn towards a blind guess as far as its noise warrants."""
    answer = oracle.ask(_View(design).mean(lambda rows: np.ones(1)), _CENTRE_SHARE)
    sizes = [term.size for term in design.terms]
    guess = np.where(design.numeric, (design.low + design.high) / 2, 1 / np.repeat(sizes, sizes))
    doubt = (_SPREAD_OF_MEANS * (design.high - design.low)) ** 2
    trust = doubt / (doubt + answer.error.deviation**2 + 1e-300)
    centre: Floats = np.clip(guess + trust * (answer.value - guess), design.low, design.high)
    return centre


def _rounds(oracle: Oracle, view: _View, share: float, most: int) -> int:
    query, rounds = view.mean(lambda rows: np.ones(1)), most
    while rounds > _FEWEST_ROUNDS:
        if length(oracle.forecast(query, share / rounds).deviation, 2) * rounds**0.5 <= _TOLERATED_NOISE * view.radius:
            break
        rounds = max(rounds * 3 // 4, _FEWEST_ROUNDS)
    return rounds
