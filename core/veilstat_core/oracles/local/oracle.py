"""Local privacy on a held table: the simulation of statistical queries by local randomizers (Theorem 6.11).

Guarantee: all answers together are epsilon-private for adding or removing one person.

People are assigned to N slots, N being the public count, in a secret and uniformly random order. If people are fewer
than N the other slots are padding, and if they are more the rest are dropped. Each question takes slots that no earlier
one took, as many as its share says. Each slot, padding too, reports once, through randomizers whose epsilons add up to
the oracle's. WHERE and the summing of a person's rows happen before the randomizer, so they do not show in who reports.

The assignments for a table with and without one person can be paired so that they differ in at most one slot: the
person takes the place of padding, or of someone who is then dropped, or is dropped. That slot's one report changes its
probabilities by at most e^epsilon, however its question was chosen. Reports are tallied in whole numbers, so the tally
does not show in which partition or order they were made, and all that follows is post-processing.
"""

from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property

import numpy as np

from veilstat_core.arrays import Array, Ints
from veilstat_core.data.rows import Rows
from veilstat_core.data.table import MAX_ROWS, Table
from veilstat_core.oracles.local.channels import Channel, plan
from veilstat_core.oracles.local.slots import Cohort, Slots, rows_of
from veilstat_core.oracles.local.summary import Summary
from veilstat_core.oracles.protocol import Allowance, Estimate, Kind, Population, Uncertainty
from veilstat_core.queries.base import BLOCK_CELLS, Query


class LocalOracle:
    kind: Kind = "local"

    def __init__(self, table: Table, population: Population, epsilon: float) -> None:
        self._table, self._epsilon, self._allowance = table, epsilon, Allowance()
        self._count = min(max(1, round(population.people)), MAX_ROWS)
        self.population = population

    @cached_property
    def _slots(self) -> Slots:
        return Slots(self._table.headcounts, self._count)

    def forecast(self, query: Query, share: float) -> Uncertainty:
        slots, pieces = float(Allowance.exact(share)) * self._count, []
        for leg in plan(query, self._epsilon, self.population.max_rows):
            for channel in leg.channels:
                people = slots * leg.part
                pieces.append(
                    self._estimate(channel, channel.estimator.promised.among(people) if people >= 1 else None)
                )
        return self._joined(query, pieces, forecast=True).error

    def ask(self, query: Query, share: float) -> Estimate:
        start = self._allowance.used
        taken, legs = self._allowance.take(share), plan(query, self._epsilon, self.population.max_rows)
        ends = np.minimum(np.cumsum([leg.part for leg in legs])[:-1], 1.0)
        cuts = [round((start + taken * Fraction(end)) * self._count) for end in (0.0, *ends, 1.0)]
        pieces = []
        for leg, slots in zip(legs, np.diff(cuts).tolist(), strict=True):
            cohort = self._slots.next_cohort(slots) if slots else None
            for channel in leg.channels:
                summary = cohort and channel.estimator.summary(self._tally(channel, cohort), slots)
                pieces.append(self._estimate(channel, summary))
        return self._joined(query, pieces, forecast=False)

    def _tally(self, channel: Channel, cohort: Cohort) -> Ints:
        length = max(1, BLOCK_CELLS // max(channel.estimator.cells, 4))

        def tally_partition(rows: Rows, members: Array) -> Ints | int:
            return sum(channel.tally(channel.inputs(batch)) for batch in rows_of(rows, members, length))

        batches = (min(length, cohort.padding - start) for start in range(0, cohort.padding, length))
        padding = sum(channel.tally(channel.padding(slots)) for slots in batches)
        return np.asarray(self._table.total(tally_partition, cohort.members) + padding)

    def _estimate(self, channel: Channel, summary: Summary | None) -> Estimate:
        """The mean for a slot. With no report it is 0, give or take all that it can be."""
        if summary is None:
            nothing = np.zeros(len(channel.scale))
            return Estimate(nothing, Uncertainty(abs(channel.centre) + channel.scale, nothing))
        error = summary.uncertainty(self._count + self.population.error, channel.scale)
        return Estimate(channel.centre + channel.scale * summary.mean, error)

    def _joined(self, query: Query, pieces: Sequence[Estimate], *, forecast: bool) -> Estimate:
        """If the public count is too low, the people who were dropped are missing from the sum."""
        per_person = self._count / self.population.people
        value = np.concatenate([piece.value for piece in pieces]) * per_person
        deviation = np.concatenate([piece.error.deviation for piece in pieces]) * per_person
        slack = np.concatenate([piece.error.slack for piece in pieces]) * per_person
        largest = query.reach * self.population.max_rows
        if not forecast:
            largest = np.minimum(largest, abs(value) + 2 * deviation)
        missing = max(0.0, self.population.people + self.population.error - self._count) / self._count
        return Estimate(value, Uncertainty(deviation, slack + largest * missing))
