"""A prepaid session, whose answers cost nothing more."""

import io

import pandas as pd

from veilstat.questions import Questions
from veilstat.records import SessionStatus
from veilstat.transport import Transport


class Session(Questions):
    """Ask it what you would ask its dataset, with no price."""

    def __init__(self, transport: Transport, dataset: str, session_id: str) -> None:
        super().__init__(transport, dataset, {"mechanism": "pmw", "session": session_id})
        self.id = session_id

    def __repr__(self) -> str:
        return f"Session({self.name!r}, {self.id!r})"

    def status(self) -> SessionStatus:
        return SessionStatus(**self._transport.call("GET", self._route("sessions", self.id)))

    def synthetic(self, rows: int | None = None) -> pd.DataFrame:
        """Made-up rows that follow the session's hypothesis, by default about as many as the table has. Free."""
        wanted = {"format": "parquet"} | ({} if rows is None else {"rows": rows})
        response = self._transport.send("GET", self._route("sessions", self.id, "rows"), params=wanted)
        return pd.read_parquet(io.BytesIO(response.content))

    def close(self) -> None:
        """Nothing is refunded."""
        self._transport.call("DELETE", self._route("sessions", self.id), repeatable=True)
