"""Answering a job through a session."""

from collections.abc import Callable

import sqlalchemy as sa

from veilstat_app.datasets.records import Dataset
from veilstat_app.problems import Conflict, NotAllowed
from veilstat_app.releases.job import Job, Result
from veilstat_app.services import Services
from veilstat_app.sessions.records import Session, find_session
from veilstat_app.sessions.state import StoredState
from veilstat_core.data.table import Table
from veilstat_core.errors import Invalid
from veilstat_core.oracles.pmw.hypothesis import HypothesisOracle
from veilstat_core.oracles.pmw.oracle import PmwOracle
from veilstat_core.oracles.watched import Watched
from veilstat_core.queries.totals import Count, TotalsQuery

ATTEMPTS = 3
"""How often a long job is solved before its result is given as unverified."""


def usable_session(connection: sa.Connection, dataset: Dataset, caller: str, session_id: str, job: Job) -> Session:
    """The session, if it is open to this caller and holds the job's columns. It refuses before anything is stored."""
    session = find_session(connection, dataset, caller, session_id)
    if not session.shared and session.owner != caller:
        raise NotAllowed(f"Session {session_id} belongs to {session.owner}, and only they may use up its updates.")
    if session.closed or session.outdated:
        reason = "was closed" if session.closed else "closed when the table was replaced"
        raise Conflict(f"Session {session_id} {reason}. Open a new one.")
    if outside := sorted(job.columns - session.schema.columns.keys()):
        raise Invalid(
            f"The session does not hold {', '.join(map(repr, outside))}. It holds "
            f"{', '.join(map(repr, session.schema.columns))}. Open one with more columns, or ask with a price."
        )
    return session


def answer_in_session(
    services: Services, session: Session, table: Table, job: Job, watch: Callable[[float], None]
) -> Result:
    """The job's result with `verified`. Every change to the session is committed before this returns."""
    state, population = StoredState(services.database, session), session.dataset.facts.population
    if job.long:
        for _ in range(ATTEMPTS):
            result = job.run(Watched(HypothesisOracle(state.hypothesis, population), watch))
            oracle, witness = PmwOracle(table, population, state), job.witness(result)
            if witness is not None:
                oracle.ask(witness, 1)
            if not oracle.missed:
                break
        verified = witness is not None and oracle.verified and not oracle.missed
        if witness is not None and verified:
            # A model has no interval to show that a check was too loose to tell it from any other.
            fitted = state.hypothesis.sums(TotalsQuery([Count()], where=witness.where), population)[0]
            verified = bool(oracle.tolerance < fitted)
    else:
        oracle = PmwOracle(table, population, state)
        result = job.run(Watched(oracle, watch))
        verified = oracle.verified
    left = state.terms.updates - state.misses
    return result | {"verified": verified, "tolerance": oracle.tolerance if verified else None, "updates_left": left}
