import dataclasses

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from veilstat_core.data.rows import Rows
from veilstat_core.queries.paired import PairedTotalsQuery, from_both_ends
from veilstat_core.queries.totals import Count, Sum


def x(rows):
    return rows["x"]


@given(st.lists(st.floats(), min_size=1, max_size=5), st.lists(st.floats(-1e30, 1e30), min_size=2, max_size=2))
def test_a_person_moves_a_pair_by_at_most_its_sensitivity(values, ends):
    query = PairedTotalsQuery(from_both_ends(Sum(x, *sorted(ends))), lambda rows: np.arange(len(rows)) % 2, 2)
    (part,) = query.parts(len(values))
    with np.errstate(all="ignore"):
        moved = query.finish(query.sums(Rows({"x": np.array(values)})))
    assert part.size == query.size
    assert abs(moved).sum() <= part.l1


def test_only_the_two_ends_of_one_measure_are_paired():
    lower, upper = from_both_ends(Sum(x, 0, 10))
    unlike = [dataclasses.replace(upper, function=lambda rows: -rows["x"]), dataclasses.replace(upper, low=-5), lower]
    for other in [*unlike, Count()]:
        assert len(PairedTotalsQuery([lower, other]).parts(1)) == 2
    assert [part.size for part in PairedTotalsQuery([lower, upper, upper, Count(), lower, upper]).parts(1)] == [
        2,
        1,
        1,
        2,
    ]
