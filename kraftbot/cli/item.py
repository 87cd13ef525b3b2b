"""kraftbot item"""

from collections.abc import Callable
from typing import Annotated

import typer

from kraftbot.cli.common import ItemId, Json, fail, print_json, say, wait_for

app = typer.Typer(help="Command an item, as /kraft does in a comment.", no_args_is_help=True)

_BARE_VERBS = {
    "start": "Let an outsider's head run, or run the chain again with the current rules.",
    "approve": "Pass the waiting gate, for the current head.",
    "retry": "Run the stopped node again with fresh attempts, and rerun CI that broke.",
    "skip": "Pass the stopped node, and set its unpushed commits aside.",
    "pause": "Stop the running tasks. A repair's attempt is given back.",
    "resume": "Go on after a pause.",
    "push": "Push the commits that kraftbot holds.",
}
_WORDED_VERBS = {
    "reject": ("WHY", "Send the waiting gate back, with the reason as a steer."),
    "steer": ("TEXT", "Tell the next repair what to do, or answer a question."),
    "dismiss": ("TAG", "Retire a finding for this pull request."),
    "set-policy": ("KEY=VALUE", "Set the item's attempts, time or budget, such as max_attempts=5."),
}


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


for _verb, _help in _BARE_VERBS.items():
    app.command(_verb, help=_help)(_bare(_verb))
for _verb, (_metavar, _help) in _WORDED_VERBS.items():
    app.command(_verb, help=_help)(_worded(_verb, _metavar))


@app.command()
def abandon(
    id: ItemId,
    yes: Annotated[bool, typer.Option("--yes", help="Confirm it.")] = False,
    as_json: Json = False,
) -> None:
    """Stop working on the pull request, and drop its unpushed commits."""
    if not yes:
        fail("Abandoning drops the item's unpushed commits. Add --yes to confirm.")
    _obey(id, "abandon", "", as_json)
