"""kraftbot item"""

from collections.abc import Callable
from typing import Annotated

import typer

from kraftbot.cli.common import ItemId, Json, fail, print_json, say, wait_for
from kraftbot.conversation.usage import COMMANDS

app = typer.Typer(help="Command an item, as /kraft does in a comment.", no_args_is_help=True)

# The command line has `view show` and `--help` for the first two, and confirms the third.
_NOT_PLAIN = ("status", "help", "abandon")


def _obey(id: str, verb: str, text: str, as_json: bool) -> None:
    from kraftbot.cli import store

    obeyed = wait_for(store.command(id, verb, text))
    item = obeyed.item
    if as_json:
        print_json(
            {
                "id": item.name,
                "status": item.status,
                "reason": item.reason,
                "refusal": obeyed.refusal,
            }
        )
    if obeyed.refusal:
        fail(obeyed.refusal, 1)
    if as_json:
        return
    say(f"{item.name}: {item.status}" + (f" ({item.reason})" if item.reason else ""))
    if item.pull.repo.forge == "local":
        if item.job:
            say("`kraftbot run` in its checkout goes on from here.")
    elif not obeyed.heard:
        say("No server is running here. It takes this up when it starts.")


def _bare(verb: str) -> Callable[..., None]:
    def command(id: ItemId, as_json: Json = False) -> None:
        _obey(id, verb, "", as_json)

    return command


def _worded(verb: str, metavar: str) -> Callable[..., None]:
    def command(
        id: ItemId,
        words: Annotated[list[str], typer.Argument(metavar=metavar)],
        as_json: Json = False,
    ) -> None:
        _obey(id, verb, " ".join(words), as_json)

    return command


for _usage, _help in COMMANDS.items():
    _verb, _, _words = _usage.partition(" ")
    if _verb not in _NOT_PLAIN:
        _command = _worded(_verb, _words.strip("<>").upper()) if _words else _bare(_verb)
        app.command(_verb, help=f"{_help}.")(_command)


@app.command(help=f"{COMMANDS['abandon']}.")
def abandon(
    id: ItemId,
    yes: Annotated[bool, typer.Option("--yes", help="Confirm it.")] = False,
    as_json: Json = False,
) -> None:
    if not yes:
        fail("Abandoning drops the item's unpushed commits. Add --yes to confirm.")
    _obey(id, "abandon", "", as_json)
