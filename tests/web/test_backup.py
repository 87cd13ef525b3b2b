"""The commands in docs/operations.md, word for word."""

import asyncio
import os
import re
from pathlib import Path

from tests.support.bot import key_of
from tests.web.visitor import CHECK, as_operator

MANUAL = Path(__file__).parents[2] / "docs/operations.md"


async def follow(heading, home, folder):
    commands = re.search(f"### {heading}\n.*?```sh\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    environment = os.environ | {"KRAFT_HOME": str(home)}
    shell = await asyncio.create_subprocess_exec("sh", "-ec", commands, cwd=folder, env=environment)
    assert await shell.wait() == 0


async def test_a_live_backup_restores_an_item_with_its_unpushed_commits(bot, tmp_path):
    pull = await (await bot.repo(CHECK, rules={"push": "ask"})).open_pull({"a.txt": "BAD\n"})
    await bot.settle()
    (held,) = (await bot.item(pull)).unpushed
    token = (bot.home / "dashboard-token").read_text()

    await follow("Back up", bot.home, tmp_path)
    assert (tmp_path / "kraftbot-backup").stat().st_mode & 0o777 == 0o700
    await bot.stop()
    bot.home = tmp_path / "another machine"
    await follow("Restore", bot.home, tmp_path)
    assert not (bot.home / "mirrors").exists()
    await bot.start()

    assert (bot.home / "dashboard-token").read_text() == token
    session = (await bot.events(pull, "task_started"))[0]["session_id"]
    assert (bot.home / f"run/logs/{session}.log").exists()
    assert "ready to apply" in (await as_operator(bot, f"/items/{key_of(pull)}")).text
    await bot.say(pull, "/kraft push")
    assert (pull.check.head_sha, pull.check_state) == (held.sha, "success")
