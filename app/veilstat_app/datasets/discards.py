"""Erasing table files, even if the server dies on the way.

A file is erased only on the word of the database. One that the database merely doesn't know is left alone, because the
database may be a new or a restored one.
"""

import time

import sqlalchemy as sa

from veilstat_app.database import Database
from veilstat_app.datasets.storage import Storage
from veilstat_app.tables import discards


def discard(connection: sa.Connection, file: str | None, *, delay: float = 0) -> None:
    """Mark a file for erasing, unless it is reclaimed within `delay` seconds."""
    if file:
        connection.execute(discards.insert().values(file=file, due=time.time() + delay))


def reclaim(connection: sa.Connection, file: str) -> bool:
    """Take the mark off, if the file is not yet due."""
    safe = (discards.c.file == file) & (discards.c.due > time.time() + 60)
    return connection.execute(discards.delete().where(safe)).rowcount == 1


def erase_discarded(database: Database, storage: Storage) -> None:
    with database.reading() as connection:
        due = connection.scalars(sa.select(discards.c.file).where(discards.c.due <= time.time())).all()
    for file in due:
        storage.remove(file)
        with database.writing() as connection:
            connection.execute(discards.delete().where(discards.c.file == file))
