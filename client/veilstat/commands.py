"""The commands that call a running service. The key comes from the environment, where other users cannot read it."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import veilstat
from veilstat.columns import DECLARED

if TYPE_CHECKING:
    from pandas import DataFrame

commands = typer.Typer()
steward_command = commands.command(rich_help_panel="The steward's set-up, with VEILSTAT_URL and VEILSTAT_KEY")
analyst_command = commands.command(rich_help_panel="Questions, with VEILSTAT_URL and VEILSTAT_KEY")

Name = Annotated[str, typer.Argument(metavar="DATASET")]
File = Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="CSV or TSV, gzipped or not, or Parquet.")]
FileOptions = Annotated[
    list[str] | None, typer.Option("--read", metavar="NAME=VALUE", help="How to read the file, such as decimal=comma.")
]
Price = Annotated[float | None, typer.Option(show_default=False)]


@steward_command
def draft(file: File, read: FileOptions = None) -> None:
    """Print a draft schema for a file. Add bounds and categories to it from what is public."""
    with _connected() as client:
        _show_json({"columns": client.draft(file, **_options(read))})


@steward_command
def create(
    name: Name,
    file: File,
    schema: Annotated[typer.FileText, typer.Option(encoding="utf-8", help="A JSON file with the declaration.")],
    epsilon: Annotated[float, typer.Option(help="The dataset's budget for life.")],
    delta: float = 1e-6,
    discover: Annotated[float | None, typer.Option(help="Epsilon to pay for missing bounds and categories.")] = None,
    read: FileOptions = None,
) -> None:
    """Declare a dataset, set its budget and upload its file."""
    with _connected() as client:
        fields = json.load(schema)
        if not (isinstance(fields, dict) and isinstance(fields.get("columns"), dict) and fields.keys() <= {*DECLARED}):
            raise ValueError(f"The schema is a JSON object with columns, and no fields but {', '.join(DECLARED)}.")
        options = _options(read)
        created = client.create(
            name, file, epsilon=epsilon, delta=delta, discover=discover, file_options=options, **fields
        )
        _show_json(created.load_report)


@steward_command
def upload(name: Name, file: File, read: FileOptions = None) -> None:
    """Load a file as a dataset's next version."""
    with _connected() as client:
        _show_json(client.dataset(name).upload(file, **_options(read)))


@steward_command
def add_analyst(analyst: str) -> None:
    """Add an analyst, and print their key this once."""
    with _connected() as client:
        typer.echo(client.add_analyst(analyst))


@steward_command
def revoke_key(analyst: str) -> None:
    """Stop an analyst's key from working."""
    with _connected() as client:
        client.revoke_key(analyst)


@steward_command
def grant(name: Name, analyst: str, epsilon: Price = None, rho: Price = None, share: Price = None) -> None:
    """Set an analyst's limit on a dataset, as epsilon, rho or a share of the cap."""
    with _connected() as client:
        granted = client.dataset(name).grant(analyst, epsilon=epsilon, rho=rho, share=share)
        typer.echo(f"{analyst} can still spend {granted.remaining}")


@steward_command
def revoke(name: Name, analyst: str) -> None:
    """Take away an analyst's grant on a dataset."""
    with _connected() as client:
        client.dataset(name).revoke(analyst)


@analyst_command
def budget(name: Annotated[str | None, typer.Argument(metavar="[DATASET]")] = None) -> None:
    """Show what is spent and left, for one dataset or for all."""
    with _connected() as client:
        for dataset in [client.dataset(name)] if name else client.datasets():
            typer.echo(dataset.budget())


@analyst_command
def schema(name: Name) -> None:
    """Show a dataset's columns."""
    with _connected() as client:
        _show_table(client.dataset(name).schema().reset_index(names="column"))


@analyst_command
def query(
    name: Name,
    sql: str,
    epsilon: Price = None,
    accuracy: Annotated[float | None, typer.Option(help="The wanted 95% half-width, in place of a price.")] = None,
    quote: Annotated[bool, typer.Option("--quote", help="Show the price and the expected error only. Free.")] = False,
    csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
) -> None:
    """Answer one SQL query. Its cost goes to standard error."""
    price: Any = {"epsilon": epsilon, "accuracy": accuracy}
    with _connected() as client:
        dataset = client.dataset(name)
        if quote:
            _show_json(dataset.quote("queries", sql=sql, **price).model_dump())
            return
        answer = dataset.query(sql, **price)
        release = answer.attrs["release"]
        if csv:
            typer.echo(client.release_csv(release.id), nl=False)
        else:
            _show_table(answer)
        typer.echo("A stored answer, free" if release.replayed else f"Cost: {release.cost}", err=True)


@contextmanager
def _connected() -> Iterator["veilstat.Client"]:
    """A refusal ends the command with its text, and no traceback."""
    try:
        with veilstat.connect(retries=1, progress=sys.stderr.isatty()) as client:
            yield client
    except (veilstat.VeilstatError, ValueError) as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(1) from None


def _options(pairs: list[str] | None) -> dict[str, str]:
    return {name: value for name, _, value in (pair.partition("=") for pair in pairs or ())}


def _show_json(value: object) -> None:
    typer.echo(json.dumps(value, indent=2))


def _show_table(frame: "DataFrame") -> None:
    typer.echo(frame.to_string(index=False, na_rep=""))
