"""The `veilstat` command. Each command imports what it needs, so that the others start quickly."""

import os
from pathlib import Path
from typing import Annotated

import typer

from veilstat.commands import commands as client_commands

main = typer.Typer(
    help="Differentially private statistics and models, over REST.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
main.add_typer(client_commands)

Host = Annotated[str, typer.Option(help="The address to listen on.")]
Port = Annotated[int, typer.Option(min=1, max=65535, help="The port to listen on.")]
DataDir = Annotated[Path, typer.Option(envvar="VEILSTAT_DATA_DIR", help="Where tables, and SQLite's file, are kept.")]


@main.command()
def serve(
    host: Host = "127.0.0.1",
    port: Port = 8000,
    data_dir: DataDir = Path("veilstat-data"),
    workers: Annotated[int, typer.Option(min=1, help="The number of processes.")] = 1,
) -> None:
    """Migrate the database, then serve."""
    import uvicorn

    from veilstat_app.settings import Settings
    from veilstat_app.startup import prepare

    os.umask(0o077)
    os.environ["VEILSTAT_DATA_DIR"] = str(data_dir)
    if key := prepare(Settings()):
        typer.echo(f"The steward's key, shown only this once: {key}")
    typer.echo(f"Serving at http://{host}:{port}, with the dashboard at /dashboard")
    uvicorn.run(
        "veilstat_app.server:create_app",
        factory=True,
        host=host,
        port=port,
        workers=workers,
        log_level="warning",
        timeout_worker_healthcheck=120,
    )
