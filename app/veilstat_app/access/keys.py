"""Bearer keys. Only their hashes are stored; a made key has 256 random bits, so a fast hash is enough."""

import hashlib
import secrets
import time
from collections.abc import Sequence

import sqlalchemy as sa

from veilstat_app.batches import Batches
from veilstat_app.database import Database
from veilstat_app.problems import Unknown
from veilstat_app.tables import callers

STEWARD = "steward"
"""The steward's name in the ledger. No analyst can take it."""

_HOLDER = sa.select(callers.c.name).where(callers.c.key_hash == sa.bindparam("hash"))
_HOLDERS = sa.select(callers.c.key_hash, callers.c.name).where(callers.c.key_hash.in_(sa.bindparam("hashes")))


def new_key() -> str:
    return "vs_" + secrets.token_urlsafe(32)


def hashed(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()


class Keyring:
    """Finds whose a key is, for the event loop. Every request asks the database, so a revocation holds at once."""

    def __init__(self, database: Database) -> None:
        self._database, self._batches = database, Batches(self._holders)

    async def holder(self, key: str) -> str | None:
        if not self._database.sqlite:
            return await self._batches.outcome(hashed(key))
        # SQLite's readers wait for nobody, so there it needs no thread.
        with self._database.reading() as connection:
            name: str | None = connection.scalar(_HOLDER, {"hash": hashed(key)})
        return name

    def _holders(self, hashes: Sequence[str]) -> list[str | None]:
        with self._database.reading() as connection:
            names = dict(connection.execute(_HOLDERS, {"hashes": hashes}).all())
        return [names.get(key_hash) for key_hash in hashes]


def enrol(connection: sa.Connection, name: str, key: str) -> None:
    connection.execute(callers.insert().values(name=name, key_hash=hashed(key), created_at=time.time()))


def require_analyst(connection: sa.Connection, name: str) -> None:
    if name == STEWARD or connection.scalar(sa.select(callers.c.name).where(callers.c.name == name)) is None:
        raise Unknown(f"There is no analyst {name!r}. Add them with POST /v1/analysts.")


def shown_to(caller: str, whose: sa.ColumnElement[str]) -> sa.ColumnElement[bool]:
    """The steward sees everyone's rows, and an analyst their own."""
    return sa.true() if caller == STEWARD else whose == caller


def replace_key(connection: sa.Connection, name: str, key: str | None) -> bool:
    """Revoke a caller's key, and give them `key` if there is one. Returns whether the caller exists."""
    change = callers.update().where(callers.c.name == name).values(key_hash=key and hashed(key))
    return connection.execute(change).rowcount == 1


def settle_steward_key(connection: sa.Connection, configured: str | None) -> str | None:
    """Store the configured key. On a first start without one, make a key and return it to be shown once."""
    key = configured or new_key()
    if connection.scalar(sa.select(callers.c.name).where(callers.c.name == STEWARD)) is None:
        enrol(connection, STEWARD, key)
        return None if configured else key
    if configured:
        replace_key(connection, STEWARD, configured)
    return None
