"""What 10,000 items cost while they wait."""

import asyncio
import copy
import json
from collections.abc import AsyncIterator, Iterable, Sequence
from functools import partial
from statistics import median

from sqlalchemy import Connection, insert, select

from bench import workload
from bench.bot import Bot, installed
from bench.figures import Row, interleaved
from bench.processes import Server, until
from bench.reactions import NO_SETTLING, WAITING_CHAIN
from kraftbot.demo.github import PullRequest, Repository
from kraftbot.store import schema
from tests.support.bot import key_of

_ITEMS = 10_000
_IDLE_SECONDS = 10
_ROUNDS = 15
# Two equal servers differ by about this much from run to run.
_NOISE = 1.1


async def measure() -> AsyncIterator[Row]:
    async with installed() as full, installed() as empty:
        await fill(full, _ITEMS)
        async with full.serving() as server, empty.serving():
            yield Row(
                f"CPU to catch up with {_ITEMS:,} waiting items", await _catch_up(server), "s"
            )
            before = server.cpu_seconds()
            await asyncio.sleep(_IDLE_SECONDS)
            share = (server.cpu_seconds() - before) / _IDLE_SECONDS
            yield Row("A core's share while they wait", share, "%", at_most=0.01)
            loop = workload.loop(cycles=1)
            contenders = [partial(_new_item, bot, await bot.repo(loop)) for bot in (full, empty)]
            among, alone = map(median, await interleaved(_ROUNDS, *contenders))
    yield Row("A new item among them", among, "ms", ("among none", alone), at_most=_NOISE)


async def fill(bot: Bot, count: int) -> None:
    """Run one item until it waits for CI and one until it waits at a gate, and copy those."""
    async with bot.serving():
        repo = await bot.repo(*WAITING_CHAIN, rules=NO_SETTLING)
        models = [await repo.open_pull({"a.txt": text}) for text in ("CI", "gate")]
        await models[0].start_workflow()
        await (await models[1].start_workflow()).finish()
        await bot.settle()
    for first, model in enumerate(models, start=len(models) + 1):
        await multiply(bot, model, range(first, count + 1, 2))


async def multiply(bot: Bot, model: PullRequest, numbers: Iterable[int]) -> None:
    """Copy a pull request under these numbers, on the forge and in the database."""
    twins = {number: copy.copy(model) for number in numbers}
    for number, twin in twins.items():
        twin.number = number
    model.repo.pulls |= twins
    await bot.db.write(_copy_item, model, list(twins.values()))


def _copy_item(db: Connection, model: PullRequest, twins: Sequence[PullRequest]) -> None:
    """With its events, its alarm and its record of the conversation."""
    columns = schema.items.c.key, schema.queue.c.subject
    for key in (*columns, schema.events.c.item_key, schema.displays.c.item_key):
        rows = db.execute(select(key.table).where(key == key_of(model))).mappings()
        originals = [{name: row[name] for name in row if name != "id"} for row in rows]
        copies = [_for(twin, row) | {key.name: key_of(twin)} for twin in twins for row in originals]
        if copies:
            db.execute(insert(key.table), copies)


def _for(twin: PullRequest, row: workload.Json) -> workload.Json:
    if "repo_key" not in row:
        return row
    state = json.loads(row["state"])
    state["pull"]["number"] = twin.number
    text = json.dumps(state, separators=(",", ":"))
    return row | {"state": text, "name": f"{twin.repo.name}#{twin.number}"}


async def _catch_up(server: Server) -> float:
    """The CPU time of comparing every item with the forge and cleaning, as it does each hour."""
    readings = [server.cpu_seconds()]

    async def is_idle() -> bool:
        readings.append(server.cpu_seconds())
        return readings[-1] - readings[-2] < 0.02

    # The last of its chores begins after ten seconds.
    await asyncio.sleep(11)
    await until(is_idle, every=1)
    return readings[-1] - readings[0]


async def _new_item(bot: Bot, repo: Repository) -> float:
    (history,) = await bot.run_items(repo, 1)
    return history[-1][1] - history[0][1]
