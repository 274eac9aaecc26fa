"""Several statistics of the same groups, within one share of an oracle's allowance."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from veilstat_core.data.expressions import Expression
from veilstat_core.data.expressions.groups import Grouping
from veilstat_core.data.expressions.nodes import TRUE
from veilstat_core.oracles.protocol import Oracle
from veilstat_core.queries.base import both
from veilstat_core.statistics import quantiles
from veilstat_core.statistics.bounds import find_bounds
from veilstat_core.statistics.histograms import UNGROUPED
from veilstat_core.statistics.intervals import Interval
from veilstat_core.statistics.moments import Moment, ValueSum
from veilstat_core.statistics.quantiles import Quantile, Search
from veilstat_core.statistics.totals import Needs, Tally, Variable, predicate

CLIP_SHARE = 0.2

Statistic = Moment | Quantile


@dataclass(frozen=True)
class Findings:
    """Paid answers. Whatever is computed from them is free."""

    estimators: Sequence[Callable[[float], Interval]]
    """For each statistic, its interval at any confidence."""
    clips: dict[Variable, Variable]
    """For each variable whose clip was sought, the one that took its place."""


@dataclass(frozen=True)
class Summary:
    """A row is in one group at most, so all the groups together cost what one would."""

    statistics: Sequence[Statistic]
    where: Expression = TRUE
    grouping: Grouping = UNGROUPED
    find_clips: bool = False
    """Spend `CLIP_SHARE` on narrowing the variables of sums, means and variances to where their values lie."""

    @cached_property
    def cells(self) -> int:
        """About how many noisy numbers it draws, at the least."""
        totals = {total for needs in _needs(self._moments, local=False) for total in needs}
        searched = quantiles.MAX_ROUNDS * quantiles.CLOSING_BINS * len(self._quantiles)
        return self.grouping.count * (len(totals) + searched)

    @cached_property
    def columns(self) -> frozenset[str]:
        read = [*self._shared, *(part for statistic in self.statistics for part in _inputs(statistic))]
        return frozenset().union(*(expression.columns for expression in read))

    @cached_property
    def work(self) -> int:
        """About how many operations it spends on each row, over all its scans."""
        shared = sum(expression.steps for expression in self._shared)
        work = shared * (1 + 2 * len(self._loose))
        for statistic in self.statistics:
            own = 1 + sum(expression.steps for expression in _inputs(statistic))
            searched = isinstance(statistic, Quantile)
            work += (shared + own) * quantiles.MAX_ROUNDS if searched else own * (1 + len(statistic.variables))
        return work

    def ask(self, oracle: Oracle, share: float) -> Findings:
        clips = {x: self._clipped(oracle, x, share * CLIP_SHARE / len(self._loose)) for x in self._loose}
        clipped = {
            moment: dataclasses.replace(moment, variables=tuple(clips.get(x, x) for x in moment.variables))
            for moment in self._moments
        }
        tally, each = self._tally(oracle, list(clipped.values()), share)
        estimators: dict[Statistic, Callable[[float], Interval]] = {}
        if tally:
            measured = tally.ask(each * tally.weight)
            estimators |= {moment: partial(asked.estimate, measured) for moment, asked in clipped.items()}
        for quantile in self._quantiles:
            estimators[quantile] = Search(oracle, quantile, predicate(self.where), self.grouping, each).estimate
        return Findings([estimators[statistic] for statistic in self.statistics], clips)

    def promises(self, oracle: Oracle, share: float, min_rows: float | None = None) -> list[float | None]:
        """The most that each 95% half-width can be, where public facts and at least `min_rows` in a group bound it."""
        tally, each = self._tally(oracle, self._moments, share)
        forecast = tally and tally.forecast(each * tally.weight)
        everyone = max(oracle.population.people - oracle.population.error, 1.0)

        def promise(statistic: Statistic) -> float | None:
            if not forecast or isinstance(statistic, Quantile):
                return None
            whole_table = self.where == statistic.where == TRUE and self.grouping.count == 1
            return statistic.promise(forecast, min_rows or (everyone if whole_table else None))

        return [promise(statistic) for statistic in self.statistics]

    @cached_property
    def _shared(self) -> list[Expression]:
        return [self.where, *(key.expression for key in self.grouping.keys)]

    @cached_property
    def _moments(self) -> list[Moment]:
        return [statistic for statistic in dict.fromkeys(self.statistics) if isinstance(statistic, Moment)]

    @cached_property
    def _quantiles(self) -> list[Quantile]:
        return [statistic for statistic in dict.fromkeys(self.statistics) if isinstance(statistic, Quantile)]

    @cached_property
    def _loose(self) -> list[Variable]:
        """The variables whose clip is sought. One with only two values has none to find."""
        variables = dict.fromkeys(x for moment in self._moments for x in moment.variables) if self.find_clips else {}
        return [x for x in variables if x.high - x.low > x.expression.range.whole]

    def _clipped(self, oracle: Oracle, x: Variable, share: float) -> Variable:
        filters = {moment.where for moment in self._moments if x in moment.variables}
        where = both(predicate(self.where), predicate(filters.pop()) if len(filters) == 1 else None)
        low, high = find_bounds(oracle, x.expression.numbers, x.low, x.high, share, where) or (x.low, x.high)
        if x.expression.range.whole:
            low, high = float(math.floor(low)), float(math.ceil(high))
        return Variable(x.expression, low, high)

    def _tally(self, oracle: Oracle, moments: Sequence[Moment], share: float) -> tuple[Tally | None, float]:
        """The moments' totals, if any, and the share that a statistic with a claim of 1 gets."""
        tally = Tally(oracle, _needs(moments, oracle.kind == "local"), self.where, self.grouping) if moments else None
        share *= 1 - CLIP_SHARE * bool(self._loose)
        return tally, share / (len(self._quantiles) + (tally.weight if tally else 0))


def _inputs(statistic: Statistic) -> list[Expression]:
    return [statistic.where, *(x.expression for x in statistic.variables)]


def _needs(moments: Sequence[Moment], local: bool) -> list[Needs]:
    """Sums come last, since they choose their form by what the others measure."""
    needs = [moment.needs() for moment in moments if not isinstance(moment, ValueSum)]
    at_hand = {total for need in needs for total in need}
    return needs + [moment.needs_beside(at_hand, local) for moment in moments if isinstance(moment, ValueSum)]
