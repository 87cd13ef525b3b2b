"""How soon the bot reacts to people and to CI, and how little it writes to the forge."""

import asyncio
from collections.abc import AsyncIterator, Awaitable
from statistics import median

from bench import workload
from bench.bot import CLOCK, Bot, installed
from bench.cycles import CYCLES, cycle_time
from bench.figures import Row
from kraftbot.demo.github import PullRequest, Repository
from kraftbot.sandbox.cells import IDLE_SECONDS
from tests.support.chains import LINT, forge, gate, node

_ROUNDS = 7
_FINDINGS = 200
WAITING_CHAIN = (node("ci", forge("ci", "ci")), node("first", CLOCK), gate(), node("last", CLOCK))
# By default a head's CI is given time to register, which is a wait and not an overhead.
NO_SETTLING = {"ci": {"settle": "0.01s"}}


async def latencies() -> AsyncIterator[Row]:
    async with installed() as bot, bot.serving():
        repo = await bot.repo(*WAITING_CHAIN, rules=NO_SETTLING)
        looping = await bot.repo(workload.loop(CYCLES))
        rounds, runs = [], []
        for _ in range(_ROUNDS):
            rounds.append(await _finish_ci_and_approve(bot, repo))
            runs.append(await bot.run_items(looping, 1))
    ci, command, starting = map(median, zip(*rounds, strict=True))
    beside = ("a cycle", cycle_time(runs))
    yield Row("A command to the next task", command, "ms", beside, at_most=1)
    yield Row("The same", command, "ms", ("its step, which makes a sandbox", starting))
    yield Row("Finished CI to the next task", ci, "ms", beside, at_most=1)


async def _finish_ci_and_approve(bot: Bot, repo: Repository) -> tuple[float, float, float]:
    pull = await repo.open_pull({"a.txt": f"{len(repo.pulls)}\n"})
    workflow = await pull.start_workflow()
    await bot.settle()
    ci = await _reaction(bot, pull, workflow.finish())
    command = await _reaction(bot, pull, pull.comment("/kraft approve"))
    *_, decided = (event.at for event in await bot.history(pull) if event.type == "task_started")
    return ci, command, await bot.clock_of(pull) - decided


async def _reaction(bot: Bot, pull: PullRequest, cause: Awaitable[object]) -> float:
    # People and CI take longer than a sandbox is kept.
    await asyncio.sleep(IDLE_SECONDS + 0.1)
    bot.github.deliveries.hold()
    await cause
    sent_at = await bot.release()
    return await bot.clock_of(pull) - sent_at


async def writes() -> AsyncIterator[Row]:
    async with installed() as bot, bot.serving():
        github, repo = bot.github, await bot.repo(node("lint", LINT))
        await bot.run_items(repo, 1)
        yield Row("Writes to the forge for a clean pull request", len(github.writes), at_most=4)

        pull = await repo.open_pull({"a.txt": "".join(f"BAD {n}\n" for n in range(_FINDINGS))})
        await bot.settle()
        yield Row(f"Reviews for {_FINDINGS} findings", len(pull.reviews), at_most=1)

        before = len(github.writes)
        for attempt in list(github.deliveries.history):
            github.deliveries.redeliver(attempt.delivery)
        await bot.settle()
        yield Row("Writes when every delivery is repeated", len(github.writes) - before, at_most=0)
