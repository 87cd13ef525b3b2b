"""The commands. Each imports what it needs when it runs, so that --help and start-up are quick."""

import gc
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from kraftbot.cli import item, view
from kraftbot.cli.common import Json, clear_errors, fail, import_logging, print_json, say, wait_for

app = typer.Typer(
    help="Measure, repair and judge pull requests.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.add_typer(view.app, name="view")
app.add_typer(item.app, name="item")

GC_THRESHOLD = 10_000
"""At Python's 700, collecting garbage takes over half the time of reading a large report."""

Sandbox = StrEnum("Sandbox", "auto bubblewrap docker host")
SchemaName = StrEnum("SchemaName", "chain library policy result")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        say(f"kraftbot {version('kraftbot')}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version)
    ] = False,
) -> None:
    gc.set_threshold(GC_THRESHOLD)


@app.command()
def serve() -> None:
    """Run the service. It is configured by the KRAFT_* environment variables."""
    import_logging()
    from kraftbot.service import logs
    from kraftbot.service.settings import load_settings
    from kraftbot.web.app import run_until_signalled

    logs.configure()
    with clear_errors():
        wait_for(run_until_signalled(load_settings()))


@app.command()
def run(
    chain: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Use this in place of .kraft/chain.yaml.")
    ] = None,
    base: Annotated[
        str | None,
        typer.Option(metavar="REF", help="Compare with this. By default, the main branch."),
    ] = None,
    sandbox: Annotated[Sandbox | None, typer.Option(help="host has no isolation.")] = None,
    as_json: Json = False,
) -> None:
    """Run the chain on this checkout. Your files are left alone; repairs land on a branch.

    Exits with 0 if it completed, 1 if it waits for a person, and 2 for bad configuration.
    """
    from kraftbot.cli import run as command

    name: Any = sandbox and sandbox.value
    raise typer.Exit(wait_for(command.run(chain, base, name, as_json)))


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The project.")] = Path(),
    force: Annotated[bool, typer.Option("--force", help="Replace an existing chain.")] = False,
) -> None:
    """Write a .kraft/chain.yaml with this project's own set-up, linters, fixers and tests."""
    from kraftbot.cli.init import command

    with clear_errors():
        command.init(folder, force=force)


@app.command()
def check(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="A project, or its .kraft folder.")
    ] = Path(),
    as_json: Json = False,
) -> None:
    """Validate a project's .kraft/ files. Exits with 2 if they are bad."""
    from kraftbot.cli import check as command

    with clear_errors():
        command.check(folder, as_json)


@app.command()
def move_database(
    address: Annotated[str, typer.Argument(metavar="URL", help="An empty PostgreSQL database.")],
) -> None:
    """Copy a stopped SQLite installation into PostgreSQL. Give its password in PGPASSWORD."""
    from kraftbot.cli import store

    counts = wait_for(store.move_database(address))
    say(f"Copied {counts['items']:,} items and {counts['blobs']:,} files.")
    say("Set KRAFT_DATABASE_URL to that address, and start the server.")


@app.command()
def doctor(as_json: Json = False) -> None:
    """Check this installation, and say how to mend it. Exits with 1 if something fails."""
    from kraftbot.cli import doctor as command

    raise typer.Exit(wait_for(command.doctor(as_json)))


@app.command()
def schema(name: SchemaName) -> None:
    """Print the JSON Schema of a file that kraftbot reads, for editors."""
    from kraftbot.cli.schemas import schema_of

    print_json(schema_of(name))


@app.command()
def demo() -> None:
    """Take a sample pull request through the real service, against a local stand-in for GitHub."""
    from kraftbot.demo.tour import tour

    if not wait_for(tour()):
        fail("The demo did not go through.", 1)
