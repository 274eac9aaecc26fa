"""What a steward may say about a file, where the file alone does not settle it."""

from typing import Literal

from pydantic import Field

from veilstat_core.model import Model

MAX_HEADER_ROW = 100
SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|"}
DECIMAL_MARKS = {"point": ".", "comma": ","}

Encoding = Literal[
    "utf-8", "utf-16", "latin-1", "cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257",
    "mac-roman", "cp932", "cp949", "cp950", "gb18030",
]  # fmt: skip


class FileOptions(Model):
    """How to read a file that is ambiguous without them. A refusal names the one to give."""

    encoding: Encoding = "utf-8"
    """Of a text file. Excel on Windows saves "CSV" as cp1252 in western languages, and "Unicode text" as utf-16."""
    separator: Literal["comma", "semicolon", "tab", "pipe"] | None = None
    """By default, the one that the header uses."""
    header_row: int | None = Field(None, ge=1, le=MAX_HEADER_ROW)
    """The row that names the columns, counted from 1. By default, the first that does."""
    decimal: Literal["point", "comma"] | None = None
    """The decimal mark. It says whether 1,234 and 1.234 are above a thousand."""
    day_first: bool | None = None
    """Whether 01/02/2024 is the first of February."""
    multiline: bool = False
    """Accept quoted cells that span lines and look like rows swallowed by an unclosed quote."""
