"""Before noise, one person moves a query's sums by no more than it declares, whatever its row functions return."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from veilstat_core.data.rows import Rows
from veilstat_core.data.table import PARTITION_ROWS, MemoryTable
from veilstat_core.errors import Invalid
from veilstat_core.queries.rowwise import product
from veilstat_core.queries.totals import Count, Sum, TotalsQuery
from veilstat_core.queries.vectors import Vectors

hostile = arrays(np.float64, (9, 4), elements=st.floats() | st.floats(-3, 3))
bounds = st.sampled_from([1e-30, 0.3, 1.0, 7.0, 1e30])
VECTORS = Vectors.of_matrix("w", 4)


def assert_within_declared(query, matrix, max_rows):
    """The last `max_rows` rows are the added person's."""
    people = np.minimum(np.arange(len(matrix)), len(matrix) - max_rows)

    def sums(rows):
        return query.finish(MemoryTable(Rows({"w": matrix[:rows]}, people[:rows])).total(query.sums))

    moved = (sums(len(matrix)) - sums(len(matrix) - max_rows)).astype(float)
    for part in query.parts(max_rows):
        mine, moved = moved[: part.size], moved[part.size :]
        assert np.abs(mine).sum() <= part.l1
        assert np.linalg.norm(mine) <= part.l2


@given(hostile, bounds, st.sampled_from([1, 1.3, 2, 3, 400, np.inf]), st.integers(1, 5))
def test_vectors(matrix, bound, norm, max_rows):
    assert_within_declared(VECTORS.within(bound, norm), matrix, max_rows)


@given(hostile, bounds, st.floats(-1, 1), st.floats(-1, 1), st.integers(1, 5))
def test_totals(matrix, bound, low, centre, max_rows):
    total = Sum(lambda rows: rows["w"][:, 0], low * bound, bound, centre * bound)
    positive = Count(where=lambda rows: rows["w"][:, 2] > 0)
    query = TotalsQuery([total, positive, Count(distinct=True)], lambda rows: rows["w"][:, 1], 3)
    assert_within_declared(query, matrix, max_rows)


def test_the_order_of_rows_and_their_partitions_do_not_change_a_sum():
    rng = np.random.default_rng(0)
    matrix, mixing = rng.standard_cauchy((PARTITION_ROWS + 999, 4)), rng.normal(size=(4, 7))
    queries = [
        VECTORS.map(lambda w: product(w, mixing), 7).within(3, 2),
        TotalsQuery([Sum(lambda rows: rows["w"][:, 0], -5, 5)], lambda rows: rows["w"][:, 1] > 0, 2),
    ]
    shuffled = MemoryTable(*Rows({"w": rng.permutation(matrix)}).split(10_001))
    for query in queries:
        assert np.array_equal(MemoryTable(Rows({"w": matrix})).total(query.sums), shuffled.total(query.sums))


@pytest.mark.parametrize(
    "query",
    [
        VECTORS.within(1.5, 3).restricted(lambda rows: rows["w"][:, 0] > 0),
        TotalsQuery([Count(), Sum(lambda rows: rows["w"][:, 0], -1, 2, 0.5)], lambda rows: rows["w"][:, 1] > 0, 2),
    ],
)
def test_sums_agree_with_the_dense_vectors(query):
    rng = np.random.default_rng(0)
    rows = Rows({"w": rng.normal(size=(300, 4))})
    assert query.finish(query.sums(rows)) * query.units() == pytest.approx(query.dense(rows).sum(axis=0), abs=1e-5)


def test_a_partition_never_splits_a_person():
    people = np.repeat(np.arange(50), 7)
    parts = list(Rows({"person": people}, people).split(10))
    assert sum(part.headcount for part in parts) == 50
    assert np.array_equal(np.concatenate([part["person"] for part in parts]), people)


@pytest.mark.parametrize("bound", [np.inf, np.nan, 1e200])
def test_a_bound_that_could_overflow_is_refused(bound):
    with pytest.raises(Invalid):
        Sum(lambda rows: rows["w"], 0, bound)
    with pytest.raises(Invalid):
        VECTORS.within(bound, 2)
