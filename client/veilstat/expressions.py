"""A feature in the service's SQL, computed from local rows by DuckDB."""

from collections.abc import Sequence

import duckdb
import numpy as np
import pandas as pd
import sqlglot
from sqlglot import exp

_MACROS = """
CREATE MACRO clamp(x, low, high) AS IF(x + low + high IS NULL, NULL, LEAST(GREATEST(x, low), high));
CREATE MACRO bin(x, width) AS FLOOR(x / width) * width;
CREATE MACRO width_bucket(x, low, high, n) AS clamp(FLOOR((x - low) * n / (high - low)), -1, n) + 1;
"""
"""The service's functions that DuckDB lacks, but for BINS."""
_ARITHMETIC = exp.Add, exp.Sub, exp.Mul, exp.Div, exp.IntDiv, exp.Mod, exp.Pow, exp.Neg


def evaluated(frame: pd.DataFrame, expression: str, levels: Sequence[str]) -> pd.Series:
    """What is undefined or not finite is NULL. `levels` are the feature's, if it is a category."""
    try:
        tree = sqlglot.parse_one(expression, dialect="duckdb").unnest()
        if isinstance(tree, exp.Anonymous) and tree.name.lower() == "bins":
            # The labels hold the declared bounds, which only the service knows, and each starts with its lower edge.
            edges = [-np.inf, *(float(level[1:].partition(",")[0]) for level in levels[1:]), np.inf]
            return pd.cut(_computed(frame, tree.expressions[0]).astype(float), edges, right=False, labels=levels)
        return _computed(frame, tree)
    except (duckdb.Error, sqlglot.errors.SqlglotError) as error:
        raise ValueError(f"The feature {expression!r} cannot be computed from these rows: {error}") from None


def _computed(frame: pd.DataFrame, tree: exp.Expr) -> pd.Series:
    with duckdb.connect(config={"enable_external_access": False}) as engine:
        rows = engine.execute(_MACROS).from_df(frame)
        # In the service's arithmetic a condition counts as 0 or 1.
        for node in reversed(list(tree.find_all(*_ARITHMETIC))):
            for operand in list(node.iter_expressions()):
                if rows.select(operand.sql("duckdb")).types[0] == "BOOLEAN":
                    operand.replace(exp.cast(operand, "INT"))
        cells: pd.Series = rows.select(f"TRY({tree.sql('duckdb')})").df().iloc[:, 0]
    return cells.replace([np.inf, -np.inf], np.nan)
