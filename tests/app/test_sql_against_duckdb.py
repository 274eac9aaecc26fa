"""With no noise to speak of, random SQL means here what it means in DuckDB."""

import contextlib
import json
import random
import re

import duckdb
import numpy as np
import pytest

from tests.sql_support import ROWS, SCHEMA, Writer, exactly, plain
from veilstat_app.sql.expressions import Translator
from veilstat_app.sql.functions import AGGREGATE_NAMES, FUNCTIONS
from veilstat_app.sql.syntax import parse_tree
from veilstat_core.data.expressions.conditions import negation
from veilstat_core.data.expressions.nodes import Field
from veilstat_core.errors import Invalid

TYPES = {"float": "DOUBLE", "int": "INTEGER", "category": "VARCHAR", "bool": "BOOLEAN", "date": "DATE"}
ODD_WORDS = """
    ( ) , * - + ** :: . [ ] ? $1 @ NULL TRUE 0 -1 1e308 1e999 1e-320 0x1f 1_0 '' 'red' "" x d team v g t.* t.x ALL AS
    DISTINCT NOT IS IN CASE END INTERVAL DAY DATE FILTER OVER ORDER BY FROM OFFSET UNION ROLLUP( MAX( LIKE ESCAPE
"""


@pytest.fixture(scope="module")
def engine():
    connection = duckdb.connect(config={"threads": 1})
    connection.execute("CREATE MACRO finite(v) AS CASE WHEN isfinite(v::DOUBLE) THEN v END")
    fields = [Field(*item) for item in SCHEMA.columns.items()]
    columns = ", ".join(f"UNNEST(?::{TYPES[field.column.type]}[]) AS {field.name}" for field in fields)
    cells = [[field.shown(value) for value in field.numbers(ROWS).tolist()] for field in fields]
    connection.execute(f"CREATE TABLE t AS SELECT {columns}", cells)
    return connection


@pytest.mark.parametrize("kind", "nbtd")
def test_expressions_agree_and_keep_to_their_range(engine, kind):
    for seed in range(150 if kind in "nb" else 25):
        writer = Writer(seed)
        text, where = writer.write(kind, depth=3), writer.write("b", depth=2)
        expression, condition = (Translator(SCHEMA).value(parse_tree(Writer.ours(sql))) for sql in (text, where))
        expected = [plain(value) for (value,) in engine.sql(f"SELECT {Writer.theirs(text)} FROM t").fetchall()]
        with np.errstate(all="ignore"):
            values, kept = expression.numbers(ROWS), condition.holds(ROWS)
            if kind == "b":
                assert (expression.holds(ROWS) == (values == 1)).all(), text
                assert (negation(expression).holds(ROWS) == (values == 0)).all(), text
        if kind == "n":
            np.testing.assert_allclose(values, np.array(expected, float), rtol=1e-9, atol=1e-9, err_msg=text)
        else:
            assert [expression.shown(value) for value in values.tolist()] == expected, text

        for known, seen in ({}, values), (condition.implies(), values[kept]):
            low, high, whole, nullable = expression.within(known)
            present, levels = seen[~np.isnan(seen)], expression.levels(known)
            assert nullable or len(present) == len(seen), (text, where)
            assert ((low <= present) & (present <= high)).all(), (text, where)
            assert not whole or (present % 1 == 0).all(), (text, where)
            assert levels is None or np.isin(present, levels).all(), (text, where)


@pytest.mark.parametrize("pure", [False, True])
def test_queries_agree(engine, pure):
    answered = compared = blurred = 0
    for seed in range(pure * 1000, pure * 1000 + 36):
        writer = Writer(seed)
        keys = [f"{writer.write('key')} AS g{n}" for n in range(seed % 3)]
        aggregates = [writer.write("aggregate"), f"{writer.write('aggregate')} FILTER (WHERE {writer.write('b', 1)})"]
        sql = f"SELECT {', '.join(keys + [f'{a} AS a{n}' for n, a in enumerate(aggregates)])}, COUNT(*) AS n FROM t"
        sql += f" WHERE {writer.write('b')}" * (seed % 2) + " GROUP BY ALL" * bool(keys)
        try:
            rows = exactly(Writer.ours(sql), pure=pure)["rows"]
        except Invalid as error:
            if "no finite bound" in str(error):
                continue
            raise
        answered += 1
        expected = {
            tuple(map(plain, row[: len(keys)])): row[len(keys) :] for row in engine.sql(Writer.theirs(sql)).fetchall()
        }
        for row in rows:
            *group, first, second, count = row.values()
            for cell, true in zip((first, second, count), expected.pop(tuple(group), (None, None, 0)), strict=True):
                if isinstance(cell["value"], str):
                    assert true is None or cell["value"] == plain(true), sql
                elif true is None or np.isnan(true):
                    assert np.isfinite(list(cell.values())).all(), sql
                else:
                    # Sums are kept on a grid of about a billionth of their range, which the interval owns up to.
                    close = cell["value"] == pytest.approx(float(true), rel=1e-5, abs=1e-4)
                    assert close or cell["low"] <= true <= cell["high"], (sql, group)
                    compared, blurred = compared + 1, blurred + (not close)
        assert not expected, sql
    assert answered >= 30
    assert blurred <= 0.02 * compared


@pytest.mark.parametrize(
    "tail",
    [
        "HAVING COUNT(*) > 20 ORDER BY mean DESC LIMIT 4",
        "HAVING n > 0 AND town IS NOT NULL ORDER BY town DESC, 2 LIMIT 5 OFFSET 2",
        "HAVING SUM(age) / n BETWEEN 50.01 AND 56.01 ORDER BY town NULLS FIRST, team DESC",
        "HAVING n > 0 AND team <> 'red' ORDER BY SUM(y) - n",
        "HAVING n > 0 ORDER BY ALL",
        "HAVING n > 1000",
    ],
)
def test_having_order_and_limit_agree(engine, tail):
    sql = f"SELECT town, team, COUNT(*) AS n, 100 * AVG(y) - 1 AS mean FROM t GROUP BY town, 2 {tail}"
    found = [(r["town"], r["team"], r["n"]["value"], pytest.approx(r["mean"]["value"])) for r in exactly(sql)["rows"]]
    assert engine.sql(sql).fetchall() == found


def test_a_rows_value_does_not_depend_on_its_batch():
    """Sensitivity rests on this: were it false, one person could change what others contribute."""
    for seed in range(60):
        expression = Translator(SCHEMA).value(parse_tree(Writer.ours(Writer(seed).write("n", depth=3))))
        with np.errstate(all="ignore"):
            first = next(ROWS.split(40))
            pieces = [np.concatenate([expression.numbers(part) for part in first.split(size)]) for size in (1, 7)]
            assert all(np.array_equal(piece, expression.numbers(ROWS)[:40], equal_nan=True) for piece in pieces)


def test_garbled_sql_is_answered_or_refused():
    words = ODD_WORDS.split() + [name + "(" for name in (*FUNCTIONS, *AGGREGATE_NAMES)]
    answered = 0
    for seed in range(200):
        writer, chance = Writer(seed), random.Random(seed)
        sql = f"SELECT {writer.write('key')} AS g, {writer.write('aggregate')} AS v FROM t WHERE {writer.write('b', 1)}"
        tokens = re.findall(
            r"'[^']*'|[\w.]+\(?|[<>=/]+|\S", Writer.ours(sql) + " GROUP BY g HAVING v > 1 ORDER BY 2 LIMIT 3"
        )
        for _ in range(chance.randint(1, 2)):
            place = chance.randrange(len(tokens))
            tokens[place : place + chance.randint(0, 1)] = chance.choices(words, k=chance.randint(0, 1))
        with contextlib.suppress(Invalid):
            json.dumps(exactly(" ".join(tokens)), allow_nan=False)
            answered += 1
    assert 10 < answered < 150
