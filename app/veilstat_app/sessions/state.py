"""A session's changing state, shared through the database by every process.

The guarantee needs each round's secret to meet at most one "above". So a comparison is made only while the session's
row is locked, and is committed before its outcome is used. Comparing first and locking only after a miss would not do:
many requests at once could then each learn "above" from one secret. Both outcomes run the same statement, so a commit
that fails, or a process that is killed before it, shows nothing and is as if the comparison had never been made. A
process killed after it has used up its round. Scans and fits happen outside the lock.
"""

import io
import threading
from collections import OrderedDict
from collections.abc import Callable, Mapping

import numpy as np
import sqlalchemy as sa

from veilstat_app.database import Database
from veilstat_app.problems import Conflict
from veilstat_app.sessions.records import Session
from veilstat_app.sessions.tables import session_arrays, sessions
from veilstat_core.arrays import Array
from veilstat_core.data.rows import Rows
from veilstat_core.oracles.pmw.hypothesis import Hypothesis
from veilstat_core.oracles.pmw.terms import Round

WEIGHTS = "=weights"
"""No column's name has an equals sign."""
CACHED_HYPOTHESES = 8

_THIS = sessions.c.id == sa.bindparam("session")
_ROUND = sa.select(sessions.c.misses, sessions.c.secret).where(_THIS).with_for_update(key_share=True)
_CHECKED = (
    sessions.update()
    .where(_THIS)
    .values(checks=sessions.c.checks + 1, answers=sessions.c.answers + sa.bindparam("first", type_=sa.Integer))
)

_cache: OrderedDict[str, tuple[int, Hypothesis]] = OrderedDict()
_cache_lock = threading.Lock()


class StoredState:
    """The `State` of `veilstat_core.oracles.pmw.oracle`, for one request."""

    def __init__(self, database: Database, session: Session) -> None:
        self._database, self._session, self._first = database, session, True
        self.terms, self.misses = session.terms, session.misses
        self._revision, self.hypothesis = load_hypothesis(database, session, session.revision)

    def compare(self, distance: int) -> tuple[int, bool] | None:
        which = {"session": self._session.id}
        with self._database.writing() as connection:
            before = Round(*connection.execute(_ROUND, which).one())
            if before.misses >= self.terms.updates:
                self.misses = before.misses
                return None
            after = before.after(distance, self.terms)
            connection.execute(_CHECKED, which | vars(after) | {"first": int(self._first)})
        self.misses, self._first = after.misses, False
        return before.misses, after.misses > before.misses

    def revise(self, change: Callable[[Hypothesis], Hypothesis]) -> None:
        """Each lost race is another request's update, and those are few, so the loop ends."""
        session = self._session
        while (changed := change(self.hypothesis)) is not self.hypothesis:
            arrays = packed(session.id, {WEIGHTS: changed.weights})
            unchanged = (sessions.c.id == session.id) & (sessions.c.revision == self._revision)
            with self._database.writing() as connection:
                if connection.execute(sessions.update().where(unchanged).values(revision=self._revision + 1)).rowcount:
                    connection.execute(session_arrays.delete().filter_by(session=session.id, name=WEIGHTS))
                    connection.execute(session_arrays.insert(), arrays)
                    self._revision, self.hypothesis = self._revision + 1, changed
                    return
            self._revision, self.hypothesis = load_hypothesis(self._database, session, self._revision + 1)


def load_hypothesis(database: Database, session: Session, revision: int) -> tuple[int, Hypothesis]:
    """The hypothesis at that revision or a later one, with its number."""
    with _cache_lock:
        known = _cache.get(session.id)
    if known is None or known[0] < revision:
        stored = sa.select(sessions.c.revision, session_arrays.c.name, session_arrays.c.content)
        stored = stored.join_from(sessions, session_arrays).where(sessions.c.id == session.id)
        with database.reading() as connection:
            found = connection.execute(stored.where(session_arrays.c.name == WEIGHTS) if known else stored).all()
        if not found:
            raise Conflict(f"Session {session.id} is closed, and its hypothesis is erased.")
        arrays = {row.name: np.load(io.BytesIO(row.content)) for row in found}
        weights = arrays.pop(WEIGHTS)
        points = known[1].points if known else Rows({name: arrays[name] for name in session.schema.columns})
        known = found[0].revision, Hypothesis(points, weights, session.rows)
    with _cache_lock:
        _cache[session.id] = known
        _cache.move_to_end(session.id)
        if len(_cache) > CACHED_HYPOTHESES:
            _cache.popitem(last=False)
    return known


def packed(session_id: str, arrays: Mapping[str, Array]) -> list[dict[str, object]]:
    """Rows for `session_arrays`."""

    def content(array: Array) -> bytes:
        np.save(sink := io.BytesIO(), array)
        return sink.getvalue()

    return [{"session": session_id, "name": name, "content": content(array)} for name, array in arrays.items()]
