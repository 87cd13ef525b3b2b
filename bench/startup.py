"""From start to ready, and memory at rest, beside Kraft's."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager
from functools import partial
from statistics import median

from bench import peers, workload
from bench.bot import installed
from bench.figures import Row, interleaved
from bench.processes import Server

_ROUNDS = 5
_REST_SECONDS = 4

Start = Callable[[], AbstractAsyncContextManager[Server]]


async def measure() -> AsyncIterator[Row]:
    async with installed() as bot, peers.kraft(cycles=1) as kraft:
        # Kraft's first start, which makes its database, is behind it too.
        await _ready_after(bot.serving)
        starts = (partial(_ready_after, each.serving) for each in (bot, kraft))
        ours, theirs = map(median, await interleaved(_ROUNDS, *starts))
        yield Row("Start to ready", ours, "ms", ("Kraft", theirs), at_most=0.5)
        async with bot.serving() as server, kraft.serving() as peer:
            yield await _at_rest("Idle memory", server, peer)
            await bot.run_items(await bot.repo(workload.loop(cycles=1)), 1)
            await kraft.run_items(peer, 1)
            yield await _at_rest("The same after an item", server, peer)


async def _at_rest(measure: str, server: Server, peer: Server) -> Row:
    await asyncio.sleep(_REST_SECONDS)
    return Row(measure, server.memory(), "MiB", ("Kraft", peer.memory()), at_most=0.5)


async def _ready_after(start: Start) -> float:
    async with start() as server:
        return server.ready_after
