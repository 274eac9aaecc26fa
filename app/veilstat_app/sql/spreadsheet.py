"""A query's result as CSV."""

import csv
import io
import re
from typing import Any

from veilstat_app.problems import Conflict
from veilstat_app.releases.job import Result

MAX_CELLS = 3_000_000
_FORMULA = re.compile(r"(?:^|(?<=[;\t\r\n]))(?=[ \"]*[=+\-@])")
"""Where a spreadsheet would see a formula begin, whichever separator it assumes."""
_PARTS = {"value": "", "low": "_low", "high": "_high"}


def as_csv(result: Result) -> str:
    """An estimate n takes three columns: n, n_low and n_high. A batch has all its queries' columns, after `query`."""
    batch = "results" in result
    fields: dict[tuple[str, str], None] = {}
    rows = []
    for number, table in enumerate(result["results"] if batch else [result], 1):
        for name in table["columns"]:
            fields |= dict.fromkeys((name, part) for part in (_PARTS if name in table["estimates"] else ["value"]))
        rows += [(number, row) for row in table["rows"]]
    if len(rows) * len(fields) > MAX_CELLS:
        raise Conflict(f"This answer would fill over {MAX_CELLS:,} cells of CSV. Read the stored release as JSON.")
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["query"] * batch + [inert(name + _PARTS[part]) for name, part in fields])
    writer.writerows([number] * batch + [_cell(row.get(name), part) for name, part in fields] for number, row in rows)
    return text.getvalue()


def _cell(found: Any, part: str) -> Any:
    value = found[part] if isinstance(found, dict) else found if part == "value" else None
    return inert(value) if isinstance(value, str) else value


def inert(text: str) -> str:
    """The text, with an apostrophe before whatever a spreadsheet would run."""
    return _FORMULA.sub("'", text)
