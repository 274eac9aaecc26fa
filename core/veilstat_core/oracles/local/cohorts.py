"""An oracle that puts each question to people who have not been asked before."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from veilstat_core.data.table import MAX_ROWS
from veilstat_core.oracles.local.channels import Channel, Leg
from veilstat_core.oracles.local.summary import Summary
from veilstat_core.oracles.protocol import Allowance, Estimate, Kind, Population, Uncertainty
from veilstat_core.queries.base import Query


class CohortOracle(ABC):
    """A share of the allowance is that share of the slots, which are as many as the public count of people.

    Sampling error is measured against the mean of `everyone` people.
    """

    kind: Kind = "local"

    def __init__(self, population: Population, epsilon: float, everyone: float) -> None:
        self.population, self._epsilon, self._allowance = population, epsilon, Allowance()
        self._count = min(max(1, round(population.people)), MAX_ROWS)
        self._everyone, self._doubt = everyone, most_people(population) / self._count - 1

    @abstractmethod
    def _plan(self, query: Query) -> Sequence[Leg]:
        """How the query is put to people. It depends on public facts alone."""

    @abstractmethod
    def _survey(self, leg: Leg, slots: int) -> Sequence[Summary | None]:
        """What the next slots report through each of the leg's channels."""

    def forecast(self, query: Query, share: float) -> Uncertainty:
        slots, pieces = float(Allowance.exact(share)) * self._count, []
        for leg in self._plan(query):
            people = slots * leg.part
            for channel in leg.channels:
                pieces.append(self._piece(channel, channel.estimator.promised.among(people) if people >= 1 else None))
        return self._joined(query, pieces, seen=False).error

    def ask(self, query: Query, share: float) -> Estimate:
        start = self._allowance.used
        taken, legs, pieces = self._allowance.take(share), self._plan(query), []
        ends = np.minimum(np.cumsum([leg.part for leg in legs])[:-1], 1.0)
        cuts = [round((start + taken * Fraction(end)) * self._count) for end in (0.0, *ends, 1.0)]
        for leg, slots in zip(legs, np.diff(cuts).tolist(), strict=True):
            summaries = self._survey(leg, slots) if slots else [None] * len(leg.channels)
            pieces += [self._piece(*pair) for pair in zip(leg.channels, summaries, strict=True)]
        return self._joined(query, pieces, seen=True)

    def _piece(self, channel: Channel, summary: Summary | None) -> Estimate:
        """The mean for a slot. With no report it is 0, give or take all that it can be."""
        if summary is None:
            nothing = np.zeros(len(channel.scale))
            return Estimate(nothing, Uncertainty(abs(channel.centre) + channel.scale, nothing))
        error = summary.uncertainty(self._everyone, channel.scale)
        slack = error.slack + channel.stray * self._doubt
        return Estimate(channel.centre + channel.scale * summary.mean, Uncertainty(error.deviation, slack))

    def _joined(self, query: Query, pieces: Sequence[Estimate], *, seen: bool) -> Estimate:
        """If there are more people than slots, the sum lacks that share of them."""
        per_person = self._count / self.population.people
        value = np.concatenate([piece.value for piece in pieces]) * per_person
        deviation = np.concatenate([piece.error.deviation for piece in pieces]) * per_person
        slack = np.concatenate([piece.error.slack for piece in pieces]) * per_person
        largest = query.reach * self.population.max_rows
        if seen:
            largest = np.minimum(largest, abs(value) + 2 * deviation)
        return Estimate(value, Uncertainty(deviation, slack + largest * self._doubt))


def most_people(population: Population) -> int:
    return max(1, round(population.people), int(population.people + population.error))
