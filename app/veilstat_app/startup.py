"""What happens once, before any worker serves."""

from veilstat_app.access.keys import settle_steward_key
from veilstat_app.database import Database
from veilstat_app.settings import Settings


def prepare(settings: Settings) -> str | None:
    """Migrate the database and settle the steward's key. Returns the key if one had to be made."""
    database, key = Database(settings), settings.steward_key
    try:
        with database.starting() as connection:
            return settle_steward_key(connection, key.get_secret_value() if key else None)
    finally:
        database.engine.dispose()
