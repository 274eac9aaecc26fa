"""Where a rising curve passes zero, judging by noisy readings of it."""

import math

import numpy as np
from scipy.optimize import isotonic_regression

from veilstat_core.arrays import Floats, Mask

_IN_DOUBT = 3.0
"""New readings go wherever the curve is within this many deviations of zero."""
_AVERAGED = 2.0
"""The estimate averages the places where it is within this many."""
_SPARE_EDGES = 8
"""With this many edges, two can be spent on a guess at a tied value."""


class Axis:
    """The places (start, high] where a value can be, with a prior belief that is half even and half logarithmic.

    The logarithmic half makes bounds that are a million times too wide cost a round or two.
    """

    def __init__(self, low: float, high: float, whole: bool) -> None:
        self.whole = whole and max(-low, high) < 2**52
        self.start, self.high = low - self.whole, high
        anchor, width = min(max(0.0, low), high), max(high - self.start, 1e-100)
        finest = 1.0 if self.whole else min(width / 1_000, 0.01)
        steps = finest * 2.0 ** np.arange(math.log2(width / finest) + 1)
        self._places = np.unique(np.clip([*(anchor - steps), anchor, *(anchor + steps)], self.start, high))
        self._beliefs = np.linspace(0, 0.5, len(self._places)) + (self._places - self.start) / width / 2

    def belief(self, places: Floats) -> Floats:
        return np.asarray(np.interp(places, self._places, self._beliefs))

    def place(self, beliefs: Floats) -> Floats:
        places: Floats = np.interp(beliefs, self._beliefs, self._places)
        return np.rint(places) if self.whole else places


class Crossing:
    """All readings of one curve so far, pooled into a rising one. The cells are the stretches between readings."""

    def __init__(self, axis: Axis, too_low: float, enough: float) -> None:
        """Without noise, the crossing is spread evenly over the curve's rise from `too_low` to `enough`."""
        self._axis, self._middle, self._rise = axis, (too_low + enough) / 2, enough - too_low
        self._readings = np.empty((3, 0))
        self._knots, self._curve, self._noise = np.array([axis.start, axis.high]), np.zeros(2), 0.0

    def observe(self, places: Floats, values: Floats, deviations: Floats, ends: tuple[float, float]) -> None:
        """Add readings. `ends` estimate the curve at the two ends of the axis."""
        weights = 1 / np.maximum(deviations, 1e-3) ** 2
        old_places, _, old_weights = self._readings
        outdone = (places[0] <= old_places) & (old_places <= places[-1]) & (old_weights < weights.min() / 2)
        readings = np.hstack([self._readings[:, ~outdone], [places, values, weights]])
        # Readings at one place are put in falling order, so that the regression pools them.
        self._readings = places, values, weights = readings[:, np.lexsort((-readings[1], readings[0]))]
        rising = isotonic_regression(values, weights=weights / weights.max()).x
        self._knots = np.concatenate([[self._axis.start], places, [self._axis.high]])
        self._curve = np.concatenate([[min(ends[0], rising[0])], rising, [max(ends[1], rising[-1])]])
        self._noise = float(deviations.mean())

    def next_edges(self, count: int) -> Floats:
        """Places that split the doubt evenly."""
        masses, unresolved, guesses = self._masses(_IN_DOUBT), self._unresolved(), []
        if unresolved.any():
            if count >= _SPARE_EDGES and not self._axis.whole:
                cell = np.argmax(masses * unresolved)
                tie = _roundest(self._knots[cell], self._knots[cell + 1])
                guesses = [max(math.nextafter(tie, -math.inf), self._axis.start), tie]
            if not self._noise:
                masses = unresolved / unresolved.sum()
        levels = np.linspace(0, 1, count - len(guesses) + 2)[1:-1]
        beliefs = np.interp(levels, np.append(0, np.cumsum(masses)), self._axis.belief(self._knots))
        return np.sort(np.append(self._axis.place(beliefs), guesses))

    def unresolved_rows(self) -> float:
        """How much the curve rises over the cells in which closer readings would tell more."""
        return float(np.diff(self._curve)[self._unresolved()].sum())

    def value(self) -> float:
        """The mean place of the crossing, taking the curve as straight within each cell."""
        starts, stops, masses = self._knots[:-1], self._knots[1:], self._masses(_AVERAGED)
        reach = self._width(_AVERAGED) / 2
        near = np.clip(self._curve, self._middle - reach, self._middle + reach)
        parts = ((near[:-1] + near[1:]) / 2 - self._curve[:-1]) / np.maximum(np.diff(self._curve), 1e-9)
        places = starts + np.clip(parts, 0, 1) * (stops - starts)
        if self._axis.whole:
            value = float(masses @ np.minimum(np.maximum(places + 0.5, starts + 1), stops))
            return round(value) if self._noise > 1 else value
        return float(masses @ np.where(self._divisible(), places, stops))

    def _masses(self, deviations: float) -> Floats:
        """The belief that the crossing is in each cell."""
        passed = np.clip(0.5 + (self._curve[1:-1] - self._middle) / self._width(deviations), 0, 1)
        return np.diff(passed, prepend=0, append=1)

    def _width(self, deviations: float) -> float:
        return max(self._rise, 2 * deviations * self._noise)

    def _divisible(self) -> Mask:
        return np.diff(self._knots) > (1 if self._axis.whole else 1e-13 * abs(self._knots[1:]) + 1e-300)

    def _unresolved(self) -> Mask:
        steep = np.diff(self._curve) > max(2 * _IN_DOUBT * self._noise, 1e-6)
        return self._divisible() & steep & (self._masses(_IN_DOUBT) > (0.3 if self._noise else 1e-6))


def _roundest(low: float, high: float) -> float:
    """The shortest decimal in (low, high], or 0, since those are the values that many people share."""
    if low <= 0 <= high:
        return 0.0
    middle = (low + high) / 2
    return next((value for digits in range(17) if low < (value := float(f"{middle:.{digits}e}")) <= high), high)
