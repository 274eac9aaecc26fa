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
from functools import cached_property

import numpy as np

from veilstat_core.arrays import Array, Ints
from veilstat_core.data.rows import Rows
from veilstat_core.data.table import Table
from veilstat_core.oracles.local.channels import Channel, Leg, plan
from veilstat_core.oracles.local.cohorts import CohortOracle, most_people
from veilstat_core.oracles.local.slots import Cohort, Slots, rows_of
from veilstat_core.oracles.local.summary import Summary
from veilstat_core.oracles.protocol import Population
from veilstat_core.queries.base import BLOCK_CELLS, Query


class LocalOracle(CohortOracle):
    def __init__(self, table: Table, population: Population, epsilon: float) -> None:
        super().__init__(population, epsilon, most_people(population))
        self._table = table

    @cached_property
    def _slots(self) -> Slots:
        return Slots(self._table.headcounts, self._count)

    def _plan(self, query: Query) -> Sequence[Leg]:
        return plan(query, self._epsilon, self.population)

    def _survey(self, leg: Leg, slots: int) -> Sequence[Summary]:
        cohort = self._slots.next_cohort(slots)
        return [channel.estimator.summary(self._tally(channel, cohort), slots) for channel in leg.channels]

    def _tally(self, channel: Channel, cohort: Cohort) -> Ints:
        length = max(1, BLOCK_CELLS // max(channel.estimator.cells, 4))

        def tally_partition(rows: Rows, members: Array) -> Ints | int:
            return sum(channel.tally(channel.inputs(batch)) for batch in rows_of(rows, members, length))

        batches = (min(length, cohort.padding - start) for start in range(0, cohort.padding, length))
        padding = sum(channel.tally(channel.padding(slots)) for slots in batches)
        return np.asarray(self._table.total(tally_partition, cohort.members) + padding)
