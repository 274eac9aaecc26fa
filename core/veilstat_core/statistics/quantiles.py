"""Quantiles, by histograms that close in on them.

Let C(t) count the values up to t, out of n. The q-quantile is where the *excess* C(t) - qn passes 0, and a histogram
gives the excess at each of its edges. A round puts its edges where the last round left that crossing in doubt, and has
as many as the noise lets it tell apart. Once the noise and not the spacing limits every group, two last rounds take
the budget that is left. Ties need no care: the excess jumps at a tied value, and the edges close in on the jump.

The interval is tested apart from that search. Going up the edges of a round, the lower end rises while the excess is
significantly too low. It can only pass the quantile if the test fails at the first edge beyond it, so a round risks one
test on each side, however many edges it has. The rounds' risks add up to the stated one.
"""

from dataclasses import dataclass

import numpy as np

from veilstat_core.arrays import Floats
from veilstat_core.data.expressions import Expression
from veilstat_core.data.expressions.groups import Grouping
from veilstat_core.oracles.protocol import Estimate, Oracle, Uncertainty
from veilstat_core.queries.base import Predicate, both
from veilstat_core.queries.totals import TotalsQuery
from veilstat_core.statistics.crossing import Axis, Crossing
from veilstat_core.statistics.histograms import counted, histogram
from veilstat_core.statistics.intervals import Interval, Noisy
from veilstat_core.statistics.totals import Variable, predicate

MAX_ROUNDS = 10
CLOSING_BINS = 6
_FEWEST_BINS = 4
_MOST_BINS = 32
_ROUND_CELLS = 2**11
"""Many groups get fewer bins each, since every cell costs a draw of noise."""
_SEARCH_SHARE = 0.06
_SEARCH_RISK = 0.0125
_CLOSING = (0.2, 0.15), (0.8, 0.75)
"""For each last round, its part of the share that the search leaves, and its part of the risk."""
_CERTAIN = 1 - 1e-6
_HAIR = 1e-7
"""Less than a row, and more than the rounding of an excess."""


@dataclass(frozen=True)
class Quantile:
    """Of one variable, over the rows where `where` holds."""

    where: Expression
    variables: tuple[Variable, ...]
    level: float
    discrete: bool = False
    """The first value that has this share of the rows at or below it, and not an interpolation between two."""


class Search:
    """Asks for one quantile in every group, with `share` of the oracle's allowance."""

    def __init__(
        self, oracle: Oracle, quantile: Quantile, where: Predicate | None, grouping: Grouping, share: float
    ) -> None:
        self._oracle, self._grouping, self._level = oracle, grouping, quantile.level
        self._where = both(where, predicate(quantile.where))
        (self._x,) = quantile.variables
        self._axis = Axis(self._x.low, self._x.high, self._x.expression.range.whole)
        # The quantile is above an edge whose excess is at most the first limit, and not once it reaches the second.
        interpolates = not quantile.discrete or quantile.level == 0
        self._limits = (-quantile.level, 1 - quantile.level) if interpolates else (-2 * _HAIR, -_HAIR)
        self._crossings = [Crossing(self._axis, *self._limits) for _ in range(grouping.count)]
        self._rounds: list[tuple[Floats, Noisy, float]] = []
        self._search(share)

    def estimate(self, confidence: float) -> Interval:
        low, high = self._ends(confidence)
        value = np.clip([crossing.value() for crossing in self._crossings], low, high)
        return Interval(value, low, high).clipped(self._x.low, self._x.high)

    def _ends(self, confidence: float) -> tuple[Floats, Floats]:
        low, high = (np.full(self._grouping.count, end) for end in (self._x.low, self._x.high))
        for edges, excess, risk in self._rounds:
            _, least, most = excess.interval(1 - (1 - confidence) * risk)
            below = np.logical_and.accumulate(most <= self._limits[0] + _HAIR / 2, axis=1)
            above = np.logical_and.accumulate(least[:, ::-1] >= self._limits[1] - _HAIR / 2, axis=1)[:, ::-1]
            beyond = edges + 1 if self._axis.whole else np.nextafter(edges, np.inf)
            low = np.maximum(low, np.where(below, beyond, -np.inf).max(axis=1))
            high = np.minimum(high, np.where(above, edges, np.inf).min(axis=1))
        return np.minimum(low, high), np.maximum(low, high)

    def _search(self, share: float) -> None:
        groups, people, step = self._grouping.count, self._oracle.population.people, share * _SEARCH_SHARE
        error = self._oracle.forecast(self._query(np.zeros((groups, _FEWEST_BINS - 1))), step)
        error = Noisy.totals(Estimate(np.zeros(len(error.slack)), error), people, (groups, -1)).as_counts().error
        noise, slack = (max(float(part.max()), 1e-9) for part in (error.deviation, error.slack))
        most = min(max(_ROUND_CELLS // groups, _FEWEST_BINS), _MOST_BINS)
        unresolved = [people / groups]
        while unresolved and len(self._rounds) < MAX_ROUNDS - len(_CLOSING):
            # With k bins the excess is off by about (noise * sqrt(k) + slack * k) / 2. A bin should hold more rows.
            rows = 2 * float(np.median(unresolved))
            useful = min((rows / noise) ** (2 / 3), (rows / slack) ** (1 / 2), most)
            self._ask(max(int(useful), _FEWEST_BINS), step, _SEARCH_RISK)
            unresolved = [rows for crossing in self._crossings if (rows := crossing.unresolved_rows())]
        left = share - step * len(self._rounds)
        for part, risk in _CLOSING:
            if np.array_equal(*self._ends(_CERTAIN)):
                return
            self._ask(CLOSING_BINS, left * part, risk)

    def _query(self, edges: Floats) -> TotalsQuery:
        return histogram(self._x.expression.numbers, edges, self._where, self._grouping)

    def _ask(self, bins: int, share: float, risk: float) -> None:
        edges = np.array([crossing.next_edges(bins - 1) for crossing in self._crossings])
        counts = counted(self._oracle, self._query(edges), share, len(edges))
        # A bin between equal edges is known to be empty.
        real = np.diff(edges, prepend=self._axis.start if self._axis.whole else -np.inf, append=self._x.high) > 0

        def weighed(parts: Floats, below: float, above: float) -> Floats:
            running = np.cumsum(parts * real, axis=1)
            found: Floats = below * running[:, :-1] + above * (running[:, -1:] - running[:, :-1])
            return found

        q = self._level
        deviation = np.sqrt(weighed(counts.error.deviation**2, (1 - q) ** 2, q**2))
        if self._oracle.kind == "local":
            # A person who is sampled into one side is missing from the other, so the two errors may add up.
            deviation *= np.sqrt(2)
        error = Uncertainty(deviation, weighed(counts.error.slack, 1 - q, q), counts.error.laplace)
        excess = Noisy(weighed(counts.value, 1 - q, -q), error)
        self._rounds.append((edges, excess, risk))
        totals = np.maximum((counts.value * real).sum(axis=1), 0)
        for crossing, at, found, spread, rows in zip(
            self._crossings, edges, excess.value, deviation, totals, strict=True
        ):
            crossing.observe(at, found, spread, (-q * rows, (1 - q) * rows))
