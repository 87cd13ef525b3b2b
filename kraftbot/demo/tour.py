"""`kraftbot demo`: one pull request from opening to merge, with a maintainer played for you."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from kraftbot.demo import sample
from kraftbot.demo.github import StandIn
from kraftbot.demo.github.pull import PullRequest
from kraftbot.demo.narrator import Narrator
from kraftbot.demo.process import ServerProcess
from kraftbot.errors import Misconfiguration

_TOOLS = ("ruff", "pytest")
_PATIENCE_SECONDS = 120


async def tour() -> bool:
    with tempfile.TemporaryDirectory(prefix="kraftbot-demo-") as scratch:
        path = (
            f"{_folder_with_tools(Path(scratch))}{os.pathsep}{os.environ.get('PATH', os.defpath)}"
        )
        own = {"KRAFT_HOME": f"{scratch}/home", "PATH": path}
        async with StandIn() as github, ServerProcess(github.environment | own) as server:
            github.webhook_url = f"{server.url}/webhooks/github"
            repo = await github.create_repo("acme/shop", sample.PROJECT)
            pull = await repo.open_pull(sample.CHANGE, title="Charge for shipping")
            try:
                await _play(github, pull)
            except TimeoutError as timeout:
                print(timeout, *server.log[-20:], sep="\n", file=sys.stderr)
                return False
            return True


async def _play(github: StandIn, pull: PullRequest) -> None:
    narrator = Narrator(pull)

    async def until(happened: Callable[[], object]) -> None:
        async def look() -> bool:
            is_so = bool(happened())
            await narrator.catch_up()
            return is_so

        await github.until(look, _PATIENCE_SECONDS)

    def check_says(words: str) -> bool:
        return bool(pull.check and words in (pull.check.title or ""))

    narrator.heading(f"{pull.repo.name}#{pull.number} is opened: {pull.title}")
    await until(lambda: check_says("Stuck in test"))
    narrator.heading("A maintainer answers in the failing test's thread")
    await pull.reply(pull.threads[-1], sample.STEER)
    await until(lambda: check_says("Waiting for approval"))
    narrator.heading("The maintainer approves")
    await pull.approve()
    await until(lambda: pull.merged and all("⏳" not in each.body for each in pull.bot_comments))
    narrator.show_summary()
    narrator.heading("Merged")


def _folder_with_tools(scratch: Path) -> Path:
    beside_us = Path(sys.executable).parent
    if all(shutil.which(tool, path=beside_us) for tool in _TOOLS):
        return beside_us
    print(f"Installing {' and '.join(_TOOLS)} for the sample project…", file=sys.stderr)
    venv = scratch / "tools"
    try:
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
        subprocess.run([venv / "bin/pip", "install", "--quiet", *_TOOLS], check=True)
    except subprocess.CalledProcessError:
        raise Misconfiguration(f"Install {' and '.join(_TOOLS)} beside kraftbot first.") from None
    return venv / "bin"
