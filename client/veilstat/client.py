"""A connection to the service, as a steward or as an analyst."""

import os
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Self

import httpx
import pandas as pd

from veilstat.columns import ColumnSpec, declaration
from veilstat.dataset import Dataset
from veilstat.errors import BadKey, Invalid
from veilstat.files import Table
from veilstat.records import Release
from veilstat.transport import Transport, route

DEFAULT_URL = "http://127.0.0.1:8000"


def connect(url: str | None = None, key: str | None = None, *, retries: int = 4, progress: bool = True) -> "Client":
    """A client for the service at `url`, or VEILSTAT_URL, with `key`, or VEILSTAT_KEY."""
    if not (key := key or os.environ.get("VEILSTAT_KEY")):
        raise BadKey("There is no key. Give one, or set VEILSTAT_KEY.")
    # The reply to an upload comes once the whole file is loaded, so reading has no time limit.
    timeout = httpx.Timeout(None, connect=10)
    http = httpx.Client(base_url=url or os.environ.get("VEILSTAT_URL") or DEFAULT_URL, timeout=timeout)
    return Client(http, key.strip(), retries=retries, progress=progress)


class Client:
    """`connect` makes one. Pass an `httpx.Client` of your own for other certificates, proxies or time limits."""

    def __init__(self, http: httpx.Client, key: str, *, retries: int = 4, progress: bool = True) -> None:
        self._transport = Transport(http, key, retries=retries, progress=progress)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._transport.http.close()

    def dataset(self, name: str) -> Dataset:
        return Dataset(self._transport, name)

    def datasets(self) -> list[Dataset]:
        """Those that the caller may use."""
        return [self.dataset(view["name"]) for view in self._transport.call("GET", route("datasets"))]

    def release(self, release_id: str) -> Release:
        """A stored release, as it stands now."""
        return Release.model_validate(self._transport.call("GET", route("releases", release_id)))

    def cancel(self, release_id: str) -> Release:
        """Stop a running release. Its charge stays."""
        path = route("releases", release_id, "cancel")
        return Release.model_validate(self._transport.call("POST", path, repeatable=True))

    def create(
        self,
        name: str,
        table: Table | None,
        columns: Mapping[str, ColumnSpec],
        *,
        epsilon: float,
        delta: float = 1e-6,
        nullable: Collection[str] = (),
        person: str | None = None,
        max_rows: int | None = None,
        public_rows: int | None = None,
        mechanisms: Sequence[str] | None = None,
        description: str | None = None,
        file_options: Mapping[str, Any] | None = None,
    ) -> Dataset:
        """Declare a dataset with its lifetime budget, and upload `table`, a DataFrame or a path, if there is one.

        `person` names the column that says whose row it is, and `max_rows` is how many rows to keep for each person.
        A table that is refused leaves no dataset behind, so the mended call can simply be made again.
        """
        more = {"public_rows": public_rows, "mechanisms": mechanisms, "description": description}
        body = declaration(columns, nullable, person, max_rows) | {key: v for key, v in more.items() if v is not None}
        budget = {"epsilon": epsilon, "delta": delta}
        self._transport.call("POST", route("datasets"), json=body | {"name": name, "budget": budget})
        dataset = self.dataset(name)
        if table is not None:
            try:
                dataset.upload(table, **(file_options or {}))
            except (Invalid, OSError, ValueError, TypeError):
                dataset.delete()
                raise
        return dataset

    def add_analyst(self, name: str) -> str:
        """The new analyst's key, which the service shows only this once."""
        return str(self._transport.call("POST", route("analysts"), json={"name": name})["key"])

    def renew_key(self, analyst: str) -> str:
        """A new key for an analyst. The old one stops working."""
        return str(self._transport.call("POST", route("analysts", analyst, "key"))["key"])

    def revoke_key(self, analyst: str) -> None:
        self._transport.call("DELETE", route("analysts", analyst), repeatable=True)

    def analysts(self) -> pd.DataFrame:
        return pd.DataFrame(self._transport.call("GET", route("analysts")), columns=["name", "revoked", "created_at"])
