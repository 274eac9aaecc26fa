"""An oracle that real devices answer, hours or days apart.

No algorithm waits for them. It is run again from its start whenever a round ends: `Replay` gives it the stored answers
in order, and stops it with `Unanswered` at the first question that has none. So a run survives any restart.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from veilstat_core.arrays import Ints
from veilstat_core.devices.task import Shape, Task
from veilstat_core.oracles.local.ball import BallEstimator
from veilstat_core.oracles.local.box import BoxEstimator
from veilstat_core.oracles.local.channels import Channel, Leg, for_measure, for_vectors
from veilstat_core.oracles.local.cohorts import CohortOracle
from veilstat_core.oracles.local.frequencies import Frequencies
from veilstat_core.oracles.local.groups import GroupEstimator, Levels
from veilstat_core.oracles.local.summary import Estimator, Summary
from veilstat_core.oracles.protocol import Population
from veilstat_core.privacy.randomizers.cap import Cap
from veilstat_core.privacy.randomizers.window import Window
from veilstat_core.queries.base import Query
from veilstat_core.queries.totals import TotalsQuery


@lru_cache(maxsize=256)
def estimator_for(shape: Shape, epsilon: float) -> Estimator:
    match shape.at(epsilon):
        case Cap() as cap:
            return BallEstimator(cap)
        case Window() as window:
            return BoxEstimator(window)
        case randomizer:
            return GroupEstimator(Frequencies.of(randomizer, shape.size), shape.size, Levels(), 1)


@dataclass(frozen=True)
class Round:
    estimator: Estimator
    reports: int
    tally: Ints


@dataclass
class Unanswered(Exception):
    """The next round: this task, for this many people."""

    task: Task
    people: int


class Replay:
    """With `final`, no more rounds will come, and the questions that are left get no reports."""

    def __init__(self, rounds: Sequence[Round], *, final: bool) -> None:
        self._rounds, self._final = iter(rounds), final

    def answer(self, task: Callable[[], Task], people: int) -> Summary | None:
        stored = next(self._rounds, None)
        if stored is None and not self._final:
            raise Unanswered(task(), people)
        return stored.estimator.summary(stored.tally, stored.reports) if stored and stored.reports else None


class RemoteOracle(CohortOracle):
    """`describe` turns a query, with its randomizer, into a task. Respondents are taken as a sample of many more."""

    def __init__(self, replay: Replay, describe: Callable[[Channel], Task], people: int, epsilon: float) -> None:
        super().__init__(Population(people), epsilon, math.inf)
        self._replay, self._describe = replay, describe

    def _plan(self, query: Query) -> Sequence[Leg]:
        if isinstance(query, TotalsQuery) and query.groups > 1:
            return [Leg([for_measure(query, self._epsilon, self.population)])]
        return [Leg([for_vectors(query, self._epsilon)])]

    def _survey(self, leg: Leg, slots: int) -> Sequence[Summary | None]:
        (channel,) = leg.channels
        return [self._replay.answer(lambda: self._describe(channel), slots)]
