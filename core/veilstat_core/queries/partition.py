"""Totals whose groups leave no row out."""

from dataclasses import dataclass

from veilstat_core.queries.totals import TotalsQuery


@dataclass(frozen=True, eq=False)
class PartitionQuery(TotalsQuery):
    """A promise that `group` puts every row in a group, so that a local count needs no symbol for "none of them".

    A false promise can bias the answer, and cannot harm privacy.
    """
