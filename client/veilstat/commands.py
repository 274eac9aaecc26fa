"""The commands that call a running service."""

import typer

commands = typer.Typer()
