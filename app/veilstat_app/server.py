"""The web application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI
from threadpoolctl import threadpool_limits

from veilstat_app import operations
from veilstat_app.access import routes as access
from veilstat_app.collections import routes as collections
from veilstat_app.dashboard import routes as dashboard
from veilstat_app.datasets import routes as datasets
from veilstat_app.files import routes as files
from veilstat_app.gate import Gate
from veilstat_app.halfspaces import routes as halfspaces
from veilstat_app.ledger import routes as ledger
from veilstat_app.means import routes as means
from veilstat_app.minimizations import routes as minimizations
from veilstat_app.problems import DOCUMENTED, answer_with_problems
from veilstat_app.releases import routes as releases
from veilstat_app.releases.desk import finish_background_work
from veilstat_app.releases.intake import Intake
from veilstat_app.services import Services
from veilstat_app.sessions import routes as sessions
from veilstat_app.settings import Settings
from veilstat_app.sql import routes as sql

SET_UP = (access, datasets, files, ledger)
ANSWERS = (sql, means, minimizations, halfspaces, sessions, collections)
SHUTDOWN_SECONDS = 8


def create_app(settings: Settings | None = None) -> FastAPI:
    """One worker's application, on a database that `veilstat_app.startup.prepare` has migrated."""
    services = Services(settings or Settings())

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        # Scans already use every core, and BLAS threads that spin beside them slow both down.
        with services.leases.tended(), threadpool_limits(1):
            yield
            await finish_background_work(services, SHUTDOWN_SECONDS)
        services.database.engine.dispose()

    app = FastAPI(
        title="Veilstat",
        summary="Differentially private statistics, mean vectors and convex models.",
        version=version("veilstat"),
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        # OpenTelemetry would export exceptions' messages, which may quote a cell.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.services, app.state.intake = services, Intake(services)
    answer_with_problems(app)
    app.add_middleware(Gate, settings=services.settings)
    # Routes are tried in order, so the busiest come first.
    for feature in (*ANSWERS, releases, *SET_UP, dashboard, operations):
        app.include_router(feature.router, responses=DOCUMENTED)
    return app
