"""Means of numbers in [-1, 1], each person reporting on one or several of the coordinates."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from veilstat_core.arrays import Array, Ints
from veilstat_core.oracles.local.summary import Summary, ladder
from veilstat_core.privacy.randomizers.window import Window

_MOST_STEPS = 2**15
_ENOUGH_REPORTS = 16
"""With fewer expected on a coordinate it may well get none, and only dividing by the expected number is unbiased."""


@dataclass(frozen=True)
class BoxEstimator:
    randomizer: Window
    spread: float = 1.0
    """The most that a coordinate's mean square can be, on average over the coordinates."""
    exact: bool = False
    """Whether every input lies on one of the window's positions, so that rounding adds nothing."""

    @property
    def cells(self) -> int:
        return self.randomizer.size

    @cached_property
    def promised(self) -> Summary:
        window, signal = self.randomizer, self.randomizer.response.signal
        slide = (window.symbols - window.width) / 2
        scatter = (signal * (window.width**2 - 1) + (1 - signal) * (window.symbols**2 - 1)) / 12
        rounding = 0.0 if self.exact else signal**2 / 4
        noise = (signal * (1 - signal) * slide**2 + scatter + rounding) / (signal * slide) ** 2
        jump = (window.symbols - 1) / (signal * slide)
        return Summary(window.draws / window.size, 0.0, noise, self.spread, jump)

    @property
    def usual_variance(self) -> float:
        return float(self.promised.variance(1))

    def tally(self, symbols: Ints, coins: Array) -> Ints:
        """For each coordinate: the reports, and the sum and the sum of squares of twice the centred symbols."""
        window = self.randomizer
        centred = 2 * symbols - (window.symbols - 1)
        if window.draws == window.size:
            counts = np.full(window.size, len(symbols))
            return np.concatenate([counts, centred.sum(axis=0), np.square(centred).sum(axis=0)])
        tally = np.zeros((3, window.size), np.int64)
        coordinates, values = window.coordinates(coins).ravel(), centred.ravel()
        for sums, terms in zip(tally, (np.ones_like(values), values, np.square(values)), strict=True):
            np.add.at(sums, coordinates, terms)
        return tally.ravel()

    def summary(self, tally: Ints, people: int) -> Summary:
        window = self.randomizer
        counts, sums, squares = tally.reshape(3, -1)
        expected = people * window.draws / window.size
        reports = np.maximum(counts, 1.0) if expected >= _ENOUGH_REPORTS else expected
        unit = 1 / (window.response.signal * (window.symbols - window.width))
        return self.promised.measured(reports, sums * unit / reports, squares * unit**2 / reports)


@lru_cache(maxsize=1024)
def best_for_box(size: int, epsilon: float, spread: float = 1.0, steps: int | None = None) -> BoxEstimator:
    """The window with the least variance. If given, every input is a whole number of `steps` equal steps from -1."""
    slides = ladder(_MOST_STEPS) + ([steps] if steps else [])

    def options(draws: int) -> list[BoxEstimator]:
        # The piecewise mechanism's window is e^(-epsilon / 2) of the distance that it slides.
        ratio = math.exp(-epsilon / draws / 2)
        shapes = {(slide, max(1, round(slide * ratio))) for slide in slides}
        return [
            BoxEstimator(
                Window(epsilon=epsilon, draws=draws, size=size, symbols=slide + width, width=width),
                spread,
                exact=steps is not None and slide % steps == 0,
            )
            for slide, width in sorted(shapes)
        ]

    # Below an epsilon of 1 for each draw, another draw only adds noise.
    most_draws = max(1, min(size, int(epsilon)))
    return min((each for draws in ladder(most_draws) for each in options(draws)), key=lambda each: each.usual_variance)
