"""A count and a sum for the price of one, under Laplace noise.

A value in [low, high] is measured from both ends, as value - low and as value - high. The two distances add up to
high - low, and rounding both adds at most one step of their common grid. So the pair of sums moves in l1 by no more
than either sum may alone. Their difference gives the count, and their total the centred sum.
"""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

from veilstat_core.queries.base import Part
from veilstat_core.queries.totals import Measure, Sum, TotalsQuery


def from_both_ends(measure: Sum) -> tuple[Sum, Sum]:
    return dataclasses.replace(measure, centre=measure.low), dataclasses.replace(measure, centre=measure.high)


@dataclass(frozen=True, eq=False)
class PairedTotalsQuery(TotalsQuery):
    """Neighbouring measures that `from_both_ends` made are one part, with the weight of one of them."""

    def parts(self, max_rows: int) -> Sequence[Part]:
        parts: list[Part] = []
        before: Measure | None = None
        for measure, part in zip(self.measures, super().parts(max_rows), strict=True):
            if _are_ends(before, measure):
                parts[-1], before = dataclasses.replace(part, size=2 * part.size), None
            else:
                parts.append(part)
                before = measure
        return parts


def _are_ends(first: Measure | None, second: Measure) -> bool:
    return (
        isinstance(first, Sum)
        and isinstance(second, Sum)
        and first.function is second.function
        and first.centre == first.low == second.low
        and second.centre == second.high == first.high
    )
