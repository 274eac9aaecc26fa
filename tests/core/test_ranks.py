"""A test on a float column gives the same rows, whether it reads the floats or their ranks."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from veilstat_app.sql.expressions import parse_condition
from veilstat_core.data.ranks import with_ranks
from veilstat_core.data.rows import Rows
from veilstat_core.data.schema import Schema

round_numbers = st.builds(lambda m, e: float(f"{m}e{e}"), st.integers(-999, 999), st.integers(-6, 6))
numbers = round_numbers | st.floats(-1e30, 1e30)
FORMS = ["x < {}", "x <= {}", "x > {}", "x >= {}", "x = {}", "x <> {}", "x NOT BETWEEN {} AND {}", "x IN ({}, {})"]


def schema_of(low, high, nullable=True):
    return Schema(columns={"x": {"type": "float", "min": low, "max": high, "nullable": nullable}})


@settings(max_examples=600)
@given(st.lists(numbers, min_size=4, max_size=4), st.sampled_from(FORMS), st.booleans())
def test_ranks_and_floats_agree_next_to_every_constant(points, form, nullable):
    low, a, b, high = sorted(points)
    schema = schema_of(low, high, nullable)
    near = np.array([*points, 0.0, -0.0, *np.linspace(low, high, 50)])
    near = np.concatenate([near, np.nextafter(near, np.inf), np.nextafter(near, -np.inf)]).clip(low, high)
    rows = Rows({"x": np.append(near, [np.nan] * nullable)})
    condition = parse_condition(form.format(f"({a!r})", f"({b!r})"), schema)
    assert np.array_equal(condition.holds(with_ranks(rows, schema)), condition.holds(rows))


@pytest.mark.parametrize(
    ("low", "high", "text", "decided"),
    [
        (0, 1, "x > 0.3", True),
        (-60, 600, "x BETWEEN -0.7 AND 15", True),
        (0, 200_000, "x <> 52300", True),
        (0, 200_000, "x > 52345", False),
    ],
)
def test_round_constants_read_no_float(low, high, text, decided):
    schema, rows = schema_of(low, high), Rows({"x": np.linspace(low, high, 1001)})
    condition, blanked = parse_condition(text, schema), with_ranks(rows, schema).columns | {"x": np.full(1001, np.nan)}
    assert np.array_equal(condition.holds(Rows(blanked)), condition.holds(rows)) == decided
