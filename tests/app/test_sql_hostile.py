"""Requests that are built to break the row-wise rule, or to be dear to plan or to print."""

import numpy as np
import pytest

from tests.support import ok, refused
from veilstat_core.data.expressions import operators

EDGES = np.array([0.0, -0.0, 1, -1, 0.5, 3, -7.25, 1e-310, 2.2222222042221e21, 1e308, np.inf, -np.inf, np.nan])
OPERATORS = {name: each for name, each in vars(operators).items() if isinstance(each, operators.Operator)}
BINARY = {"ADD", "SUBTRACT", "MULTIPLY", "DIVIDE", "REMAINDER", "POWER", "AT_MOST", "AT_LEAST", "LEAST", "GREATEST"}


@pytest.mark.parametrize("name", OPERATORS)
def test_an_operator_gives_a_row_the_same_bits_anywhere_in_a_batch(name):
    values = np.concatenate([EDGES, np.random.default_rng(0).normal(0, 3, 12)])
    operands = [axis.ravel() for axis in np.meshgrid(values, values)][: 1 + (name in BINARY | {"COALESCE"})]

    def bits(rows):
        with np.errstate(all="ignore"):
            found = OPERATORS[name].function(*(operand[rows] for operand in operands))
        return np.where(np.isnan(found), np.nan, found).view(np.int64).tolist()

    alone = [bits(slice(row, row + 1))[0] for row in range(len(values) ** 2)]
    for shift in range(9):
        assert bits(slice(shift, None)) == alone[shift:]


def test_nested_lookups_are_planned_in_linear_time(steward):
    ok(
        steward.load().ask(
            "queries", sql=f"SELECT SUM(age{'**1' * 60}) FROM {{t}} WHERE age > 20", epsilon=1, quote=True
        )
    )


def test_an_answer_that_would_be_huge_is_refused_before_it_is_made(steward):
    sql = f"SELECT '{'a' * 19_000}' AS text, COUNT(*) FROM {{t}} GROUP BY BIN(x, 0.001)"
    assert "too long" in refused(steward.load().ask("queries", sql=sql, epsilon=1, dummy=True))


def test_a_batch_whose_csv_would_be_huge_is_left_as_json(steward):
    wide = [f"SELECT COUNT(*), {', '.join(f'1 AS c{q}_{c}' for c in range(90))} FROM t" for q in range(20)]
    data = steward.load()
    batch = [
        sql.replace("FROM t", f"FROM {data.name}") for sql in ("SELECT COUNT(*) FROM t GROUP BY BIN(x, 0.005)", *wide)
    ]
    assert "JSON" in refused(data.ask("queries", {"Accept": "text/csv"}, sql=batch, epsilon=1, dummy=True), 409)


def test_aggregates_of_very_different_sizes_share_a_query(steward):
    row = steward.load().result("queries", sql="SELECT COUNT(*) n, SUM(1e70) s FROM {t}", epsilon=1000)["rows"][0]
    assert (row["n"]["value"], row["s"]["value"]) == pytest.approx((500, 5e72), rel=0.01)


def test_a_sign_ends_an_exponent_but_not_inside_a_text(steward):
    row = steward.load().result("queries", sql="SELECT 1e3+1e2-1 a, '1e3+1' b, COUNT(*) FROM {t}", epsilon=1)["rows"][0]
    assert (row["a"], row["b"]) == (1099, "1e3+1")
