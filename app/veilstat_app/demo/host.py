"""Runs a throwaway service for the tour."""

import socket
import tempfile
import threading
from pathlib import Path

import typer
import uvicorn
from pydantic import SecretStr

from veilstat_app.access.keys import new_key
from veilstat_app.demo.tour import set_up, tour
from veilstat_app.settings import Settings
from veilstat_app.startup import prepare


def host_demo(port: int, *, stay: bool) -> None:
    """Serve on loopback. No VEILSTAT_ setting can point the demo at a real database or cluster."""
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError:
        raise typer.BadParameter(f"port {port} is in use: choose another", param_hint="--port") from None
    typer.echo("Starting. The first start compiles the numeric kernels, which takes up to a minute.")
    from veilstat_app.server import create_app

    url, steward_key = f"http://127.0.0.1:{port}", new_key()
    with listener, tempfile.TemporaryDirectory(prefix="veilstat-demo-") as folder:
        settings = Settings.model_construct(
            data_dir=Path(folder), steward_key=SecretStr(steward_key), log_requests=False
        )
        prepare(settings)
        server = uvicorn.Server(uvicorn.Config(create_app(settings), log_level="warning"))
        serving = threading.Thread(target=server.run, args=([listener],))
        serving.start()
        try:
            analyst_key = set_up(url, steward_key)
            tour(url, analyst_key)
            typer.echo(f"\nDashboard      {url}/dashboard\nAPI            {url}/docs")
            typer.echo(f"Steward's key  {steward_key}\nAnalyst's key  {analyst_key}")
            if stay:
                typer.echo("\nServing until Ctrl-C, which erases the demo's data.")
                threading.Event().wait()
        except KeyboardInterrupt:
            pass
        finally:
            server.should_exit = True
            serving.join()
