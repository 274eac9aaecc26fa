"""Opening a session: a release that buys a hypothesis, and keeps the rest of its price for checks."""

import math
import secrets
from typing import Self

from pydantic import ConfigDict, Field, model_validator
from sqlalchemy import Connection

from veilstat_app.releases.job import Facts, Job, Mechanism, Receipt, ReleaseRequest, Result
from veilstat_app.sessions.state import WEIGHTS, packed
from veilstat_app.sessions.tables import session_arrays, sessions
from veilstat_core.data.schema import ColumnName, Schema
from veilstat_core.errors import Invalid
from veilstat_core.oracles.pmw.terms import Round, Terms, reserve
from veilstat_core.oracles.pmw.warm_start import MAX_COLUMNS, warm_start
from veilstat_core.oracles.protocol import Oracle
from veilstat_core.privacy.costs import UNITS


class SessionRequest(ReleaseRequest):
    model_config = ConfigDict(json_schema_extra={"examples": [{"columns": ["age", "sex"], "epsilon": 1}]})

    columns: list[ColumnName] | None = Field(None, min_length=1, max_length=MAX_COLUMNS)
    """The columns that its questions may read: all, by default. Fewer columns give smaller errors."""
    shared: bool = False
    """For the steward: open it to every analyst who has a grant."""

    @property
    def booked_as(self) -> Mechanism:
        return "pmw"

    def plan(self, facts: Facts) -> Job:
        names = self.columns or facts.schema.columns
        if len(names) > MAX_COLUMNS:
            raise Invalid(f"A session holds at most {MAX_COLUMNS} columns. Name them in `columns`.")
        return Opening(self, facts, Schema(columns={name: facts.schema.column(name) for name in names}))

    @model_validator(mode="after")
    def _priced(self) -> Self:
        if self.mechanism != "central" or self.accuracy is not None:
            raise ValueError("a session is opened with epsilon or rho, and with no mechanism, session or accuracy")
        return self


class Opening(Job):
    long = True

    def __init__(self, request: SessionRequest, facts: Facts, schema: Schema) -> None:
        self._request, self._facts, self._schema = request, facts, schema
        self._id = secrets.token_hex(12)
        self.columns = frozenset(schema.columns)

    def run(self, oracle: Oracle) -> Result:
        share = float(1 - reserve(self._facts.pure))
        self._start = warm_start(oracle, self._schema.columns, share, rough=self._request.dummy)
        hypothesis = self._start.hypothesis
        self._arrays = packed(self._id, {**hypothesis.points.columns, WEIGHTS: hypothesis.weights})
        return {
            "session": None if self._request.dummy else self._id,
            "columns": list(self._schema.columns),
            "marginals": [list(names) for names in self._start.marginals],
            "typical_error": self._start.typical_error,
        }

    def keep(self, connection: Connection, receipt: Receipt) -> None:
        start, population, pure = self._start, self._facts.population, self._facts.pure
        terms = Terms.practical(receipt.cost * reserve(pure), population, start.typical_error)
        precision = population.max_rows / start.typical_error
        row = {
            "id": self._id,
            "release": receipt.release_id,
            "shared": self._request.shared,
            "closed": False,
            "columns": self._schema.model_dump_json(),
            "rows": start.hypothesis.rows,
            "typical_error": start.typical_error,
            "answer_units": UNITS * (math.sqrt(2) * precision if pure else precision**2 / 2),
            "reserve": str(terms.cost.amount),
            "updates": terms.updates,
            "first_threshold": terms.first_threshold,
            "last_threshold": terms.last_threshold,
        }
        connection.execute(sessions.insert().values(**row, **vars(Round.first(terms)), checks=0, answers=0, revision=0))
        connection.execute(session_arrays.insert(), self._arrays)
