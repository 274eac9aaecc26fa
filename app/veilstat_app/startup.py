"""What happens once, before any worker serves."""

import gc
import os
import tempfile

import uvicorn
from starlette.types import ASGIApp

from veilstat_app.access.keys import settle_steward_key
from veilstat_app.database import Database
from veilstat_app.metrics import SHARED_FOLDER
from veilstat_app.settings import Settings


def prepare(settings: Settings) -> str | None:
    """Migrate the database and settle the steward's key. Returns the key if one had to be made."""
    database, key = Database(settings), settings.steward_key
    try:
        with database.starting() as connection:
            return settle_steward_key(connection, key.get_secret_value() if key else None)
    finally:
        database.engine.dispose()


def serve_forever(host: str, port: int, workers: int) -> None:
    with tempfile.TemporaryDirectory(prefix="veilstat-metrics-") as folder:
        if workers > 1:
            os.environ[SHARED_FOLDER] = folder
        uvicorn.run(
            f"{__name__}:worker_app",
            factory=True,
            host=host,
            port=port,
            workers=workers,
            log_level="warning",
            # A first start compiles the kernels, which must not be taken for a hung worker.
            timeout_worker_healthcheck=120,
        )


def worker_app() -> ASGIApp:
    """Imports make many objects that live for good, and the garbage collector is kept from visiting them."""
    gc.disable()
    from veilstat_app.server import create_app

    app = create_app()
    gc.freeze()
    gc.enable()
    return app
