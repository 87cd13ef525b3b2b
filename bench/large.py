"""A repository of 50,000 files, beside plain git."""

import time
from collections.abc import AsyncIterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

from bench import workload
from bench.bot import CLOCK, Bot, installed
from bench.cycles import CYCLES, cycle_time
from bench.figures import Row, interleaved
from bench.processes import run, timed
from kraftbot.demo.github import PullRequest, Repository
from tests.support.chains import node, sh

_FILES = 50_000
_ROUNDS = 3
_LITTER = """\
mkdir build && cd build && seq 500 | xargs mkdir
seq 0 49999 | awk '{ print int($1 / 100) + 1 "/" $1 ".o" }' | xargs touch
sleep 1.2  # git and kraftbot both look again at what changed within the last second.
"""


@dataclass(frozen=True)
class _PlainGit:
    """What someone who has a clone would do by hand."""

    clone: Path

    def tree_of(self, pull: PullRequest) -> Path:
        return self.clone.with_name(f"pull-{pull.number}")

    async def check_out(self, pull: PullRequest) -> None:
        await self._fetch(pull)
        await run("git", "worktree", "add", "-qd", self.tree_of(pull), pull.head, cwd=self.clone)

    async def update(self, pull: PullRequest) -> None:
        await self._fetch(pull)
        await run("git", "checkout", "-q", pull.head, cwd=self.tree_of(pull))

    async def _fetch(self, pull: PullRequest) -> None:
        await run("git", "fetch", "-q", "origin", f"refs/pull/{pull.number}/head", cwd=self.clone)


async def measure() -> AsyncIterator[Row]:
    async with installed() as bot, bot.serving():
        files = {f"src/{n // 1000}/{n // 50}/{n}.py": f"x = {n}\n" * 20 for n in range(_FILES)}
        files |= workload.project(node("check", CLOCK))
        repo = await bot.github.create_repo("acme/large", files, private=False)
        plain = _PlainGit(bot.home.with_name("clone"))
        await run("git", "clone", "-q", "--bare", repo.clone_url, plain.clone, cwd=bot.home.parent)
        await bot.run_items(repo, 1)
        rounds = [await _open_and_push(bot, repo, plain) for _ in range(_ROUNDS)]
        opened, checkout, pushed, update = map(median, zip(*rounds, strict=True))
        beside = ("fetch and checkout", checkout)
        yield Row(f"Delivery to first task, {_FILES:,} files", opened, "ms", beside, at_most=1.5)
        yield Row("The same on a later push", pushed, "ms", beside, at_most=0.5)
        yield Row("The same", pushed, "ms", ("fetch and checkout in the old tree", update))
        yield await _cycle(bot, repo, plain.tree_of(repo.pulls[len(repo.pulls)]))


async def _open_and_push(bot: Bot, repo: Repository, plain: _PlainGit) -> list[float]:
    bot.github.deliveries.hold()
    pull = await repo.open_pull({"a.txt": f"{time.time()}\n"})
    times = [await _to_first_task(bot, pull), await timed(plain.check_out(pull))]
    bot.github.deliveries.hold()
    await pull.push({"src/0/0/0.py": f"x = {time.time()}\n"})
    return [*times, await _to_first_task(bot, pull), await timed(plain.update(pull))]


async def _to_first_task(bot: Bot, pull: PullRequest) -> float:
    sent_at = await bot.release()
    return await bot.clock_of(pull) - sent_at


async def _cycle(bot: Bot, repo: Repository, tree: Path) -> Row:
    loop = workload.loop(CYCLES)
    await repo.commit(workload.project(node("build", sh("litter", _LITTER)), loop))
    await run("sh", "-ec", _LITTER, cwd=tree)
    contenders = (partial(bot.run_items, each, 1) for each in (repo, await bot.repo(loop)))
    large, small = map(cycle_time, await interleaved(_ROUNDS, *contenders))
    status = median([await timed(run("git", "status", cwd=tree)) for _ in range(7)])
    beside = ("a small one and 3 `git status`", small + 3 * status)
    return Row(f"A cycle there, with {_FILES:,} ignored files", large, "ms", beside, at_most=1)
