"""Means in l2 through Kashin's representation (Theorem 3.9), and so in l_q for q below 2 (Theorem 3.14).

A vector is written as the sum of two that are flat, each in its own random basis. Its 2d coefficients are then all of
size about 1/sqrt(d), and so are their errors, whatever the dimension.

No frame can be certified for every input at a fixed level and number of rounds. So the length of what the encoding
leaves out is asked as one more query, and added to the error bound.
"""

import math
from dataclasses import dataclass

import numpy as np

from veilstat_core.arrays import Floats
from veilstat_core.means.bounds import projected_bound
from veilstat_core.means.estimator import Estimator, Mean
from veilstat_core.means.plan import Plan
from veilstat_core.means.walsh import as_columns, padded_size, walsh
from veilstat_core.norms import stretch
from veilstat_core.oracles.protocol import Oracle
from veilstat_core.queries.vectors import Vectors

LEVEL = 2.5
"""Kashin's K: no coefficient of a unit vector exceeds K / sqrt(2d)."""
ROUNDS = 4


@dataclass(frozen=True)
class Frame:
    """A tight frame of two orthonormal bases. The first is a random turn of the axes, and the second a turn of that."""

    size: int
    signs: Floats
    """Shaped (turn, step, padded size, 1), and scaled so that a flip and a Walsh transform keep lengths."""

    @classmethod
    def random(cls, size: int, rng: np.random.Generator) -> "Frame":
        padded = padded_size(size)
        return cls(size, np.where(rng.random((2, 2, padded, 1)) < 0.5, -1.0, 1.0) / math.sqrt(padded))

    @property
    def padded(self) -> int:
        return padded_size(self.size)

    def encode(self, values: Floats) -> Floats:
        """For each row, its coefficients scaled to [-1, 1], and then the l2 length of what they leave out.

        The two halves take turns to absorb what the other cannot hold. The cost is the same for every input.
        """
        whole = self._turn(as_columns(values) / self._unit, 0)
        first = np.clip(whole / 2, -1, 1)
        for _ in range(ROUNDS):
            second = np.clip(self._turn(whole - first, 1), -1, 1)
            wanted = whole - self._turn_back(second, 1)
            first = np.clip(wanted, -1, 1)
        left_out = np.sqrt(np.cumsum((wanted - first) ** 2, axis=0)[-1:]) * self._unit
        return np.concatenate([first, second, np.minimum(left_out, 1)]).T

    def decode(self, coefficients: Floats) -> Floats:
        """The vector that these 2 * `padded` scaled coefficients stand for."""
        first, second = coefficients.reshape(2, self.padded, 1)
        return self._turn_back(first + self._turn_back(second, 1), 0)[: self.size, 0] * self._unit

    @property
    def _unit(self) -> float:
        return LEVEL / (2 * math.sqrt(self.padded))

    def _turn(self, columns: Floats, turn: int) -> Floats:
        columns = walsh(columns * self.signs[turn, 0])
        columns *= self.signs[turn, 1]
        return walsh(columns)

    def _turn_back(self, columns: Floats, turn: int) -> Floats:
        columns = columns.copy()
        for signs in self.signs[turn, ::-1]:
            columns = walsh(columns)
            columns *= signs
        return columns


class Kashin(Estimator):
    """Asks for Kashin's coefficients in a fresh frame. Its tolerance in l2 does not depend on the dimension."""

    name = "kashin"
    norms = "from 1 to 2"

    @staticmethod
    def serves(norm: float) -> bool:
        return 1 <= norm <= 2

    @property
    def work(self) -> float:
        return 300 * padded_size(self.size)

    def unit_mean(self, oracle: Oracle, unit: Vectors, share: float) -> Mean:
        frame, confidence = Frame.random(self.size, self.rng), self.part_confidence(2)
        answer = oracle.ask(unit.map(frame.encode, 2 * frame.padded + 1).within(1, math.inf), share)
        noise = projected_bound(answer.error[:-1], self.size, confidence) * LEVEL / math.sqrt(2 * frame.padded)
        left_out = max(0.0, float(answer.value[-1] + answer.error.radius(confidence)[-1]))
        return Mean(frame.decode(answer.value[:-1]), (noise + left_out) * stretch(self.size, 2, self.norm))

    def plan(self, error: float) -> Plan:
        """The last query's answer may be a tolerance too high and is trusted to another. Its truth gets half."""
        return Plan(2 * padded_size(self.size) + 1, error / (LEVEL + 2.5) / stretch(self.size, 2, self.norm))
