"""kraftbot item, against a server that runs and one that does not."""

import asyncio
import os
import sys

import pytest

from tests.support.chains import gate, node, sh

pytestmark = pytest.mark.slow


async def kraftbot(bot, *args, **env):
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "kraftbot", *args),
        env=os.environ | {"KRAFT_HOME": str(bot.home), **env},
        stdout=asyncio.subprocess.PIPE,
    )
    return (await process.communicate())[0].decode()


@pytest.fixture
async def pull(bot):
    pull = await (await bot.repo(gate(), node("later", sh("unit", "true")))).open_pull({"a": "x"})
    await bot.settle()
    return pull


async def test_a_verb_wakes_a_running_server(bot, pull):
    assert await kraftbot(bot, "item", "approve", "acme/shop#1") == "acme/shop#1: active\n"
    await bot.github.until(lambda: pull.check_state == "success")


async def test_a_verb_waits_for_a_stopped_server(bot, pull):
    await bot.stop()
    assert "No server is running" in await kraftbot(bot, "item", "approve", "github:Acme/Shop#1")
    await bot.start()
    await bot.settle()
    assert pull.check_state == "success"


async def test_the_shell_completes_ids(bot, pull):
    asking = {
        "_KRAFTBOT_COMPLETE": "complete_bash",
        "COMP_WORDS": "kraftbot view show ac",
        "COMP_CWORD": "3",
    }
    assert await kraftbot(bot, **asking) == "acme/shop#1\n"
