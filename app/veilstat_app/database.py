"""Connections and transactions, alike on SQLite and PostgreSQL."""

import fcntl
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from veilstat_app.settings import Settings

_MIGRATION_LOCK = 0x5645494C
_ENGINE = {"hide_parameters": True, "pool_use_lifo": True}


class Database:
    def __init__(self, settings: Settings) -> None:
        settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._lock_file: Path = settings.data_dir / "start.lock"
        if settings.database_url:
            url = sa.make_url(settings.database_url.get_secret_value())
        else:
            url = sa.URL.create("sqlite", database=str(settings.data_dir.resolve() / "veilstat.db"))
        self.sqlite = url.get_backend_name() == "sqlite"
        # SQLite has one writer. Threads that queue here skip its sleep-and-retry wait.
        self._writer: AbstractContextManager[Any] = threading.Lock() if self.sqlite else nullcontext()
        if self.sqlite:
            options = {"timeout": 30, "isolation_level": None}
            self.engine = sa.create_engine(url, connect_args=options, pool_size=64, max_overflow=-1, **_ENGINE)
            sa.event.listen(self.engine, "connect", _prepare_sqlite)
        else:
            url = url.set(drivername="postgresql+psycopg")
            self.engine = sa.create_engine(url, pool_size=10, pool_pre_ping=True, **_ENGINE)

    def reading(self) -> sa.Connection:
        """A connection for reads. Each statement sees all that was committed before it."""
        return self.engine.connect()

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """One transaction, on disk by the time the block ends. Keep it short, and never nest it.

        SQLite locks the whole database at once. PostgreSQL locks rows, so read with `with_for_update` what you rely on.
        """
        with self._writer, self.engine.begin() as connection:
            if self.sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    @contextmanager
    def starting(self) -> Iterator[sa.Connection]:
        """A transaction that excludes every other starting server, in which the layout is up to date."""
        with self._lock_file.open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            with self.writing() as connection:
                if not self.sqlite:
                    connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
                migrate(connection)
                yield connection


def migrate(connection: sa.Connection, revision: str = "head") -> None:
    from alembic import command, config

    alembic = config.Config(attributes={"connection": connection})
    alembic.set_main_option("script_location", "veilstat_migrations:.")
    command.upgrade(alembic, revision)


def _prepare_sqlite(connection: Any, _: object) -> None:
    for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"):
        connection.execute(f"PRAGMA {pragma}")
