"""A fix cycle's overhead, alone and in a crowd, beside Kraft's."""

import contextlib
import json
import subprocess
import timeit
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from functools import partial
from statistics import median

from bench import peers, workload
from bench.bot import installed
from bench.figures import Row, interleaved
from tests.support.docker import IMAGE, Engine, running_engine

CYCLES = 8
_ROUNDS = 5
_CROWD = 20

Histories = Sequence[Sequence[workload.Moment]]
RunItems = Callable[[], Awaitable[Histories]]


def cycle_time(runs: Sequence[Histories]) -> float:
    return median(period for run in runs for item in run for period in workload.periods(item))


async def in_bubblewrap() -> AsyncIterator[Row]:
    ours, kraft = await _cycle()
    yield Row("A fix cycle of three no-op tasks, in bubblewrap", ours, "ms", kraft, at_most=0.1)
    yield Row("The same", ours, "ms", ("three bare sandboxes", _floor(_bare_bubblewrap)))


async def in_docker() -> AsyncIterator[Row]:
    with running_engine("docker") as engine:
        settings = {"KRAFT_WORKER_IMAGE": IMAGE, "DOCKER_HOST": engine.url}
        ours, kraft = await _cycle(KRAFT_SANDBOX="docker", **settings)
        floor = _floor(partial(_bare_container, engine))
    yield Row("A fix cycle in Docker", ours, "ms", kraft, at_most=0.5)
    yield Row("The same", ours, "ms", ("three bare containers", floor))


async def crowd() -> AsyncIterator[Row]:
    async with _contenders(cycles=3, items=_CROWD) as contenders:
        ours, theirs = (
            median(map(_span, runs)) for runs in await interleaved(_ROUNDS, *contenders)
        )
    yield Row(f"{_CROWD} three-cycle items at once", ours, "s", ("Kraft", theirs), at_most=0.5)


async def _cycle(**settings: str) -> tuple[float, tuple[str, float]]:
    async with _contenders(CYCLES, 1, **settings) as contenders:
        ours, theirs = map(cycle_time, await interleaved(_ROUNDS, *contenders))
    return ours, ("Kraft", theirs)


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


def _floor(start_one: Callable[[], None]) -> float:
    return 3 * median(timeit.repeat(start_one, number=1, repeat=9))


def _bare_bubblewrap() -> None:
    isolation = ("--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev")
    subprocess.run(["bwrap", *isolation, "true"], check=True)


def _bare_container(engine: Engine) -> None:
    config = json.dumps({"Image": IMAGE, "Cmd": ["true"], "HostConfig": {"NetworkMode": "none"}})
    headers = {"Content-Type": "application/json"}
    engine.request("POST", "/containers/create?name=bare", config, headers)
    engine.request("POST", "/containers/bare/start")
    engine.request("POST", "/containers/bare/wait")
    engine.request("DELETE", "/containers/bare")
