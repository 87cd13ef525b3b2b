"""kraftbot run"""

import logging
import time
from pathlib import Path

from kraftbot.chain.folder import check_files, read_folder
from kraftbot.chain.loading import FOLDER
from kraftbot.chain.operator import load_operator
from kraftbot.cli import report
from kraftbot.cli.common import print_json, say
from kraftbot.engine.history import sentence
from kraftbot.engine.turn import Event
from kraftbot.errors import Misconfiguration
from kraftbot.forges.local import Checkout
from kraftbot.sandbox.choose import SandboxName
from kraftbot.service import logs
from kraftbot.service.local import LocalRun, run_locally
from kraftbot.service.settings import load_settings
from kraftbot.tasks.agents import load_agents

_TOLD_BY_THE_REPORT = ("item_created", "item_stopped", "item_completed", "pushed")


async def run(
    chain: Path | None, base: str | None, sandbox: SandboxName | None, as_json: bool
) -> int:
    settings, checkout = load_settings(), Checkout(Path.cwd())
    logs.configure(logging.WARNING)
    operator = load_operator(settings.state)
    files = read_folder(checkout.root / FOLDER, chain)
    if check_files(files, operator, chain).shipped and not load_agents(operator.policy).available:
        raise Misconfiguration(
            "There is no .kraft/chain.yaml and no model key. Run `kraftbot init`."
        )
    head, (base_name, base_commit), edits = checkout.head(), checkout.base(base), checkout.edits()
    _introduce(checkout, base_name, unchanged=head == base_commit and not edits, edits=bool(edits))

    began = time.time()

    def progress(event: Event) -> None:
        if event.type not in _TOLD_BY_THE_REPORT:
            quiet = event.type.startswith("task_")
            say(f"{event.at - began:6.1f}s  {sentence(event)}", err=True, dim=quiet)

    local = LocalRun(checkout, base_commit, edits, files, sandbox or settings.sandbox)
    finished = await run_locally(settings, local, progress)
    item = finished.item
    if as_json:
        print_json({**report.as_json(item, finished.events), "branch": finished.branch})
    else:
        say(err=True)
        report.show(item)
        if finished.branch:
            where = (
                "on top of your uncommitted changes" if edits else f"git merge {finished.branch}"
            )
            say(f"\nThe repairs are on the branch {finished.branch} ({where}).", fg="green")
    if item.stop and item.stop.kind in ("config", "task_config"):
        return 2
    return 0 if item.status == "completed" else 1


def _introduce(checkout: Checkout, base: str, *, unchanged: bool, edits: bool) -> None:
    with_edits = ", with its uncommitted changes," if edits else ""
    say(f"Running {checkout.branch}{with_edits} against {base}.", err=True)
    if unchanged:
        say(
            "They are the same commit, so no file counts as changed. --base names another.",
            err=True,
        )
    if left_out := [path for path in checkout.untracked() if not path.startswith(f"{FOLDER}/")]:
        named = ", ".join(left_out[:3]) + (", …" if len(left_out) > 3 else "")
        say(f"Untracked files are left out until you `git add` them: {named}", err=True)
