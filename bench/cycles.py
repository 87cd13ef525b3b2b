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
_AGENT_LIKE = "With a commit, and a new sandbox for each task"

Histories = Sequence[Sequence[workload.Moment]]
RunItems = Callable[[], Awaitable[Histories]]


def cycle_time(runs: Sequence[Histories]) -> float:
    return median(period for run in runs for item in run for period in workload.periods(item))


async def in_bubblewrap() -> AsyncIterator[Row]:
    ours, agent_like, kraft = await _cycle()
    yield Row("A fix cycle of three no-op tasks, in bubblewrap", ours, "ms", kraft, at_most=0.1)
    yield Row(_AGENT_LIKE, agent_like, "ms", kraft)
    yield Row("The same", agent_like, "ms", ("three bare sandboxes", _floor(_bare_bubblewrap)))


async def in_docker() -> AsyncIterator[Row]:
    with running_engine("docker") as engine:
        settings = {"KRAFT_WORKER_IMAGE": IMAGE, "DOCKER_HOST": engine.url}
        ours, agent_like, kraft = await _cycle(KRAFT_SANDBOX="docker", **settings)
        floor = _floor(partial(_bare_container, engine))
    yield Row("A fix cycle in Docker", ours, "ms", kraft, at_most=0.5)
    yield Row(_AGENT_LIKE, agent_like, "ms", kraft)
    yield Row("The same", agent_like, "ms", ("three bare containers", floor))


async def crowd() -> AsyncIterator[Row]:
    async with _contenders([workload.loop], cycles=3, items=_CROWD) as contenders:
        ours, theirs = (
            median(map(_span, runs)) for runs in await interleaved(_ROUNDS, *contenders)
        )
    yield Row(f"{_CROWD} three-cycle items at once", ours, "s", ("Kraft", theirs), at_most=0.5)


async def _cycle(**settings: str) -> tuple[float, float, tuple[str, float]]:
    loops = (workload.loop, workload.agent_like_loop)
    async with _contenders(loops, CYCLES, 1, **settings) as contenders:
        ours, agent_like, theirs = map(cycle_time, await interleaved(_ROUNDS, *contenders))
    return ours, agent_like, ("Kraft", theirs)


@contextlib.asynccontextmanager
async def _contenders(
    loops: Sequence[Callable[[int], workload.Json]], cycles: int, items: int, **settings: str
) -> AsyncIterator[list[RunItems]]:
    """kraftbot with each of the loops, and then Kraft with the plain one."""
    async with (
        installed(**settings) as bot,
        peers.kraft(cycles) as kraft,
        bot.serving(),
        kraft.serving() as server,
    ):
        ours = [partial(bot.run_items, await bot.repo(loop(cycles)), items) for loop in loops]
        yield [*ours, partial(kraft.run_items, server, items)]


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
