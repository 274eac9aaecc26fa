"""The oracle of every lower bound here."""

import numpy as np

from veilstat_core.arrays import Floats, Ints
from veilstat_core.data.rows import Rows
from veilstat_core.oracles.exact import ExactOracle, VstatOracle
from veilstat_core.oracles.protocol import Estimate
from veilstat_core.queries.base import Query
from veilstat_core.queries.vectors import Vectors


class HidingOracle(VstatOracle):
    """VSTAT(`samples`) for `weights`, which answers as if the rows were uniform wherever that is legal.

    While `revealed` is 0, an algorithm has seen exactly what it would have seen of the uniform distribution.
    """

    def __init__(self, rows: Rows, weights: Floats, samples: float) -> None:
        super().__init__(rows, samples, self._uniform_answer, weights=weights)
        self._uniform, self._wish = ExactOracle(rows), np.empty(0)
        self.revealed = 0
        """Scalar queries whose answer had to differ from the uniform distribution's."""

    def ask(self, query: Query, share: float) -> Estimate:
        answer = super().ask(query, share)
        self.revealed += int(np.count_nonzero(answer.value != self._wish))
        return answer

    def _uniform_answer(self, query: Query) -> Floats:
        self._wish = self._uniform.expectation(query)
        return self._wish


def signed_axes(axes: Ints, signs: Floats, size: int) -> tuple[Rows, Vectors]:
    """Rows that each stand for sign * e_axis, and those vectors."""
    vectors = Vectors(lambda rows: (rows["axis"][:, None] == np.arange(size)) * rows["sign"][:, None], size)
    return Rows({"axis": axes, "sign": signs}), vectors
