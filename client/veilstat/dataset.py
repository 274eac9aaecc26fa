"""One dataset: its schema, its budget, and the steward's acts on it."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import pandas as pd

from veilstat.columns import DECLARED, ColumnSpec, declared
from veilstat.files import FilePath, Table, save, send_table
from veilstat.questions import Questions
from veilstat.records import Budget, Grant, SessionStatus
from veilstat.session import Session
from veilstat.transport import Json

_SCHEMA = ["type", "min", "max", "values", "nullable", "unit", "description"]
_HISTORY = ["id", "created_at", "caller", "kind", "mechanism", "status", "epsilon", "rho", "share", "request"]


class Dataset(Questions):
    load_report: Json | None = None
    """For the steward: what the last upload through this object clamped, found empty or dropped."""

    def __repr__(self) -> str:
        return f"Dataset({self.name!r})"

    def describe(self) -> Json:
        """All that is public about the dataset: its declaration, version, cap and rough number of people."""
        return dict(self._transport.call("GET", self._route()))

    def schema(self) -> pd.DataFrame:
        """One row for each column."""
        columns = self.describe()["columns"]
        return pd.DataFrame(columns.values(), list(columns), _SCHEMA, object).dropna(axis=1, how="all")

    def budget(self) -> Budget:
        page = f"{str(self._transport.http.base_url).rstrip('/')}/dashboard#/datasets/{self.name}"
        return Budget(page=page, **self._transport.call("GET", self._route("budget")))

    def history(self, limit: int = 100) -> pd.DataFrame:
        """Up to 1,000 of the latest releases. An analyst sees their own."""
        releases = self._transport.call("GET", self._route("releases"), params={"limit": limit})
        frame = pd.DataFrame([release | release["cost"] for release in releases], columns=_HISTORY)
        return frame.assign(created_at=pd.to_datetime(frame["created_at"], format="ISO8601"))

    def export_audit(self, path: FilePath) -> None:
        """Save every release and act of the steward that the caller may see, as CSV."""
        save(self._transport, self._route("audit"), path)

    def open_session(
        self,
        columns: Sequence[str] | None = None,
        *,
        epsilon: float | None = None,
        rho: float | None = None,
        shared: bool = False,
        fresh: bool = False,
    ) -> Session:
        """Pay once for any number of answers about `columns`, by default all. The steward may make it `shared`.

        Repeating the call returns the same session, free, unless it is `fresh`.
        """
        price = {"epsilon": epsilon, "rho": rho, "fresh": fresh}
        opened = self.ask("sessions", columns=columns and list(columns), shared=shared, **price)
        return self.session(opened["result"]["session"])

    def session(self, session_id: str) -> Session:
        return Session(self._transport, self.name, session_id)

    def sessions(self) -> list[SessionStatus]:
        """The latest, newest first. An analyst sees their own and the shared ones."""
        return [SessionStatus(**view) for view in self._transport.call("GET", self._route("sessions"))]

    def upload(self, table: Table, **file_options: Any) -> Json:
        """Load a DataFrame or a file as the next version, and return the load report."""
        self.load_report = report = dict(send_table(self._transport, "PUT", self._route("data"), table, file_options))
        return report

    def discover(self, table: Table, columns: Sequence[str] = (), *, epsilon: float, **file_options: Any) -> Json:
        """Pay to have bounds and categories found privately, and mend the schema with them for the next upload.

        By default it looks at the columns that have none yet. The result names those that were `not_found`.
        """
        asked = {"epsilon": epsilon, "columns": list(columns)} | file_options
        found = dict(send_table(self._transport, "POST", self._route("discoveries"), table, asked)["result"])
        self.mend(found["columns"])
        return found

    def mend(
        self, columns: Mapping[str, ColumnSpec] | None = None, *, nullable: Collection[str] = (), **fields: Any
    ) -> None:
        """Add or replace these columns, and replace other fields of the declaration. The rest stays.

        A change to how rows are stored takes effect with the next upload.
        """
        view = self.describe()
        now = {field: (view["pending"] or view)[field] for field in DECLARED}
        changed = {"columns": declared(now["columns"] | dict(columns or {}), nullable)}
        self._transport.call("PUT", self._route(), json=now | changed | fields, repeatable=True)

    def set_cap(self, epsilon: float) -> None:
        """Change the lifetime budget. The act is recorded, and the promise is then the new cap."""
        self._transport.call("PUT", self._route("budget"), json={"epsilon": epsilon}, repeatable=True)

    def grant(
        self, analyst: str, *, epsilon: float | None = None, rho: float | None = None, share: float | None = None
    ) -> Grant:
        """Set an analyst's whole limit, including what they have spent. `share` is of the cap."""
        amount = {"epsilon": epsilon, "rho": rho, "share": share}
        return Grant(**self._transport.call("PUT", self._route("grants", analyst), json=amount, repeatable=True))

    def revoke(self, analyst: str) -> None:
        self._transport.call("DELETE", self._route("grants", analyst), repeatable=True)

    def delete(self) -> None:
        """Erase the rows and the schema. The name keeps its cap and its spend."""
        self._transport.call("DELETE", self._route())
