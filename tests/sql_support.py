"""A table with every type of column, random SQL over it, and a way to run SQL without the service."""

import datetime
import random
from fractions import Fraction

import numpy as np

from veilstat_app.releases.job import Facts
from veilstat_app.sql.request import QueryRequest
from veilstat_core.data.dummy import dummy_rows
from veilstat_core.data.schema import Schema
from veilstat_core.data.table import MemoryTable
from veilstat_core.oracles.central import CentralOracle
from veilstat_core.oracles.protocol import Population
from veilstat_core.privacy.costs import Cost

SCHEMA = Schema(
    columns={
        "x": {"type": "float", "min": -4, "max": 10, "nullable": True},
        "y": {"type": "float", "min": 1, "max": 3},
        "age": {"type": "int", "min": 18, "max": 90},
        "k": {"type": "int", "min": -3, "max": 4, "nullable": True},
        "team": {"type": "category", "values": ["red", "green", "blue"]},
        "town": {"type": "category", "values": ["Ayr", "red", "Bath", "Alva"], "nullable": True},
        "won": {"type": "bool"},
        "paid": {"type": "bool", "nullable": True},
        "d": {"type": "date", "min": "2019-11-20", "max": "2021-03-10", "nullable": True},
        "born": {"type": "date", "min": "1700-01-01", "max": "2010-12-31"},
    }
)
ROWS = dummy_rows(SCHEMA, 300, np.random.default_rng(0))


def job(sql, schema=SCHEMA, people=300, **request):
    return QueryRequest(sql=sql, epsilon=1, **request).plan(Facts("t", schema, Population(people), pure=False))


def central(rows, amount, pure=False):
    return CentralOracle(MemoryTable(rows), Population(max(len(rows), 1)), Cost(Fraction(amount), pure))


def exactly(sql, rows=ROWS, schema=SCHEMA, pure=False, **request):
    """The result at a budget so large that there is no noise to speak of."""
    return job(sql, schema, **request).run(central(rows, 10**20, pure))


def plain(value):
    """A value from DuckDB, as JSON has it."""
    return value.isoformat()[:10] if isinstance(value, datetime.date) else value


class Writer:
    """Writes random SQL. Between « and » is what DuckDB would fail on, or make infinite, where we give NULL."""

    def __init__(self, seed):
        self._random = random.Random(seed)

    @staticmethod
    def ours(text):
        return text.replace("«", "(").replace("»", ")")

    @staticmethod
    def theirs(text):
        return text.replace("«", "finite(TRY(").replace("»", "))")

    def write(self, kind, depth=2):
        leaves, forms = _GRAMMAR[kind]
        form = self._random.choice(forms if forms and depth > 0 and self._random.random() < 0.85 else leaves)
        words = form.split("$")
        words[1::2] = [self.write(word, depth - 1) for word in words[1::2]]
        return "".join(words)


_GRAMMAR = {
    "n": (
        ["x", "x", "y", "age", "k", "k", "2", "0", "(-1.5e0)"],
        [
            *(f"($n$ {sign} $n$)" for sign in "+-*"),
            "«$n$ / $n$»",
            *(f"«$i$ {sign} $i$»" for sign in ("%", "//")),
            *(f"{name}($n$)" for name in ("ABS", "SIGN", "FLOOR", "CEIL", "ROUND", "TRUNC", "-", "ATAN", "SIN", "COS")),
            *(f"«{name}($n$)»" for name in ("LN", "SQRT", "LOG10", "LOG2", "EXP", "CBRT")),
            *(f"{name}($n$, $n$)" for name in ("LEAST", "GREATEST", "COALESCE", "NULLIF")),
            *(
                f"{name}($d$)"
                for name in ("YEAR", "QUARTER", "MONTH", "WEEK", "DAY", "DAYOFWEEK", "ISODOW", "DAYOFYEAR")
            ),
            *(f"DATE_DIFF('{unit}', $d$, $d$)" for unit in ("day", "week", "month", "quarter", "year")),
            *("«POW($n$, 2)»", "«POW($n$, 3)»", "«POW($n$, k)»", "«POW(y, $n$)»", "«POW($n$, 0.5)»", "«x % 3»"),
            *("ROUND(x, 1)", "ROUND(age, -1)", "CAST(x AS INTEGER)", "CAST($b$ AS INTEGER)", "EXTRACT(MONTH FROM $d$)"),
            *("CASE WHEN $b$ THEN $n$ END", "CASE WHEN $b$ THEN $n$ WHEN $b$ THEN $n$ ELSE $n$ END"),
            *("CASE WHEN x > 2 THEN x WHEN k IS NULL THEN -x ELSE x + k END", "CASE k WHEN 1 THEN $n$ ELSE k END"),
            *("IF($b$, $n$, $n$)", "(d - born)"),
        ],
    ),
    "i": (["age", "k", "3", "(-2)"], ["($i$ + $i$)", "($i$ * $i$)", "COALESCE($i$, $i$)"]),
    "b": (
        ["won", "paid", "(x > 2)", "(k <= 0)", "(team = 'red')", "(town <> 'Ayr')", "(age >= 40.5)", "(3 < k)"],
        [
            *(f"($n$ {sign} $n$)" for sign in ("=", "<>", "<", "<=", ">", ">=", "IS DISTINCT FROM")),
            *(f"($t$ {sign} town)" for sign in ("=", "<>", "<", ">=")),
            *(f"($b$ {word} $b$)" for word in ("AND", "OR") * 4),
            *(f"(${kind}$ IS {word}NULL)" for kind in "nbtd" for word in ("", "NOT ")),
            *("(NOT $b$)",) * 4,
            *("($b$ IS TRUE)", "($b$ IS NOT FALSE)", "($b$ = $b$)", "COALESCE($b$, $b$)", "($t$ < 'c')"),
            *("($n$ BETWEEN $n$ AND $n$)", "($n$ NOT BETWEEN 0 AND 2)", "($n$ IN (1, 2, 4))", "(k NOT IN (0, NULL))"),
            *("(k IN (age - 20, 1))", "(town NOT IN ('Ayr', 'Bath'))", "($t$ LIKE 'A%a')", "($t$ NOT ILIKE 'a_r')"),
            *(f"({value} IN ({', '.join(map(str, range(0, 90, 3)))}))" for value in ("age", "age - k")),
            *("($d$ > DATE '2020-02-29')", "(d BETWEEN '2020-01-01' AND '2020-06-30')", "($d$ <= $d$)"),
        ],
    ),
    "t": (
        ["team", "town"],
        [
            "CASE WHEN $b$ THEN 'Ayr' ELSE $t$ END",
            "COALESCE(town, 'none', $t$)",
            "LEAST($t$, $t$)",
            "NULLIF($t$, team)",
        ],
    ),
    "d": (
        ["d", "d", "born"],
        [
            *(f"CAST(DATE_TRUNC('{unit}', $d$) AS DATE)" for unit in ("week", "month", "quarter", "year")),
            *("($d$ + 45)", "($d$ - k)", "CAST($d$ + INTERVAL 13 MONTH AS DATE)", "GREATEST($d$, $d$)"),
            "CAST($d$ - INTERVAL '1 year' AS DATE)",
        ],
    ),
    "key": (
        [
            *("team", "town", "won", "paid", "k", "(x > 3)", "YEAR(d)", "(age // 25)", "10 * FLOOR(age / 10)"),
            *("ROUND(y, 0)", "DATE_TRUNC('quarter', d)", "CASE WHEN x < 0 THEN 'low' WHEN won THEN team END"),
        ],
        [],
    ),
    "aggregate": (
        [
            *("COUNT(*)", "COUNT($n$)", "COUNT(town)", "COUNT_IF($b$)", "SUM($n$)", "SUM($n$)", "AVG($n$)", "AVG($n$)"),
            *(f"{name}($n$)" for name in ("VAR_POP", "VAR_SAMP", "STDDEV", "STDDEV_POP")),
            *(f"{name}($n$, $n$)" for name in ("COVAR_POP", "COVAR_SAMP")),
            *("CORR(x, y + k)", "MEDIAN($n$ + 0e0)", "QUANTILE_CONT($n$ + 0e0, 0.83)", "QUANTILE_DISC($n$, 0.25)"),
            *("QUANTILE_CONT(age, 0)", "QUANTILE_DISC(x, 1)", "QUANTILE_DISC(d, 0.5)"),
            "PERCENTILE_CONT(0.1) WITHIN GROUP (ORDER BY age)",
        ],
        [],
    ),
}
