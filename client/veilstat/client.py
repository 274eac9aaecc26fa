"""A connection to the service, as a steward or as an analyst."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Self

import httpx
import pandas as pd

from veilstat.collection import Collection
from veilstat.columns import ColumnSpec, declared, is_blank
from veilstat.dataset import Dataset
from veilstat.errors import BadKey, Conflict, Invalid, OverBudget
from veilstat.files import Table, send_table
from veilstat.records import Release
from veilstat.transport import Json, Transport, route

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

    def collection(self, name: str) -> Collection:
        return Collection(self._transport, name)

    def collections(self) -> list[Collection]:
        return [self.collection(view["name"]) for view in self._transport.call("GET", route("collections"))]

    def release(self, release_id: str) -> Release:
        """A stored release, as it stands now."""
        return Release.model_validate(self._transport.call("GET", route("releases", release_id)))

    def release_csv(self, release_id: str) -> str:
        """A stored query's rows, as CSV that is safe to open in a spreadsheet."""
        return self._transport.send("GET", route("releases", release_id, "csv")).text

    def cancel(self, release_id: str) -> Release:
        """Stop a running release. Its charge stays."""
        path = route("releases", release_id, "cancel")
        return Release.model_validate(self._transport.call("POST", path, repeatable=True))

    def draft(self, table: Table, **file_options: Any) -> dict[str, Json]:
        """The names and likely types of a table's columns, for `create`. It has no bound and no category."""
        return dict(send_table(self._transport, "POST", route("drafts"), table, file_options)["columns"])

    def create(
        self,
        name: str,
        table: Table,
        columns: Mapping[str, ColumnSpec],
        *,
        epsilon: float,
        delta: float = 1e-6,
        nullable: Sequence[str] = (),
        person: str | None = None,
        max_rows: int | None = None,
        discover: float | None = None,
        file_options: Mapping[str, Any] | None = None,
        **fields: Any,
    ) -> Dataset:
        """Declare a dataset with its budget for life, and upload `table`, a DataFrame or a path.

        `person` names the column that says whose row it is, and `max_rows` is how many rows to keep for each person.
        `discover` is the epsilon to pay for finding the bounds and categories that `columns` leaves blank. `fields` are
        the rest of the declaration: `public_rows`, `mechanisms` and `description`.

        A refused table leaves no dataset behind, so the mended call can be made again. What a discovery found is kept.
        """
        if (person is None) != (max_rows is None):
            raise ValueError("Give person, the column of ids, together with max_rows, the rows to keep for each one.")
        schema, options = declared(columns, nullable), file_options or {}
        if person is not None:
            fields["privacy_unit"] = {"column": person, "max_rows": max_rows}
        if unit := fields.get("privacy_unit"):
            schema.pop(unit.get("column"), None)  # a draft lists the id like any other column
        blank = {name: column for name, column in schema.items() if is_blank(column)}
        if blank and not discover:
            raise ValueError(f"Give bounds or categories for {', '.join(blank)}, or pay for them with discover.")
        if blank:
            provisional = self._transport.call("GET", route("drafts", "provisional"))
            schema |= {name: provisional[column["type"]] | column for name, column in blank.items()}
        body = fields | {"name": name, "columns": schema, "budget": {"epsilon": epsilon, "delta": delta}}
        self._transport.call("POST", route("datasets"), json=body)
        dataset = self.dataset(name)
        try:
            if blank and discover:
                _discover(dataset, table, discover, options)
            dataset.upload(table, **options)
        except (Invalid, OverBudget, OSError, ValueError, TypeError):
            if not (blank and dataset.budget().spent.share):
                dataset.delete()
            raise
        return dataset

    def create_collection(
        self,
        name: str,
        columns: Mapping[str, ColumnSpec],
        *,
        epsilon: float,
        nullable: Sequence[str] = (),
        **fields: Any,
    ) -> Collection:
        """Publish a schema for devices to report on, once each, at this local epsilon."""
        body = {"name": name, "columns": declared(columns, nullable), "epsilon": epsilon} | fields
        self._transport.call("POST", route("collections"), json=body)
        return self.collection(name)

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


def _discover(dataset: Dataset, table: Table, epsilon: float, file_options: Mapping[str, Any]) -> None:
    if missed := dataset.discover(table, epsilon=epsilon, **file_options)["not_found"]:
        raise Conflict(
            f"There are too few people for this price in {', '.join(missed)}. What else was found is kept: declare "
            f"these with dataset({dataset.name!r}).mend(...), then upload."
        )
