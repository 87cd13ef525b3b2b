"""A fix cycle's overhead, alone and in a crowd, beside Kraft's."""

import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from functools import partial
from statistics import median

from bench import peers, workload
from bench.bot import installed
from bench.figures import Row, interleaved
from tests.support.docker import IMAGE, running_engine

CYCLES = 8
_ROUNDS = 3
_CROWD = 20

Histories = Sequence[Sequence[workload.Moment]]
RunItems = Callable[[], Awaitable[Histories]]


def cycle_time(runs: Sequence[Histories]) -> float:
    return median(period for run in runs for item in run for period in workload.periods(item))


async def in_bubblewrap() -> AsyncIterator[Row]:
    yield await _cycle("A fix cycle of three no-op tasks, in bubblewrap", at_most=0.1)


async def in_docker() -> AsyncIterator[Row]:
    with running_engine("docker") as engine:
        yield await _cycle(
            "The same in Docker",
            at_most=0.5,
            KRAFT_SANDBOX="docker",
            KRAFT_WORKER_IMAGE=IMAGE,
            DOCKER_HOST=engine.url,
        )


async def crowd() -> AsyncIterator[Row]:
    async with _contenders(cycles=3, items=_CROWD) as contenders:
        ours, theirs = (
            median(map(_span, runs)) for runs in await interleaved(_ROUNDS, *contenders)
        )
    yield Row(f"{_CROWD} three-cycle items at once", ours, "s", ("Kraft", theirs), at_most=0.5)


async def _cycle(measure: str, at_most: float, **settings: str) -> Row:
    async with _contenders(CYCLES, 1, **settings) as contenders:
        ours, theirs = map(cycle_time, await interleaved(_ROUNDS, *contenders))
    return Row(measure, ours, "ms", ("Kraft", theirs), at_most=at_most)


@contextlib.asynccontextmanager
async def _contenders(cycles: int, items: int, **settings: str) -> AsyncIterator[list[RunItems]]:
    async with (
        installed(**settings) as bot,
        peers.kraft(cycles) as kraft,
        bot.serving(),
        kraft.serving() as server,
    ):
        repo = await bot.repo(workload.loop(cycles))
        yield [partial(bot.run_items, repo, items), partial(kraft.run_items, server, items)]


def _span(run: Histories) -> float:
    ends = (at for item in run for type, at in item if type.endswith("item_completed"))
    return max(ends) - run[0][0][1]
