"""An oracle for the mean over the rows that satisfy a condition, built on one for sums."""

from dataclasses import dataclass

import numpy as np

from veilstat_core.arrays import Floats
from veilstat_core.oracles.protocol import Estimate, Kind, Oracle, Population, Uncertainty
from veilstat_core.queries.base import Predicate, Query
from veilstat_core.queries.totals import Count, TotalsQuery

_CONFIDENCE = 0.99


@dataclass(frozen=True)
class Conditioned:
    """Divides each of `base`'s answers by an estimate of the rows that satisfy `where`. Its shares again total 1."""

    base: Oracle
    where: Predicate | None
    mass: float
    """Matching rows for each person of the base's population. Positive."""
    mass_error: float
    portion: float
    """The share of the base's allowance that is this oracle's."""

    @property
    def kind(self) -> Kind:
        return self.base.kind

    @property
    def population(self) -> Population:
        """The estimated number of matching rows stands in for the people."""
        whole = self.base.population
        return Population(whole.people * self.mass, whole.people * self.mass_error, whole.max_rows)

    def forecast(self, query: Query, share: float) -> Uncertainty:
        return self._rescaled(self.base.forecast(query.restricted(self.where), share * self.portion), query.reach)

    def ask(self, query: Query, share: float) -> Estimate:
        answer = self.base.ask(query.restricted(self.where), share * self.portion)
        least_mass = max(self.mass - self.mass_error, 1e-100)
        largest = np.minimum(query.reach, (abs(answer.value) + answer.error.radius(_CONFIDENCE)) / least_mass)
        return Estimate(answer.value / self.mass, self._rescaled(answer.error, largest))

    def _rescaled(self, error: Uncertainty, largest: Floats) -> Uncertainty:
        """A mass that is off by e shifts the ratio by e / mass times the true mean, which is at most `largest`."""
        slack = (error.slack + largest * self.mass_error) / self.mass
        return Uncertainty(error.deviation / self.mass, slack, error.laplace)


def condition(oracle: Oracle, where: Predicate | None, share: float) -> Conditioned:
    """Spend `share` on counting the matching rows, and return an oracle for means over them with the rest.

    The count is floored at its own standard error, so a condition that matches nothing gives wide answers and no fault.
    """
    if _mass_is_known(oracle, where):
        return assume(oracle, where, share, oracle.population.people)
    answer = oracle.ask(TotalsQuery([Count()], where=where), share)
    counted, radius = float(answer.value[0]), float(answer.error.radius(_CONFIDENCE)[0])
    mass = max(counted, float(answer.error.deviation[0]), 1e-9 / oracle.population.people)
    return Conditioned(oracle, where, mass, max(counted + radius - mass, mass - max(counted - radius, 0)), 1 - share)


def assume(oracle: Oracle, where: Predicate | None, share: float, rows: float) -> Conditioned:
    """What `condition` would return if it counted `rows` rows. It asks nothing, and serves forecasts."""
    people = oracle.population.people
    if _mass_is_known(oracle, where):
        return Conditioned(oracle, None, 1.0, oracle.population.error / people, 1.0)
    error = oracle.forecast(TotalsQuery([Count()], where=where), share)
    return Conditioned(oracle, where, rows / people, float(error.radius(_CONFIDENCE)[0]), 1 - share)


def _mass_is_known(oracle: Oracle, where: Predicate | None) -> bool:
    """A locally private count of everyone is far noisier than the public one."""
    return where is None and oracle.kind == "local" and oracle.population.max_rows == 1
