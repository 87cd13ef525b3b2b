"""kraftbot init"""

from pathlib import Path

from kraftbot.chain.loading import FOLDER
from kraftbot.chain.operator import load_operator
from kraftbot.cli.common import say
from kraftbot.cli.init.parts import Part
from kraftbot.cli.init.survey import ECOSYSTEMS, survey
from kraftbot.cli.init.writing import chain_text
from kraftbot.errors import Misconfiguration
from kraftbot.service.settings import load_settings
from kraftbot.tasks.agents import load_agents

_BY_HAND = "Write .kraft/chain.yaml by hand; `kraftbot schema chain` lists its keys."


def init(folder: Path, *, force: bool) -> None:
    if not folder.is_dir():
        raise Misconfiguration(f"{folder} is not a folder.")
    existing = next((folder / FOLDER).glob("chain.y*ml"), None)
    if existing and not force:
        raise Misconfiguration(f"{existing} exists already. --force replaces it.")
    parts = _with_checks(folder, survey(folder))
    agents = load_agents(load_operator(load_settings().home.expanduser()).policy).available
    chain = existing or folder / FOLDER / "chain.yaml"
    chain.parent.mkdir(exist_ok=True)
    chain.write_text(chain_text(parts, agents=agents), "utf-8")

    say(f"Wrote {chain}.", fg="green")
    for part in parts:
        where = "" if part.folder == "." else f" in {part.folder}/"
        say(f"  {part.ecosystem}{where}: {', '.join(check.id for check in part.checks)}")
    if agents:
        say("A model key is set, so an agent reviews each change and repairs what is found.")
    else:
        say("It needs no model key. Its last lines say how to add an agent's review and repairs.")
    say("Next: try it with `kraftbot run`, and commit it to the default branch.")


def _with_checks(folder: Path, parts: list[Part]) -> list[Part]:
    if not parts:
        markers = ", ".join(markers[0] for markers in ECOSYSTEMS)
        raise Misconfiguration(
            f"Found no Python, Node, Go or Rust project in {folder.resolve()}: "
            f"it has none of {markers}. {_BY_HAND}"
        )
    if useful := [part for part in parts if part.checks]:
        return useful
    raise Misconfiguration(
        f"Found a {parts[0].ecosystem} project, but no tests and no configured linter. {_BY_HAND}"
    )
