"""What each of the paper's methods of minimization provides."""

import math
from abc import ABC, abstractmethod
from typing import ClassVar

from veilstat_core.convex.problem import Problem, Solution
from veilstat_core.means.plan import Plan
from veilstat_core.oracles.protocol import Oracle

_TIGHTEST, _LOOSEST = 1e-12, 1e60
FAILURE = 0.05
"""The probability with which a promise of accuracy may fail."""


class Method(ABC):
    """Given an accuracy, a method follows its theorem. Given none, it does the best that the oracle's noise allows."""

    name: ClassVar[str]

    @abstractmethod
    def misfit(self, problem: Problem) -> str | None:
        """What the problem lacks for this method, or None if it fits."""

    @abstractmethod
    def plan(self, problem: Problem, accuracy: float) -> Plan:
        """The queries and tolerance that the theorem needs for this excess loss, and so its price and rows."""

    @abstractmethod
    def run(self, problem: Problem, oracle: Oracle, accuracy: float | None = None) -> Solution:
        """Minimize with the oracle's whole allowance."""

    @abstractmethod
    def reaches(self, problem: Problem, oracle: Oracle, accuracy: float) -> bool:
        """Whether the theorem's plan fits the limit on work, and the oracle forecasts errors within its tolerance."""

    @abstractmethod
    def promise(self, problem: Problem, oracle: Oracle) -> float:
        """A bound on the expected excess loss of a run that is given no accuracy."""

    def forecast(self, problem: Problem, oracle: Oracle, accuracy: float | None = None) -> float:
        """The excess loss to expect of `run`. Free. If `accuracy` is out of reach, the best that is within it."""
        if accuracy is None:
            return min(self.promise(problem, oracle), problem.worst_excess)
        missed = reached = max(accuracy, _TIGHTEST)
        while not self.reaches(problem, oracle, reached):
            if reached > _LOOSEST:
                return math.inf
            missed, reached = reached, reached * 100
        while reached > missed * 1.001:
            middle = math.sqrt(missed * reached)
            missed, reached = (missed, middle) if self.reaches(problem, oracle, middle) else (middle, reached)
        return reached


def whole_rounds(rounds: float) -> int:
    return math.ceil(min(max(rounds, 1), 1e15))
