"""A collection: people answer from their own devices, and a question's price is how many of them it uses."""

from collections.abc import Sequence
from typing import Any, Literal

import pandas as pd

from veilstat.frames import interval_frame
from veilstat.models import Feature, Model
from veilstat.transport import Json, Transport, route

Kind = Literal["histograms", "means", "minimizations"]


class Question:
    """It runs until enough devices have reported."""

    def __init__(self, transport: Transport, collection: str, question_id: str) -> None:
        self._transport, self.id = transport, question_id
        self._path = route("collections", collection, "questions", question_id)

    def __repr__(self) -> str:
        return f"Question({self.id!r})"

    def status(self) -> Json:
        return dict(self._transport.call("GET", self._path))

    def wait(self) -> Json:
        """The question, once it has ended."""
        return self._transport.follow(self.status(), self._path, lambda now: now["reports"] / now["people"])

    def stop(self) -> None:
        """End it with the reports that it has."""
        self._transport.call("POST", f"{self._path}/stop", repeatable=True)

    def frame(self) -> pd.DataFrame:
        """A histogram or means, with 95% intervals, from the reports so far. It is empty before the first."""
        rows = (self.status()["result"] or {"rows": []})["rows"]
        if rows and "cell" in rows[0]:
            cells = pd.DataFrame([row["cell"] for row in rows])
            return pd.concat([cells, interval_frame(rows, ["share"], ["share"])], axis=1)
        return interval_frame(rows, ["column", "mean"], ["mean"]) if rows else pd.DataFrame()


class Collection:
    def __init__(self, transport: Transport, name: str) -> None:
        self._transport, self.name = transport, name

    def __repr__(self) -> str:
        return f"Collection({self.name!r})"

    def describe(self) -> Json:
        """Its schema, its tickets by state, its grants and its latest questions."""
        return dict(self._transport.call("GET", self._route("budget")))

    def histogram(self, columns: Sequence[str], *, people: int, bins: int | None = None) -> Question:
        return self._start("histograms", columns=list(columns), people=people, bins=bins)

    def mean(self, columns: Sequence[str], *, people: int) -> Question:
        return self._start("means", columns=list(columns), people=people)

    def fit(self, loss: str | Json, target: str, features: Sequence[Feature], *, people: int, **options: Any) -> Model:
        """Waits while devices report, round by round."""
        return Model(loss, target, features, people=people, **options).fit(self)

    def ask(self, kind: Kind, **request: Any) -> Json:
        """Any question that the service takes, as plain JSON once it has ended."""
        return self._start(kind, **request).wait()

    def question(self, question_id: str) -> Question:
        return Question(self._transport, self.name, question_id)

    def issue_tickets(self, count: int) -> list[str]:
        """One for each person. The service shows them only this once."""
        return list(self._transport.call("POST", self._route("tickets"), json={"count": count})["tickets"])

    def grant(self, analyst: str, *, people: int) -> None:
        self._transport.call("PUT", self._route("grants", analyst), json={"people": people}, repeatable=True)

    def revoke(self, analyst: str) -> None:
        self._transport.call("DELETE", self._route("grants", analyst), repeatable=True)

    def close(self) -> None:
        """Take no more reports."""
        self._transport.call("POST", self._route("close"), repeatable=True)

    def _start(self, kind: Kind, **request: Any) -> Question:
        return self.question(self._transport.order(self._route(kind), request)["id"])

    def _route(self, *steps: str) -> str:
        return route("collections", self.name, *steps)
