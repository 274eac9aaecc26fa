"""Conditioning on a rare event (Lemma 2.2), and the test of whether an oracle is VSTAT.

VSTAT answers more exactly where a query is mostly zero, so the mean over an event of probability p costs it 1/p times
the samples, where STAT pays 1/p**2. Privacy noise does not shrink with a query's variance: a private oracle is STAT,
and `vstat_samples` never credits it with more.
"""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from veilstat_core.arrays import Floats
from veilstat_core.data.rows import Rows
from veilstat_core.oracles.conditioned import Conditioned
from veilstat_core.oracles.protocol import Estimate, Oracle, Uncertainty
from veilstat_core.queries.base import Predicate, Query
from veilstat_core.queries.totals import Count, TotalsQuery
from veilstat_core.queries.vectors import BallQuery, Vectors


@runtime_checkable
class Vstat(Protocol):
    """An oracle whose error shrinks with a query's variance, as Definition 2.1 demands."""

    vstat_samples: float


def vstat_samples(oracle: Oracle, tolerance: float) -> float:
    """The n for which an oracle is VSTAT(n), given that it answers [0, 1] queries to within `tolerance`.

    VSTAT(n) promises error 1/n for a query that is always 0. So any other oracle gets 1/tolerance, and not its square.
    """
    return oracle.vstat_samples if isinstance(oracle, Vstat) else 1 / max(tolerance, 1e-100)


def samples_to_condition(tolerance: float, mass: float) -> float:
    """The n for which VSTAT(n) gives STAT(tolerance) on any event of probability at least `mass`."""
    return (1 + 4 / tolerance) ** 2 / mass


@dataclass(frozen=True)
class OnEvent(Conditioned):
    """Its queries are at their minimum, and not at zero, on the rows outside the event."""

    where: Predicate

    def forecast(self, query: Query, share: float) -> Uncertainty:
        error = self.base.forecast(self._lifted(query), share * self.portion)
        if isinstance(self.base, Vstat):
            samples, mass = self.base.vstat_samples, self.mass + self.mass_error
            error = Uncertainty(error.deviation, np.minimum(error.slack, 2 * max(1 / samples, (mass / samples) ** 0.5)))
        return self._rescaled(error.scaled(query.reach), 2 * query.reach)

    def ask(self, query: Query, share: float) -> Estimate:
        answer = self.base.ask(self._lifted(query), share * self.portion)
        value = ((answer.value + 1) / self.mass - 1) * query.reach
        return Estimate(value, self._rescaled(answer.error.scaled(query.reach), 2 * query.reach))

    def _lifted(self, query: Query) -> BallQuery:
        """The lemma's A * (1 + phi) / 2, stretched from [0, 1] to [-1, 1]."""
        reach = np.maximum(query.reach, 1e-100)

        def lifted(rows: Rows) -> Floats:
            return np.where(np.reshape(self.where(rows), (-1, 1)), query.dense(rows) / reach, -1.0)

        return Vectors(lifted, query.size).within(1, np.inf)


def on_event(oracle: Oracle, event: Predicate, share: float) -> OnEvent:
    """Spend `share` on the event's probability, and return an oracle for means over the event with the rest.

    It needs one row for each person and their exact number, as the paper's oracles have. For a private oracle use
    `veilstat_core.oracles.conditioned.condition`, which needs neither and has less noise.
    """
    answer = oracle.ask(TotalsQuery([Count()], where=event), share)
    counted = float(answer.value[0])
    mass = max(counted, 1e-12)
    return OnEvent(oracle, event, mass, float(answer.error.radius(0.99)[0]) + mass - counted, 1 - share)
