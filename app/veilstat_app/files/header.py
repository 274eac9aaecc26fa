"""Which row of a text file names the columns, and what separates them."""

import csv
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from veilstat_app.files.options import MAX_HEADER_ROW, SEPARATORS, FileOptions
from veilstat_core.errors import Invalid, suggestion

NO_SEPARATOR = "\x1f"
"""Stands in for the separator of a file with one column, where a comma is part of the cell."""
_ROWS_COMPARED = 20
_LIKE_DATA = re.compile(r"(?!(19|20)\d\d$)[-+]?\d[\d.,/:\- ]*")


@dataclass(frozen=True)
class Header:
    names: list[str]
    separator: str
    row: int
    """Counted from 1, as a spreadsheet does."""
    lines: int
    """How many lines of text come before the data."""


def folded(text: str) -> str:
    """What is left of a name or a label when case, spacing and the way its characters are composed don't count."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().strip(' \t"\0').split())


def positions(names: Sequence[str], wanted: Collection[str]) -> dict[str, int]:
    """Where each wanted column is among a file's names. An exact match comes before a loose one."""
    alike = defaultdict(list)
    for place, name in enumerate(names):
        alike[_key(name)].append(place)

    def position(name: str) -> int:
        loose = [place for place in alike[_key(name)] if names[place] == name or names[place] not in wanted]
        found = [place for place in loose if names[place] == name] or loose
        if not found:
            hint = suggestion(name, [other[:200] for other in names if other not in wanted] or names)
            raise Invalid(f"The file has no column {name!r}. Rename it there, or mend the schema. {hint}")
        if len(found) > 1:
            raise Invalid(f"Columns {found[0] + 1} and {found[1] + 1} of the file are both {name!r}. Rename one.")
        return found[0]

    return {name: position(name) for name in wanted}


def declared_header(lines: Sequence[str], options: FileOptions, wanted: Collection[str]) -> Header:
    """The first row that has every wanted name, or else the one that has most. No row of data has a say."""
    keys = set(map(_key, wanted))

    def merit(header: Header) -> tuple[int, int, int]:
        return len(keys.intersection(map(_key, header.names))), -header.row, len(header.names)

    candidates = (header for rows in _readings(lines, options) for header in _allowed(rows, options))
    best = max(candidates, key=merit, default=None)
    if best is None or not merit(best)[0]:
        raise Invalid(
            f"The file has no column {next(iter(wanted))!r}, nor any other that is declared. One of its first "
            f"{MAX_HEADER_ROW} rows must name the columns, with commas, semicolons, tabs or pipes between them."
        )
    return best


def likely_header(lines: Sequence[str], options: FileOptions) -> Header:
    """For a file without a schema: the first well-filled row that is as wide as the rows below it."""
    candidates = [header for rows in _readings(lines, options) for header in _table_tops(rows, options)]
    header = min(candidates, key=lambda top: (len(top.names) == 1, top.row, -len(top.names)), default=None)
    if header is None:
        raise Invalid("No row of this file looks like the names of its columns. Add one, or give header_row.")
    return header


def _table_tops(rows: Sequence[Header], options: FileOptions) -> Iterator[Header]:
    """The row at which a table starts, if there is one and it holds names."""
    for header in _allowed(rows, options):
        below = [row for row in rows[header.row :] if _filled(row)][:_ROWS_COMPARED] or [header]
        width = Counter(len(row.names) for row in below).most_common(1)[0][0]
        if options.header_row or (len(header.names) == width and 2 * _filled(header) > max(map(_filled, below))):
            if options.header_row or not _holds_data(header):
                yield header
            return


def _holds_data(row: Header) -> bool:
    """In a file with no header, someone's cells would become public names."""
    unsplit = len(row.names) == 1 and any(separator in row.names[0] for separator in SEPARATORS.values())
    return unsplit or any(map(_LIKE_DATA.fullmatch, row.names))


def _readings(lines: Sequence[str], options: FileOptions) -> Iterator[list[Header]]:
    """The first rows, as each possible separator splits them."""
    for separator in [SEPARATORS[options.separator]] if options.separator else [NO_SEPARATOR, *SEPARATORS.values()]:
        reader, rows = csv.reader(lines, delimiter=separator, skipinitialspace=True), []
        # The wrong separator can make a cell longer than the reader allows. No header comes after such a row.
        with suppress(csv.Error):
            for number, row in enumerate(islice(reader, MAX_HEADER_ROW + _ROWS_COMPARED), 1):
                rows.append(Header([name.strip() for name in row], separator, number, reader.line_num))
        yield rows


def _allowed(rows: Sequence[Header], options: FileOptions) -> Sequence[Header]:
    return rows[options.header_row - 1 : options.header_row] if options.header_row else rows[:MAX_HEADER_ROW]


def _filled(row: Header) -> int:
    return sum(map(bool, row.names))


def _key(name: str) -> str:
    return folded(name.replace("_", " "))
