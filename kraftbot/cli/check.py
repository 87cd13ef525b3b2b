"""kraftbot check"""

from pathlib import Path

import typer

from kraftbot.chain.errors import ConfigError, Place
from kraftbot.chain.folder import read_folder
from kraftbot.chain.loading import FOLDER, Rules, load_rules
from kraftbot.chain.operator import load_operator
from kraftbot.chain.stages import every_task
from kraftbot.cli.common import BAD_CONFIGURATION, print_json, say
from kraftbot.service.settings import load_settings


def check(given: Path, as_json: bool) -> None:
    try:
        rules = _load(given)
    except ConfigError as error:
        if not as_json:
            raise
        errors = [
            {"file": at.file, "line": at.line, "message": text} for at, text in error.problems
        ]
        print_json({"valid": False, "errors": errors})
        raise typer.Exit(BAD_CONFIGURATION) from None
    if as_json:
        print_json(
            {
                "valid": True,
                "errors": [],
                **rules.model_dump(mode="json", include={"chain", "policy"}),
            }
        )
        return
    say(
        f"{'The shipped chain' if rules.shipped else 'Chain'} {rules.chain.id} is valid.",
        fg="green",
    )
    for node in rules.chain.nodes:
        say(f"{node.id} ({node.kind})")
        for placed in {placed.path: placed for placed in every_task(node)}.values():
            say(f"  {placed.path} ({placed.task.kind})")


def _load(given: Path) -> Rules:
    is_the_folder = given.resolve().name == FOLDER or any(given.glob("chain.y*ml"))
    folder = given if is_the_folder and not (given / FOLDER).is_dir() else given / FOLDER
    if not folder.is_dir():
        raise ConfigError(
            (Place(str(folder)), "There is no such folder. `kraftbot init` writes one.")
        )
    return load_rules(read_folder(folder), load_operator(load_settings().home.expanduser()))
