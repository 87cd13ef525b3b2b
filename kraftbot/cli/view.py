"""kraftbot view"""

from dataclasses import asdict
from enum import StrEnum
from typing import Annotated

import typer

from kraftbot.cli.common import ItemId, Json, print_json, say, wait_for

app = typer.Typer(help="Read items, whether or not the server is running.", no_args_is_help=True)

Status = StrEnum("Status", "queued active waiting needs_human paused completed abandoned")


@app.command("list")
def list_items(
    status: Annotated[Status | None, typer.Option(help="Only items with this status.")] = None,
    as_json: Json = False,
) -> None:
    """List the items, first those that wait for a person."""
    from kraftbot.cli import report, store

    listed = wait_for(store.listing(status))
    if as_json:
        fields = ("status", "reason", "title", "head_sha", "updated_at")
        print_json([{"id": each.name, **{f: getattr(each, f) for f in fields}} for each in listed])
        return
    width = max((len(each.name) for each in listed), default=0)
    rows = (
        f"{each.name:{width}}  {each.status:11}  {report.timestamp(each.updated_at)}  "
        f"{' '.join((each.reason or each.title).split())[:80]}"
        for each in listed
    )
    say("\n".join(rows) or "There are no items.")


@app.command()
def show(id: ItemId, as_json: Json = False) -> None:
    """Show where an item stands, its findings, and what to do next."""
    from kraftbot.cli import report, store

    story = wait_for(store.story(id))
    if as_json:
        print_json({**report.as_json(story.item, story.events), "delays": story.delays})
        return
    report.show(story.item)
    for delay in story.delays:
        say(f"delayed: {delay}", fg="yellow")


@app.command()
def events(id: ItemId, as_json: Json = False) -> None:
    """Show all that has happened to an item."""
    from kraftbot.cli import report, store

    history = wait_for(store.story(id)).events
    if as_json:
        print_json([event.flat() for event in history])
    else:
        say("\n".join(map(report.event_line, history)))


@app.command()
def logs(
    id: ItemId,
    task: Annotated[
        str | None, typer.Option(help="Part of a task's path, or a session id.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Show what an item's tasks printed."""
    from kraftbot.cli import store
    from kraftbot.engine.logtext import plain_lines

    found = wait_for(store.logs(id, task))
    if as_json:
        print_json([asdict(each) for each in found])
        return
    for each in found:
        say(f"── {each.task} ({each.role}, session {each.session_id})", bold=True)
        say("\n".join(plain_lines(each.log)))


@app.command()
def patch(id: ItemId, as_json: Json = False) -> None:
    """Print an item's unpushed commits as one patch, for git apply."""
    from kraftbot.cli import store

    text = wait_for(store.patch(id))
    if as_json:
        print_json({"patch": text})
    else:
        typer.echo(text.encode(), nl=False)
