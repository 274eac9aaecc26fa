"""Text and Parquet files as a stream of chunks. Text stays text: no type is guessed here."""

import io
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from veilstat_app.files.cells import holds, mask
from veilstat_app.files.header import NO_SEPARATOR, declared_header, likely_header
from veilstat_app.files.options import FileOptions
from veilstat_app.problems import TooLarge
from veilstat_core.arrays import Ints, Mask
from veilstat_core.data.table import MAX_ROWS, PARTITION_ROWS
from veilstat_core.errors import Invalid

BLOCK_BYTES = 2**22
"""Text is parsed a block at a time, and a row must fit in one."""
HEAD_CHARACTERS = 2**19
MAX_FILE_COLUMNS = 20_000
CHUNK_CELLS = 2**22
MAX_UNPACKED_RATIO = 200
"""How many times its own size a gzip file may unpack to, once it is past `FREELY_UNPACKED` bytes."""
FREELY_UNPACKED = 2**28
MAX_RAGGED_EMPTY_ROWS = 2**20

_GZIP, _PARQUET, _WORKBOOKS = b"\x1f\x8b", b"PAR1", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@dataclass(frozen=True)
class Chunk:
    cells: list[pa.Array]
    """The columns that were asked for."""
    numbers: Ints
    """Each row's number in the file, for messages."""
    empty_rows: int = 0
    """How many were left out."""

    @classmethod
    def of_nothing(cls, columns: int, empty_rows: int = 0) -> "Chunk":
        return cls([pa.array([], pa.string())] * columns, np.arange(0), empty_rows)


class ParquetFile:
    separator = NO_SEPARATOR

    def __init__(self, path: Path) -> None:
        with _explained("Parquet"):
            self._file = pa.parquet.ParquetFile(
                path, pre_buffer=False, buffer_size=2**16, page_checksum_verification=True
            )
            self._stored_names = self._file.schema_arrow.names
        self.names = [name.strip() for name in self._stored_names]
        _refuse_past_max_rows(self._file.metadata.num_rows)

    def chunks(self, places: Sequence[int]) -> Iterator[Chunk]:
        names, start = [self._stored_names[place] for place in places], 1
        length = min(PARTITION_ROWS, CHUNK_CELLS // max(1, len(names)))
        with _explained("Parquet"):
            for batch in self._file.iter_batches(length, columns=names, use_threads=False):
                batch.validate(full=True)
                cells = dict(zip(batch.schema.names, batch.columns, strict=True))
                yield Chunk([cells[name] for name in names], np.arange(start, start + len(batch)))
                start += len(batch)


class TextFile:
    def __init__(self, path: Path, options: FileOptions, wanted: Collection[str] | None, *, gzipped: bool) -> None:
        self._path, self._options, self._compression = path, options, "gzip" if gzipped else None
        self._kind = f"{'gzipped ' * gzipped}{options.encoding} text"
        with _explained(self._kind), io.TextIOWrapper(self._stream(), options.encoding, newline="") as text:
            head = text.read(HEAD_CHARACTERS).removeprefix("\ufeff")
            if not head.strip():
                raise Invalid("The file is empty. It may have no rows of data, but it must name its columns.")
            lines = io.StringIO(head, newline="").readlines()
            self._header = likely_header(lines, options) if wanted is None else declared_header(lines, options, wanted)
        self.names, self.separator = self._header.names, self._header.separator
        self._has_rows = len(lines) > self._header.lines
        if len(self.names) > MAX_FILE_COLUMNS or (len(head) >= HEAD_CHARACTERS - 1 and not self._has_rows):
            raise TooLarge(f"A header has at most {MAX_FILE_COLUMNS} columns and {HEAD_CHARACTERS} characters.")

    def chunks(self, places: Sequence[int]) -> Iterator[Chunk]:
        if not self._has_rows:
            return
        ragged = _RaggedRows(self._header.row - self._header.lines, self.separator)
        room = max(FREELY_UNPACKED, MAX_UNPACKED_RATIO * self._path.stat().st_size)
        start = self._header.row + 1
        with _explained(self._kind, ragged), self._reader(ragged) as reader:
            for batch in reader:
                # Each batch comes from at least one block, however little of it is kept.
                if (room := room - BLOCK_BYTES) < 0:
                    raise TooLarge(f"This file unpacks to over {MAX_UNPACKED_RATIO} times its size. Send it unpacked.")
                numbers = ragged.renumber(np.arange(start, start + len(batch)))
                start += len(batch)
                _refuse_past_max_rows(start - self._header.row - 1)
                if not self._options.multiline:
                    self._refuse_swallowed_rows(batch, numbers)
                if (empty := _empty_rows(batch)).any():
                    batch, numbers = batch.filter(~empty), numbers[~empty]
                yield Chunk([batch.column(place) for place in places], numbers, int(empty.sum()))
        yield Chunk.of_nothing(len(places), len(ragged.skipped))

    def _stream(self) -> pa.NativeFile:
        return pa.input_stream(str(self._path), self._compression)

    def _reader(self, ragged: "_RaggedRows") -> pa.RecordBatchReader:
        names = list(map(str, range(len(self.names))))
        return pa.csv.open_csv(
            self._stream(),
            # Rows have numbers only when one thread parses.
            pa.csv.ReadOptions(
                use_threads=False,
                block_size=BLOCK_BYTES,
                skip_rows=self._header.lines,
                column_names=names,
                encoding=self._options.encoding,
            ),
            pa.csv.ParseOptions(
                delimiter=self.separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=ragged
            ),
            # In a file with one column, "" is how an empty cell is told from an empty row.
            pa.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=len(names) > 1,
            ),
        )

    def _refuse_swallowed_rows(self, batch: pa.RecordBatch, numbers: Ints) -> None:
        """An unclosed quote in one person's cell would silently take the next people's rows into it."""
        for name, cells in zip(self.names, batch.columns, strict=True):
            if holds(cells, "\n") or holds(cells, "\r"):
                wide = pc.greater_equal(pc.count_substring(cells, self.separator), len(self.names) - 1)
                if (suspect := mask(wide) & mask(pc.match_substring_regex(cells, "[\r\n]"))).any():
                    raise Invalid(
                        f"Row {numbers[suspect.argmax()]}, column {name[:200]!r}: a quote opens here and takes in the "
                        "lines below, which look like rows. Close it, or give multiline=true if they are one cell."
                    )


Source = TextFile | ParquetFile


def open_source(path: Path, options: FileOptions, wanted: Collection[str] | None = None) -> Source:
    """The file, by what its first bytes say. The header of a text file is the row with the `wanted` names, if given."""
    with path.open("rb") as file:
        magic = file.read(4)
    if magic in _WORKBOOKS:
        raise Invalid(
            "This is a spreadsheet workbook or a zip archive. Save the table as CSV or Parquet, and send that."
        )
    return ParquetFile(path) if magic == _PARQUET else TextFile(path, options, wanted, gzipped=magic[:2] == _GZIP)


def _refuse_past_max_rows(rows: int) -> None:
    if rows > MAX_ROWS:
        raise TooLarge(f"A file has at most {MAX_ROWS:,} rows.")


class _RaggedRows:
    """Judges each row that has more or fewer cells than the header. Only an empty one may be skipped."""

    def __init__(self, shift: int, separator: str) -> None:
        self._shift, self._nothing = shift, re.compile(rf'[\s"\x1a{re.escape(separator)}]*')
        self.skipped: list[int] = []
        self.refusal: Invalid | None = None

    def __call__(self, row: pa.csv.InvalidRow) -> str:
        number = row.number + self._shift
        if self._nothing.fullmatch(row.text) and len(self.skipped) < MAX_RAGGED_EMPTY_ROWS:
            self.skipped.append(number)
            return "skip"
        self.refusal = Invalid(
            f"Row {number} has {row.actual_columns} cells, and the header has {row.expected_columns}: "
            f"{row.text[:80]!r}. Remove notes and totals, and put quotes around a cell that holds the separator."
        )
        return "error"

    def renumber(self, numbers: Ints) -> Ints:
        """From the numbers of the rows that were kept to their numbers in the file."""
        skipped = np.array(self.skipped, np.int64)
        return numbers + np.searchsorted(skipped - np.arange(len(skipped)), numbers, side="right")


def _empty_rows(batch: pa.RecordBatch) -> Mask:
    empty = np.ones(len(batch), bool)
    for cells in batch.columns:
        empty &= mask(pc.utf8_is_space(cells).fill_null(True))
        if not empty.any():
            break
    return empty


@contextmanager
def _explained(kind: str, ragged: _RaggedRows | None = None) -> Iterator[None]:
    """Turn a library's complaint about the file into a refusal. A fault of the disk, which has an errno, stays one."""
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeError) as error:
        if getattr(error, "errno", None) or isinstance(error, MemoryError):
            raise
        if ragged and ragged.refusal:
            raise ragged.refusal from None
        cause = " ".join(str(error).split())[:300]
        if isinstance(error, UnicodeError) or "UTF8" in cause or "\ufffd" in cause:
            advice = "Save it as UTF-8, or give its encoding, such as encoding=cp1252 or encoding=utf-16."
        elif "straddl" in cause:
            advice = "A row is too long: look for a quote that is not closed."
        else:
            advice = "It may be damaged or cut short: save it again."
        raise Invalid(f"This file cannot be read as {kind} ({cause}). {advice}") from None
