"""Sending a table to the service, and saving a file from it."""

import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from veilstat.transport import Json, Transport

FilePath = str | os.PathLike[str]
Table = pd.DataFrame | FilePath

CHUNK_BYTES = 2**20


def send_table(transport: Transport, method: str, path: str, table: Table, options: Json) -> Any:
    """Stream a file as it is, or a DataFrame as Parquet, and return the service's reply."""
    with io.BytesIO(table.to_parquet()) if isinstance(table, pd.DataFrame) else Path(table).open("rb") as file:
        size = file.seek(0, io.SEEK_END)

        def chunks() -> Iterator[bytes]:
            file.seek(0)
            with transport.bar("upload", size, unit="B", unit_scale=True) as bar:
                while chunk := file.read(CHUNK_BYTES):
                    yield chunk
                    bar.update(len(chunk))

        headers = {"Content-Type": "application/octet-stream", "Content-Length": str(size)}
        return transport.call(method, path, content=chunks, headers=headers, params=options)


def save(transport: Transport, path: str, target: FilePath) -> None:
    """Stream a download to `target`, which changes only once all of it has come."""
    partial = Path(f"{os.fspath(target)}.partial")
    response = transport.send("GET", path, stream=True)
    try:
        with partial.open("wb") as file:
            file.writelines(response.iter_bytes())
        partial.replace(target)
    finally:
        response.close()
        partial.unlink(missing_ok=True)
