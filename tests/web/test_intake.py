"""The webhook's answers."""

import io
import json
import sqlite3

import aiohttp
import pytest

from kraftbot.demo.process import ServerProcess
from kraftbot.errors import Misconfiguration
from tests.support.chains import node, sh
from webhooks.signature import sign

PUSH = json.dumps(
    {
        "ref": "refs/heads/main",
        "repository": {"id": 1, "full_name": "acme/shop", "default_branch": "main"},
    }
).encode()


async def post(bot, body, event="push", guid="1", signature=...):
    headers = {
        "X-GitHub-Event": event,
        "X-GitHub-Delivery": guid,
        "Content-Type": "application/json",
    }
    if signature is ...:
        signature = sign(body, bot.github.deliveries.secret.encode())
    if signature:
        headers["X-Hub-Signature-256"] = signature
    async with aiohttp.request(
        "POST", bot.github.webhook_url, data=io.BytesIO(body), headers=headers
    ) as response:
        return response.status


def stored(bot):
    with sqlite3.connect(bot.home / "kraftbot.db") as db:
        return [id for (id,) in db.execute("SELECT id FROM deliveries")]


async def test_a_delivery_is_on_disk_before_its_202_and_only_once(bot):
    assert (await post(bot, PUSH), stored(bot)) == (202, ["github 1"])
    assert (await post(bot, PUSH), stored(bot)) == (202, ["github 1"])


async def test_what_is_not_stored(bot):
    assert await post(bot, PUSH, signature=None) == 401
    assert await post(bot, PUSH, signature=sign(PUSH, b"another secret")) == 401
    assert await post(bot, b"{not json") == 400
    assert await post(bot, b"{}") == 400
    assert await post(bot, b"{}", event="star") == 202
    assert await post(bot, b" " * (25 * 2**20 + 1)) == 413
    assert stored(bot) == []


async def test_a_large_delivery_within_the_limit_is_taken(bot):
    assert await post(bot, PUSH + b" " * 20_000_000) == 202


async def test_health(bot):
    async with aiohttp.request("GET", f"{bot.url}/healthz") as response:
        assert (response.status, await response.json()) == (200, {"status": "ok"})


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"KRAFT_GITHUB_WEBHOOK_SECRET": ""}, "KRAFT_GITHUB_WEBHOOK_SECRET must be set"),
        ({"KRAFT_SANDBOX": "host"}, "KRAFT_SANDBOX"),
        ({"PATH": "/nonexistent", "DOCKER_HOST": "unix:///nonexistent"}, "bubblewrap"),
    ],
    ids=["unsigned", "on-the-host", "no-sandbox"],
)
async def test_serve_will_not_start_unsafely(standin, tmp_path, settings, said):
    with pytest.raises(Misconfiguration, match=said):
        await ServerProcess(standin.environment | {"KRAFT_HOME": str(tmp_path)} | settings).start()


async def test_a_run_of_hints_shares_its_looks_at_the_forge(bot):
    repo = await bot.repo(node("check", sh("unit", "true")))
    pull = await repo.open_pull({"a.txt": "x"})
    await bot.settle()
    before = len(bot.github.requests)
    # A run begins when one hint waits behind another, and a server that keeps up never sees that.
    bot.github.faults.fail(match="GET .*/pulls/1$")
    for run in (range(2), range(2, 50)):
        for number in run:
            await pull.label(f"label {number}")
        await bot.settle()
    assert len((await bot.item(pull)).pull.labels) == 50
    assert len(bot.github.requests) - before < 15
