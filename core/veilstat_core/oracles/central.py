"""Central noise: the exact clipped sums, plus one draw of discrete noise for each coordinate.

Guarantee: all answers together are private at the oracle's cost, for adding or removing one person.

A question's share of the cost is divided among its parts by weight. Each part's noise is calibrated to that portion and
to the sensitivity that its own clip enforces. The portions add up to at most the whole, and both pure epsilon and zCDP
compose by addition when each portion is chosen from earlier answers. Dividing by the public count is post-processing.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from functools import partial

import numpy as np

from veilstat_core.arrays import Ints
from veilstat_core.data.table import STRIDE_ROWS, Table
from veilstat_core.oracles.protocol import Allowance, Estimate, Kind, Population, Uncertainty
from veilstat_core.privacy.costs import Cost
from veilstat_core.privacy.noise import Noise, add_noise
from veilstat_core.queries.base import Part, Query
from veilstat_core.threads import CORES

_DRAWS_FOR_A_THREAD = 64
_drawers = ThreadPoolExecutor(4 * CORES, thread_name_prefix="noise")


class CentralOracle:
    def __init__(self, table: Table, population: Population, cost: Cost) -> None:
        self._table, self._cost, self._allowance = table, cost, Allowance()
        self.population = population
        self.kind: Kind = "pure" if cost.pure else "zcdp"

    def forecast(self, query: Query, share: float) -> Uncertainty:
        return self._uncertainty(self._calibrate(query, Allowance.exact(share)))

    def ask(self, query: Query, share: float) -> Estimate:
        calibrated = self._calibrate(query, self._allowance.take(share))

        draws = [draw for part, noise in calibrated for draw in _begin_drawing(noise, part.size)]
        striding = query.direct and self.population.people >= 2 * CORES * STRIDE_ROWS
        sums = query.finish(self._table.total(query.sums, striding=striding))
        noisy = add_noise(sums, np.concatenate([draw() for draw in draws]))
        return Estimate(noisy * query.units() / self.population.people, self._uncertainty(calibrated))

    def _calibrate(self, query: Query, share: Fraction) -> list[tuple[Part, Noise]]:
        parts = query.parts(self.population.max_rows)
        per_weight = self._cost * (share / sum(Fraction(part.weight) for part in parts))
        return [(part, Noise.calibrated(per_weight * Fraction(part.weight), l1=part.l1, l2=part.l2)) for part in parts]

    def _uncertainty(self, calibrated: Sequence[tuple[Part, Noise]]) -> Uncertainty:
        people, sizes = self.population.people, [part.size for part, _ in calibrated]
        deviation = [noise.deviation * part.unit / people for part, noise in calibrated]
        # Half a unit makes the quantiles of continuous noise hold for the discrete noise that is really drawn.
        slack = [part.unit / 2 / people + part.rounding for part, _ in calibrated]
        return Uncertainty(np.repeat(deviation, sizes), np.repeat(slack, sizes), self._cost.pure)


def _begin_drawing(noise: Noise, count: int) -> list[Callable[[], Ints]]:
    """Calls that return the draws. Many draws take as long as a scan, so they start now, on every core."""
    if count < _DRAWS_FOR_A_THREAD:
        return [partial(noise.draw, count)]
    pieces = min(CORES, count // _DRAWS_FOR_A_THREAD)
    return [_begun(partial(noise.draw, (count + piece) // pieces)) for piece in range(pieces)]


def _begun(draw: Callable[[], Ints]) -> Callable[[], Ints]:
    """If no thread has taken it up when it is wanted, the asker draws it, so that busy threads delay nobody."""
    future = _drawers.submit(draw)
    return lambda: draw() if future.cancel() else future.result()
