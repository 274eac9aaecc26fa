"""The audit export: every release and every act of the steward, oldest first, as CSV.

No cell can be a spreadsheet's formula. Names begin with a letter or a digit and hold no separator, and all other text
from users is inside a JSON object, in which line breaks, tabs and semicolons are escaped.
"""

import csv
import heapq
import io
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice
from typing import Any

import sqlalchemy as sa

from veilstat_app.dashboard.spending import visible_releases
from veilstat_app.database import Database
from veilstat_app.datasets.records import Dataset
from veilstat_app.ledger.acts import visible_acts
from veilstat_app.tables import releases

HEADER = "time,entry,kind,analyst,mechanism,status,epsilon,rho,share,id,version,request\r\n"
PAGE_ROWS = 2_000

_RELEASES = sa.select(*(column for column in releases.c if column.name != "result"))


def audit_csv(database: Database, dataset: Dataset, caller: str) -> Iterator[str]:
    """A release's amounts are its charge. An act's are the limit that it set."""

    def amounts(units: int | None) -> tuple[float | None, ...]:
        if units is None:
            return None, None, None
        return dataset.currency.epsilon(units), dataset.currency.rho(units), units / dataset.budget.cap

    def release_line(row: Any) -> tuple[Any, ...]:
        # A spreadsheet that splits lines at semicolons would start a new cell there, quoted or not.
        request = row.request.replace(";", "\\u003b")
        what = "release", row.kind, row.caller, row.mechanism, row.status
        return _time(row), *what, *amounts(row.units), row.id, row.version, request

    def act_line(row: Any) -> tuple[Any, ...]:
        return _time(row), "act", row.act, row.analyst, None, None, *amounts(row.units), None, None, None

    lines = heapq.merge(
        map(act_line, _paged(database, visible_acts(dataset.name, caller))),
        map(release_line, _paged(database, _RELEASES.where(visible_releases(dataset, caller)))),
        key=lambda line: line[0],
    )
    yield HEADER
    while page := list(islice(lines, PAGE_ROWS)):
        text = io.StringIO()
        csv.writer(text).writerows(page)
        yield text.getvalue()


def _time(row: Any) -> str:
    return datetime.fromtimestamp(row.created_at, UTC).isoformat(timespec="milliseconds")


def _paged(database: Database, rows: Any) -> Iterator[Any]:
    """Each page takes a connection of its own, so a slow download holds none."""
    number, last = rows.selected_columns.number, -1
    while True:
        with database.reading() as connection:
            page = connection.execute(rows.where(number > last).order_by(number).limit(PAGE_ROWS)).all()
        if not page:
            return
        yield from page
        last = page[-1].number
