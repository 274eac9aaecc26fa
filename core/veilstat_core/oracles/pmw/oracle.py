"""Private multiplicative weights: answer from a public hypothesis, and check each answer against the real rows.

Guarantee: all answers of all oracles that share one `State` are together private at the cost in its `Terms`.

The real rows reach an output in two ways. One is the outcome of a sparse-vector comparison, whose distance is the
largest gap between the exact clipped sums and the hypothesis's, each over the most that one person can move that sum.
The hypothesis's sums are whole numbers computed without the rows, so a person moves the distance by at most `PERSON`.
The other is one central measurement for each miss. A round's comparisons and its measurement cost 1 / updates of the
whole, and the state allows that many rounds. All the rest is computed from those outputs.
"""

import dataclasses
import math
import threading
from collections.abc import Callable
from typing import Protocol

import numpy as np

from veilstat_core.arrays import Floats, Ints
from veilstat_core.data.table import Table
from veilstat_core.oracles.central import CentralOracle
from veilstat_core.oracles.pmw.hypothesis import Hypothesis
from veilstat_core.oracles.pmw.terms import RISK, Round, Terms
from veilstat_core.oracles.pmw.update import project
from veilstat_core.oracles.protocol import Allowance, Estimate, Kind, Population, Uncertainty
from veilstat_core.privacy.noise import LIMIT
from veilstat_core.privacy.sparse_vector import PERSON
from veilstat_core.queries.base import Query
from veilstat_core.queries.vectors import BallQuery

Update = Callable[[Hypothesis, Query, Estimate, Population], Hypothesis]


class State(Protocol):
    """What the oracles of one session share."""

    @property
    def terms(self) -> Terms: ...

    @property
    def misses(self) -> int:
        """As last seen. It may be out of date, and serves only forecasts and shortcuts."""

    @property
    def hypothesis(self) -> Hypothesis: ...

    def compare(self, distance: int) -> tuple[int, bool] | None:
        """The round's number and whether the distance missed, or None if no round is left.

        Reading the round, comparing and storing the next round are one step that nobody else can enter.
        """

    def revise(self, change: Callable[[Hypothesis], Hypothesis]) -> None:
        """Replace the latest hypothesis by its change."""


class MemoryState:
    """A session that lives in one process."""

    def __init__(self, terms: Terms, hypothesis: Hypothesis) -> None:
        self.terms, self.hypothesis = terms, hypothesis
        self._round, self._lock = Round.first(terms), threading.Lock()

    @property
    def misses(self) -> int:
        return self._round.misses

    def compare(self, distance: int) -> tuple[int, bool] | None:
        with self._lock:
            if (number := self.misses) >= self.terms.updates:
                return None
            self._round = self._round.after(distance, self.terms)
            return number, self.misses > number

    def revise(self, change: Callable[[Hypothesis], Hypothesis]) -> None:
        with self._lock:
            self.hypothesis = change(self.hypothesis)


class PmwOracle:
    """One request's view of a session. A question's share has no bearing on its error."""

    kind: Kind = "exact"

    def __init__(self, table: Table, population: Population, state: State, update: Update = project) -> None:
        self._table, self._state, self._update, self._allowance = table, state, update, Allowance()
        self.population = population
        self.verified = True
        """Whether every answer so far passed its check, or was measured."""
        self.missed = False
        """Whether any check so far missed."""
        self.tolerance = 0.0
        """How far any sum that passed or was measured may be off, but for `RISK`, in rows at their largest value."""

    def forecast(self, query: Query, share: float) -> Uncertainty:
        return self._certified(query, min(self._state.misses, self._state.terms.updates - 1))

    def ask(self, query: Query, share: float) -> Estimate:
        self._allowance.take(share)
        state, population = self._state, self.population
        guess = state.hypothesis.sums(query, population)
        value = guess * query.units() / population.people
        outcome = state.compare(self._distance(query, guess)) if state.misses < state.terms.updates else None
        if outcome is None:
            self.verified = False
            largest = query.reach * population.max_rows * (1 + population.error / population.people)
            return Estimate(value, Uncertainty(np.zeros(query.size), abs(value) + largest))
        number, missed = outcome
        if not missed:
            self.tolerance = max(self.tolerance, state.terms.tolerance(number) * population.max_rows)
            return Estimate(value, self._certified(query, number))
        self.missed = True
        measured = CentralOracle(self._table, population, state.terms.measuring).ask(query, 1)
        in_rows = measured.error.radius(1 - RISK) * population.people / np.maximum(query.reach, 1e-100)
        self.tolerance = max(self.tolerance, float(in_rows.max(initial=0, where=query.reach > 0)))
        state.revise(lambda hypothesis: self._update(hypothesis, query, measured, population))
        return measured

    def _distance(self, query: Query, guess: Floats) -> int:
        real = query.finish(self._table.total(query.sums))
        return distance(query, real, guess, self.population.max_rows)

    def _certified(self, query: Query, number: int) -> Uncertainty:
        parts, population = query.parts(self.population.max_rows), self.population
        tolerance = self._state.terms.tolerance(number)
        slack = [
            (tolerance * moved + 0.5) * part.unit / population.people + part.rounding
            for part, moved in zip(parts, sensitivities(query, population.max_rows), strict=True)
        ]
        return Uncertainty(np.zeros(query.size), np.repeat(slack, [part.size for part in parts]))


def sensitivities(query: Query, max_rows: int) -> list[int]:
    """For each part, the most that a person can move any one of its integer sums."""
    if isinstance(query, BallQuery):
        # No coordinate of a vector exceeds its norm, so every ball has the figure of the l2 ball, which may be lower.
        query = dataclasses.replace(query, norm=2)
    return [max(1, math.ceil(part.l2)) for part in query.parts(max_rows)]


def distance(query: Query, real: Ints, guess: Floats, max_rows: int) -> int:
    """The largest gap between real and guessed sums, in exact steps of which a person can make `PERSON`."""
    # As an integer, NaN would make the gap wrap around, and then one person could move it by any amount.
    whole = np.rint(np.nan_to_num(guess)).clip(-LIMIT // 2, LIMIT // 2).astype(np.int64)
    gaps = np.maximum.reduceat(abs(real - whole), _starts(query))
    return max(int(gap) * PERSON // moved for gap, moved in zip(gaps, sensitivities(query, max_rows), strict=True))


def _starts(query: Query) -> Ints:
    return np.cumsum([0, *(part.size for part in query.parts(1)[:-1])])
