"""A query that reuses another's parse means what it would if it were parsed afresh."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import COLUMNS
from veilstat_app.sql import shapes
from veilstat_app.sql.select import parse_select
from veilstat_core.data.schema import Schema
from veilstat_core.errors import Invalid

SCHEMA = Schema(columns=COLUMNS | {"d": {"type": "date", "min": "2020-01-01", "max": "2029-12-31"}})
SHARED = [
    "WHERE x > {} AND age NOT BETWEEN -{} AND 2 * ({} + age)",
    "where age in ({}, {}) or team = 'red' order by 1 limit 3",
    "WHERE d > '2024-03-05' AND\nx <= {} AND team = 'rde'",
    "WHERE age < {} GROUP BY age HAVING COUNT(*) > 25",
]
OTHERS = [
    "WHERE ROUND(x, {}) > {}",
    "WHERE d + INTERVAL {} DAY > '2024-03-05'",
    "WHERE x > 1e1+{} -- {}\n AND x < .{}",
    "WHERE x > {}_{} /* WHERE {} */",
    "WHERE x > {} {}",
    'WHERE "x {}" > {}',
    "WHERE team = $$red {}$$ AND x > {}",
    "FILTER (WHERE x > {}) + {} AS n FROM t WHERE age > {}",
]
digits = st.from_regex(r"[0-9]{1,2}(\.[0-9])?", fullmatch=True)


def query(form, numbers):
    return "SELECT COUNT(*) " + "FROM t " * ("FROM" not in form) + form.format(*numbers)


def meaning(text):
    try:
        select = parse_select(text, "t", SCHEMA)
    except Invalid as error:
        return str(error)
    return select.summary.where, select.summary.statistics, select.outputs, select.having, select.kept


@pytest.mark.parametrize("form", SHARED + OTHERS)
@given(numbers=st.lists(digits, min_size=3, max_size=3))
def test_the_plan_and_any_refusal_are_those_of_a_fresh_parse(form, numbers):
    text = query(form, numbers)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(shapes, "MAX_LENGTH", 0)
        fresh = meaning(text)
    assert meaning(text) == fresh


@pytest.mark.parametrize("form", SHARED)
def test_other_numbers_reuse_the_tree(form):
    assert shapes.parse_query(query(form, [20, 3.5, 7]))[0] is shapes.parse_query(query(form, [45, 9.9, 2]))[0]
