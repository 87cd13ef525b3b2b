"""Budgets that agents share: within a step, between items, and between replicas."""

import asyncio
import os
import time

import pytest
import yaml

from kraftbot.demo.process import ServerProcess
from kraftbot.errors import Unavailable
from kraftbot.store import holds, tallies
from kraftbot.tasks.agents import budget, session
from tests.agents.model import TOKENS, Run, by_role
from tests.agents.rig import READ, finished, run_pull, toy
from tests.support.bot import Bot
from tests.support.chains import node, writes

pytestmark = pytest.mark.slow

DOLLAR_AN_ANSWER = {"prices": {"toy": {"input": 1000, "output": 0}}}


@pytest.fixture
def bot(idle_bot, give_key, monkeypatch):
    monkeypatch.setattr(budget, "RETRY_SECONDS", 0.05)
    give_key("ANTHROPIC")
    return idle_bot


@pytest.fixture
async def one_pull_each(bot, database_url, standin, tmp_path):
    """On PostgreSQL each goes to a replica of its own, and on SQLite both to the one server."""
    other = Bot(standin, tmp_path / "other")
    servers = [bot, other if database_url.startswith("postgresql") else bot]

    async def run(operator):
        for server in dict.fromkeys(servers):
            await server.start(operator, database_url=database_url)
        repo, pulls = await bot.repo(node("check", READ)), []
        for name, server in zip(("a.txt", "b.txt"), servers, strict=True):
            standin.webhook_url = f"{server.url}/webhooks/github"
            pulls.append(await repo.open_pull({name: "x\n"}))
            await standin.deliveries.settled()
        await bot.settle()
        assert all(list(server.home.glob("mirrors/*")) for server in servers)
        return [await bot.item(pull) for pull in pulls]

    yield run
    await other.stop()


def runaway(request):
    return Run("true") if request.turn < 20 else None


def self_limiting():
    limited = toy(budget_args="--limit {budget_usd}")
    limited["harnesses"]["toy"]["env"]["LIMIT"] = "{budget_usd}"
    return limited


def spent_today(bot):
    return bot.read(tallies.spent_today, time.time())


async def test_agents_of_one_step_share_the_items_budget(bot, model, monkeypatch):
    monkeypatch.setattr(session, "GRACE_SECONDS", 0.05)
    model.script = runaway
    await bot.start(toy())
    deaf = READ | {"id": "deaf", "env": {"WHEN_REFUSED": "sleep 60"}}
    pull = await run_pull(bot, node("check", READ, deaf), policy={"token_budget": 6 * TOKENS})

    assert [run["status"] for run in await finished(bot, pull)] == ["capped_out"] * 2
    assert len(model.requests) in (6, 7)
    assert (await bot.item(pull)).total_spent.tokens == len(model.requests) * TOKENS


async def test_all_items_share_the_daily_budget(bot, model, one_pull_each):
    both_running = asyncio.Barrier(2)

    async def script(request):
        if not request.turn:
            await both_running.wait()
        return runaway(request)

    model.script = script
    items = await one_pull_each(toy() | DOLLAR_AN_ANSWER | {"budget": {"daily_usd": 6}})

    assert all("budget is spent" in item.reason for item in items)
    assert len(model.requests) in (6, 7)
    assert sum(item.total_spent.cost_usd for item in items) == len(model.requests)
    assert await spent_today(bot) == len(model.requests)


async def test_clis_that_limit_themselves_are_not_promised_the_same_dollars(
    bot, model, one_pull_each
):
    model.script = by_role(review=f'sleep 0.5; echo "may spend $LIMIT"; {writes(cost_usd=9)}')
    await one_pull_each(self_limiting() | {"budget": {"daily_usd": 12}})

    limits = [request.text.splitlines()[-1] for request in model.requests if request.turn]
    assert limits == ["may spend 10.0000", "may spend 3.0000"]
    assert await bot.read(tallies.under, "held") == {}


async def test_a_wild_claim_of_cost_does_not_spend_everyones_day(bot, model):
    model.script = by_role(review=writes(cost_usd=1_000_000))
    await bot.start(toy())
    pull = await run_pull(bot)

    assert (await bot.item(pull)).total_spent.cost_usd == 1_000_000
    assert await spent_today(bot) == 10


async def test_what_an_outage_kept_out_of_the_day_is_counted_when_the_step_ends(
    bot, model, monkeypatch
):
    def refuse(*_):
        raise Unavailable("the database is unavailable")

    def script(request):
        monkeypatch.setattr(holds, "renew", refuse)
        return by_role(review=writes())(request)

    model.script = script
    await bot.start(self_limiting() | DOLLAR_AN_ANSWER)
    await run_pull(bot)
    assert await spent_today(bot) == len(model.requests) == 2


async def test_a_hold_is_renewed_while_its_agent_says_nothing(bot, model, monkeypatch):
    monkeypatch.setattr(holds, "LAPSE_SECONDS", 0.1)
    renewals = set()

    async def keep_it_waiting(request):
        async with asyncio.timeout(20):
            while len(renewals) < 3:
                renewals.update((await bot.read(tallies.under, "held until")).values())
                await asyncio.sleep(0.02)

    model.script = keep_it_waiting
    await bot.start(self_limiting())
    await run_pull(bot)
    assert len(renewals) == 3


async def test_a_step_that_a_crash_cuts_short_is_counted(bot, model, standin):
    key = {name: value for name, value in os.environ.items() if name.startswith("ANTHROPIC_")}
    server = ServerProcess(standin.environment | key | {"KRAFT_HOME": str(bot.home)})

    async def kill_after_two_answers(request):
        if request.turn == 2:
            server.process.kill()
        return Run("true")

    model.script = kill_after_two_answers
    bot.home.mkdir()
    (bot.home / "policy.yaml").write_text(yaml.safe_dump(self_limiting() | DOLLAR_AN_ANSWER))
    async with server:
        standin.webhook_url = f"{server.url}/webhooks/github"
        await (await bot.repo(node("check", READ))).open_pull({"a.txt": "x\n"})
        await asyncio.wait_for(server.process.wait(), 30)
    model.script = by_role(review=writes())
    await bot.start()
    await bot.settle()

    assert await spent_today(bot) == 2 + 2
    assert await bot.read(tallies.under, "held") == {}
