"""How a query is put to a person: what their rows are turned into, and which randomizer carries it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from veilstat_core.arrays import Array, Floats, Ints
from veilstat_core.data.rows import Rows
from veilstat_core.norms import stretch
from veilstat_core.oracles.local.ball import best_for_ball
from veilstat_core.oracles.local.box import best_for_box
from veilstat_core.oracles.local.groups import GroupEstimator, best_for_groups
from veilstat_core.oracles.local.summary import Estimator
from veilstat_core.oracles.protocol import Population
from veilstat_core.privacy.randomizers.response import random_words, uniform_below
from veilstat_core.queries.base import Query
from veilstat_core.queries.partition import PartitionQuery
from veilstat_core.queries.totals import Count, Measure, TotalsQuery

_MOST_DENSE_TOTALS = 256
"""Longer totals are never spelt out as a vector for each row."""
_TINY = 1e-100


@dataclass(frozen=True, eq=False)
class Channel(ABC):
    """A query's mean for a person is `centre + scale *` the mean that `estimator` finds."""

    estimator: Estimator
    centre: Floats
    scale: Floats
    query: Query
    stray: float = 0.0
    """What padding adds to each coordinate, if it has no input that stands for nothing."""

    @abstractmethod
    def inputs(self, rows: Rows) -> Array:
        """The randomizer's input for each person, from that person's rows alone."""

    @abstractmethod
    def padding(self, slots: int) -> Array:
        """The inputs of people who have no rows."""

    def tally(self, inputs: Array) -> Ints:
        """Randomize each input, and keep only the tally of the reports."""
        randomizer = self.estimator.randomizer
        coins = random_words(len(inputs), randomizer.coin_words)
        return self.estimator.tally(randomizer.randomize(inputs, coins), coins)


@dataclass(frozen=True, eq=False)
class VectorChannel(Channel):
    """The sum of a person's rows, moved and scaled into the unit box or ball."""

    def inputs(self, rows: Rows) -> Array:
        vectors = self.query.dense(rows)
        if rows.people is not None:
            vectors = np.add.reduceat(vectors, np.flatnonzero(np.diff(rows.people, prepend=-1)))
        return (vectors - self.centre) / self.scale

    def padding(self, slots: int) -> Array:
        return np.tile(-self.centre / self.scale, (slots, 1))


@dataclass(frozen=True, eq=False)
class GroupChannel(Channel):
    """One measure by group: the categories of a few of a person's places for rows, from a random place onwards."""

    estimator: GroupEstimator
    query: TotalsQuery

    def inputs(self, rows: Rows) -> Array:
        levels, max_rows = self.estimator.levels, self.estimator.max_rows
        groups, values = self.query.cells(rows)
        level = levels.nearby(values[:, 0] * (max_rows / self.scale[0]))
        categories = np.where(level < 0, self._empty, groups * len(levels.values) + level)
        if max_rows == 1 and rows.people is None:
            return categories[:, None]
        people = np.arange(len(rows)) if rows.people is None else rows.people - rows.people[0]
        inputs = self.padding(rows.headcount)
        place = np.arange(len(rows)) - np.searchsorted(people, people)
        draw = (place + uniform_below(max_rows, len(inputs))[people]) % max_rows
        drawn = draw < inputs.shape[1]
        inputs[people[drawn], draw[drawn]] = categories[drawn]
        return inputs

    def padding(self, slots: int) -> Array:
        if self.stray:
            return uniform_below(self.query.groups, slots)[:, None]
        return np.full((slots, self.estimator.randomizer.draws), self._empty)

    @property
    def _empty(self) -> int:
        return self.estimator.frequencies.categories - 1


@dataclass(frozen=True)
class Leg:
    """Channels that one cohort answers, with epsilon divided among them. The cohort is this part of the question's."""

    channels: Sequence[Channel]
    part: float = 1.0


def plan(query: Query, epsilon: float, population: Population) -> list[Leg]:
    """The way to ask with the least variance, from public facts. Its channels give the coordinates in order."""
    max_rows = population.max_rows
    if not isinstance(query, TotalsQuery):
        return [Leg([for_vectors(query, epsilon, max_rows)])]
    weights = np.array([measure.weight for measure in query.measures])
    weights /= weights.sum()
    singles = [(replace(query, measures=[each]), float(w)) for each, w in zip(query.measures, weights, strict=True)]
    options = [[Leg([for_measure(single, epsilon, population)], weight) for single, weight in singles]]
    if len(singles) > 1:
        options.append([Leg([for_measure(single, epsilon * weight, population) for single, weight in singles])])
    if 1 < query.size <= _MOST_DENSE_TOTALS:
        options += [[Leg([channel])] for channel in _for_dense_totals(query, epsilon, max_rows)]
    importance = (np.repeat(weights, query.groups) / np.maximum(query.reach, _TINY)) ** 2

    def error(legs: list[Leg]) -> float:
        return float(importance @ np.concatenate([_variance(each, leg.part) for leg in legs for each in leg.channels]))

    return min(options, key=error)


def _variance(channel: Channel, part: float = 1.0) -> Floats:
    """Each coordinate's usual variance for one person, if this part of all people is asked."""
    estimator = channel.estimator
    sampling = float(np.mean(estimator.promised.spread)) * (1 - part)
    if isinstance(estimator, GroupEstimator):
        sampling = min(sampling, (1 - part) / estimator.groups)
    return channel.scale**2 * (estimator.usual_variance + sampling) / part


def for_vectors(query: Query, epsilon: float, max_rows: int = 1) -> Channel:
    """The box or the ball around the query's own ball, whichever gives the least variance."""
    (norm, bound), size = query.ball, query.size
    reach = np.maximum(query.reach * max_rows, _TINY)
    radius = min(max(bound * max_rows, _TINY) * stretch(size, norm, 2), math.sqrt(reach @ reach))
    spread = round(min(1.0, (radius / reach.min()) ** 2 / size), 9)
    options = [
        VectorChannel(best_for_box(size, epsilon, spread), np.zeros(size), reach, query),
        VectorChannel(best_for_ball(size, epsilon), np.zeros(size), np.full(size, radius), query),
    ]
    return min(options, key=lambda option: _variance(option).sum())


def for_measure(query: TotalsQuery, epsilon: float, population: Population) -> Channel:
    """A window on the span of an ungrouped measure, or categories for a grouped one."""
    (measure,), max_rows = query.measures, population.max_rows
    if query.groups == 1:
        low, high = _person_span(measure, max_rows)
        estimator = best_for_box(1, epsilon, steps=round(high) if isinstance(measure, Count) else None)
        return VectorChannel(estimator, np.array([(low + high) / 2]), np.array([(high - low) / 2]), query)
    low, high = _person_span(measure, 1)
    largest = max(-low, high)
    span = None if isinstance(measure, Count) else (low / largest, high / largest)
    unfiltered = span is None and query.where is None and measure.where is None and max_rows == 1
    # Without a spare category padding falls in random groups, which is worth it only if it stays below the noise.
    little_padding = (population.error / query.groups) ** 2 <= population.people * math.exp(-epsilon)
    spare = not (isinstance(query, PartitionQuery) and unfiltered and little_padding)
    grouped, scale = best_for_groups(query.groups, epsilon, span, max_rows, spare), largest * max_rows
    stray = 0.0 if spare else 1 / query.groups
    return GroupChannel(grouped, np.zeros(query.groups), np.full(query.groups, scale), query, stray)


def _for_dense_totals(query: TotalsQuery, epsilon: float, max_rows: int) -> list[Channel]:
    """All cells as one vector: in their box, or in the ball around it or around a single row's reach."""
    low, high = np.repeat([_person_span(measure, max_rows) for measure in query.measures], query.groups, axis=0).T
    centre, half = (low + high) / 2, (high - low) / 2
    ball, measures = best_for_ball(query.size, epsilon), len(query.measures)
    if query.groups == 1:
        in_ball = VectorChannel(ball, centre, half * math.sqrt(measures), query)
    else:
        reach = np.maximum(query.reach * max_rows, _TINY)
        in_ball = VectorChannel(ball, np.zeros(query.size), reach * math.sqrt(measures), query)
    return [VectorChannel(best_for_box(query.size, epsilon), centre, half, query), in_ball]


def _person_span(measure: Measure, max_rows: int) -> tuple[float, float]:
    """The least and the most that a person can add to one cell, some distance apart."""
    rows = 1 if isinstance(measure, Count) and measure.distinct else max_rows
    low, high = measure.span
    return low * rows, high * rows if high - low > _TINY else _TINY
