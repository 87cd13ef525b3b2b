"""Signed deliveries a second, beside Probot and PR-Agent, which store nothing."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Sequence
from functools import partial
from statistics import median

from sqlalchemy import Connection, delete, func, select

from bench import floor, peers, workload
from bench.bot import KRAFTBOT, Bot, installed
from bench.figures import Row, interleaved
from bench.flood import Flood, Flooded, labelled
from bench.processes import serving
from kraftbot.store.queue import INBOX
from kraftbot.store.schema import deliveries, queue

_ROUNDS = 7
_PULLS = 20
_RUNNING = 4


async def flood_of(bot: Bot, action: str) -> Flood:
    """About pull requests that the bot serves, so that it has to act on what it is sent."""
    repo = await bot.repo(workload.loop(cycles=0))
    await bot.run_items(repo, _PULLS)
    payloads = [labelled(pull) | {"action": action} for pull in repo.pulls.values()]
    return Flood(bot.home.parent, payloads, bot.github.deliveries.secret)


async def stored(bot: Bot, flood: Flood) -> Flooded:
    """Flood the bot, and check that it kept all that it acknowledged."""
    assert bot.github.webhook_url
    before = await bot.db.read(_count)
    flooded = await flood.at(bot.github.webhook_url)
    if await bot.db.read(_count) - before < flooded.answered:
        raise RuntimeError("A delivery was acknowledged and not stored.")
    # It would take a minute to work through them, on the cores that the next contender needs.
    await bot.db.write(lambda db: db.execute(delete(queue).where(queue.c.lane == INBOX)))
    await bot.settle()
    return flooded


async def measure() -> AsyncIterator[Row]:
    async with (
        installed() as bot,
        bot.serving(),
        peers.probot(bot.github) as probot,
        peers.pr_agent(bot.github) as pr_agent,
        _forgetful(bot) as bare,
    ):
        flood, labels = await flood_of(bot, "synchronize"), await flood_of(bot, "labeled")
        own = [partial(stored, bot, each) for each in (flood, labels)]
        own.append(partial(_among_items, bot, flood))
        # PR-Agent would try to review a push, and it hangs up when it finds no GitHub.
        others = partial(flood.at, probot), partial(flood.at, bare), partial(labels.at, pr_agent)
        ours, hints, busy, theirs, unstored, slow = await interleaved(_ROUNDS, *own, *others)
    probots = ("Probot", _rate(theirs))
    yield Row("Deliveries of pushes, each queued", _rate(ours), "/s", probots, at_least=1.25)
    yield Row("The same", _rate(ours), "/s", ("PR-Agent", _rate(slow)), at_least=50)
    yield Row("The same", _rate(ours), "/s", ("aiohttp that only verifies", _rate(unstored)))
    yield Row("Their p99", _p99(ours), "ms", ("Probot", _p99(theirs)), at_most=1)
    among = f"Their p99 while {_RUNNING} items run cycles"
    yield Row(among, _p99(busy), "ms", ("Probot", _p99(theirs)), at_most=1)
    yield Row("Deliveries of labels, which share entries", _rate(hints), "/s", probots)


@contextlib.asynccontextmanager
async def _forgetful(bot: Bot) -> AsyncIterator[str]:
    argv = (
        KRAFTBOT.with_name("python"),
        "-P",
        floor.__file__,
        "{port}",
        bot.github.deliveries.secret,
    )
    async with serving(*argv, folder=bot.home.parent, env={}, health="/") as server:
        yield server.url


async def _among_items(bot: Bot, flood: Flood) -> Flooded:
    # Enough nodes to outlast the flood.
    nodes = [workload.loop(workload.MOST_CYCLES) | {"id": "loop"}]
    nodes += [workload.loop(cycles=0) | {"id": f"check{n}"} for n in range(20)]
    repo = await bot.repo(*nodes)
    running = asyncio.create_task(bot.run_items(repo, _RUNNING))
    await bot.github.until(lambda: any(pull.check for pull in repo.pulls.values()))
    began = time.time()
    flooded = await stored(bot, flood)
    if max(history[-1][1] for history in await running) < began + flooded.seconds:
        raise RuntimeError("The items ended before the flood did.")
    return flooded


def _count(db: Connection) -> int:
    return db.execute(select(func.count()).select_from(deliveries)).scalar_one()


def _rate(floods: Sequence[Flooded]) -> float:
    return median(flood.rate for flood in floods)


def _p99(floods: Sequence[Flooded]) -> float:
    return median(flood.p99 for flood in floods)
