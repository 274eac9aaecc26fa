"""The `veilstat` command. Each command imports what it needs, so that the others start quickly."""

import os
from pathlib import Path
from typing import Annotated

import typer
from pydantic import SecretStr, ValidationError

from veilstat.commands import commands as client_commands
from veilstat_app.settings import Settings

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
    from veilstat_app.startup import prepare, serve_forever

    if key := prepare(_settings(data_dir)):
        typer.echo(f"The steward's key, shown only this once: {key}")
    typer.echo(f"Serving at http://{host}:{port}, with the dashboard at /dashboard")
    serve_forever(host, port, workers)


@main.command()
def demo(
    port: Port = 8000,
    stay: Annotated[bool, typer.Option("--stay/--exit", help="Keep serving after the tour, until Ctrl-C.")] = True,
) -> None:
    """Serve the Adult table from a temporary folder, and take a short tour of it."""
    from veilstat_app.demo.host import host_demo

    host_demo(port, stay=stay)


@main.command()
def reset_key(data_dir: DataDir = Path("veilstat-data")) -> None:
    """Replace a lost steward's key, and print the new one."""
    from veilstat_app.access.keys import new_key
    from veilstat_app.startup import prepare

    settings, key = _settings(data_dir), new_key()
    if settings.steward_key:
        raise typer.BadParameter("the key comes from VEILSTAT_STEWARD_KEY: change it there, and restart")
    if not (settings.database_url or data_dir.is_dir()):
        raise typer.BadParameter(f"{data_dir} is not a service's data folder", param_hint="--data-dir")
    prepare(settings.model_copy(update={"steward_key": SecretStr(key)}))
    typer.echo(f"The steward's key, shown only this once: {key}")


def _settings(data_dir: Path) -> Settings:
    """The settings, which worker processes read again from the environment."""
    os.umask(0o077)
    os.environ["VEILSTAT_DATA_DIR"] = str(data_dir)
    try:
        return Settings()
    except ValidationError as error:
        faults = (f"VEILSTAT_{str(fault['loc'][0]).upper()}: {fault['msg']}" for fault in error.errors())
        raise typer.BadParameter("; ".join(faults)) from None
