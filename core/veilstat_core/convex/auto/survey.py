"""Where each coordinate's values really lie. Declared bounds are often far wider."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import erfinv

from veilstat_core.arrays import Floats
from veilstat_core.convex.auto.purse import Purse
from veilstat_core.data.design import Design, Levels, Number
from veilstat_core.queries.model_rows import Standardized
from veilstat_core.queries.totals import Count, TotalsQuery
from veilstat_core.queries.vectors import Vectors

_LEVELS_SHARE = 0.025
_MEANS_SHARE = 0.015
_ZOOMS = 7
_SHALLOW = 3
_CONFIRMED = 0.5
"""After `_SHALLOW` zooms, a spread counts only if it is centred and fills this much of the view. A column that is
mostly one value shows the same small spread at every zoom, from its few other values, which are clipped."""
_SETTLED = 0.7
"""A blurred zoom that narrows the columns to less than this, on average, is worth repeating."""
_NARROWEST = 1e-5
"""The least spread, as a share of a coordinate's largest magnitude."""


@dataclass(frozen=True)
class Profile:
    mean: Floats
    spread: Floats
    """About the standard deviation. Where noise hides it, it is too large and never too small."""
    weight: Floats
    """For a level or a flag, how many times its rows outnumber the noise in their count. Otherwise infinity."""
    telling: Floats
    """The value of the rows that say most about the coordinate's coefficient: a flag's rarer one, a number's tail."""


def survey(purse: Purse, designs: Sequence[Design]) -> list[Profile]:
    """A profile of each design."""
    terms = [term for design in designs for term in design.terms]
    sizes = [term.size for term in terms]
    spans, low, high, numeric = (
        np.concatenate([getattr(design, name) for design in designs]) for name in ("spans", "low", "high", "numeric")
    )
    least = _NARROWEST * spans
    flags = np.repeat([isinstance(term, Levels) or term.binary for term in terms], sizes)
    mean, noise = (low + high) / 2, np.zeros(len(spans))

    tallies = [tally for design in designs for tally in _tallies(design)]
    for tally, levels in zip(tallies, _level_places(terms), strict=True):
        answer = purse.ask(tally, _LEVELS_SHARE / len(tallies))
        mean[levels], noise[levels] = answer.value, answer.error.deviation

    places = np.flatnonzero(numeric & (high > low))
    if count := len(places):
        half = (high - low)[places] / 2
        values = Vectors(Standardized(designs, places, mean[places], half, folded=False), count)
        answer = purse.ask(values.within(1, math.inf), _MEANS_SHARE)
        mean[places] += _believed(answer.value, float(answer.error.deviation.max())) * half
        noise[places] = answer.error.deviation * half

    mean = np.clip(mean, low, high)
    rarer = np.minimum(mean - low, np.where(numeric, high - mean, np.inf))
    weight = np.where(flags, rarer / np.maximum(noise, 1e-12 * spans), np.inf)
    # No distribution within the bounds has a larger variance, by the Bhatia-Davis inequality. A level is given that of
    # an independent count, so that the levels and the intercept are not collinear.
    margin = np.maximum(noise * 2, np.minimum(0.5 / purse.oracle.population.people, 0.25) * (high - low))
    widest = np.sqrt((mean - low + margin) * np.where(numeric, high - mean + margin, 1))
    spread = np.where(high > low, np.minimum(widest, np.where(numeric, (high - low) / 2, 1)), spans)

    places = np.flatnonzero(~flags & (high > low))
    scale = spread[places]
    blurred = False
    for zoom in range(_ZOOMS):
        reach, count = math.sqrt(2 * len(places) + 4), len(places)
        if not count:
            break
        share = purse.share_for(2 * count, 0.06 / reach, (0.005, 0.05 if blurred else 0.03))
        if (error := reach * purse.noise(2 * count, share)) > 0.15 * math.sqrt(max(count, 2)):
            break
        folded = Vectors(Standardized(designs, places, mean[places], scale, folded=True), 2 * count)
        shift, size = purse.ask(folded.within(reach, 2), share).value.reshape(2, count)
        unsure = error * scale
        if blurred := error > 0.2:
            # Noise hides each column's own spread, but not their average.
            shift, size = _believed(shift, error), size.mean() + _believed(size - size.mean(), error)
            size, error = np.maximum(size, 0) + error / math.sqrt(count), 0.0
        mean[places] = np.clip(mean[places] + shift * scale, low[places], high[places])
        found = (size > 3 * error) & (abs(shift) < 0.6 * size) | blurred
        seen = np.where(found, size + error / 2, np.maximum(size - abs(shift), 0) + 2 * error)
        found &= blurred | (zoom < _SHALLOW) | (size - 2 * abs(shift) > _CONFIRMED)
        scale = np.maximum(scale * seen, least[places])
        # A column that shows no spread at any zoom keeps the widest: its few other values may lie anywhere.
        room = np.maximum(np.minimum(mean - low, high - mean), least)[places]
        # A mean that noise has put next to a bound is no sign of a long tail.
        room = np.maximum(room, unsure * blurred)
        spread[places[found]] = np.minimum(_deviation(scale, room), spread[places])[found]
        if not blurred or size.mean() > _SETTLED:
            places, scale = places[~found], scale[~found]

    spread = np.maximum(spread, least)
    upwards = ~numeric | (2 * mean <= low + high)
    distance = np.where(flags, np.inf, _tail(spread, np.maximum(np.minimum(mean - low, high - mean), least)))
    telling = np.clip(mean + np.where(upwards, distance, -distance), low, high)
    ends = np.cumsum([design.size for design in designs])[:-1]
    parts = (np.split(values, ends) for values in (mean, spread, weight, telling))
    return [Profile(*each) for each in zip(*parts, strict=True)]


def _believed(values: Floats, noise: float) -> Floats:
    """Noisy values, shrunk towards 0 by as much as noise explains of them."""
    return values * (1 - noise**2 / max(float(np.mean(values**2)), noise**2, 1e-300))


def _deviation(absolute: Floats, room: Floats) -> Floats:
    """The standard deviation of a log-normal with this mean absolute deviation, whose mean is `room` from its bound.

    Far from a bound that is the normal's. Near one it allows for the long tail that such a column must have.
    """
    shape = math.sqrt(8) * erfinv(np.minimum(absolute / room / 2, 0.99))
    deviation: Floats = np.maximum(room * np.sqrt(np.expm1(shape**2)), absolute)
    return deviation


def _tail(spread: Floats, room: Floats) -> Floats:
    """About how far from its mean the same log-normal has half of its variance."""
    distance: Floats = 1.5 * spread + room * ((1 + (spread / room) ** 2) ** 1.5 - 1)
    return distance


def _tallies(design: Design) -> list[TotalsQuery]:
    return [TotalsQuery([Count()], term.function, term.size) for term in design.terms if isinstance(term, Levels)]


def _level_places(terms: Sequence[Number | Levels]) -> list[slice]:
    ends = np.cumsum([term.size for term in terms])
    return [slice(end - term.size, end) for term, end in zip(terms, ends, strict=True) if isinstance(term, Levels)]
