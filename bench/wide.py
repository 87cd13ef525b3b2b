"""Each way in, at a usual size and at ten times that, with the event loop's longest stall."""

import gc
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, field

from bench import inputs, stalls, waiting, workload
from bench.bot import KRAFTBOT, Bot, installed
from bench.figures import Row
from bench.flood import labelled
from bench.processes import Server, run, timed
from kraftbot.cli.main import GC_THRESHOLD
from kraftbot.conversation import summary
from kraftbot.demo.github import PullRequest
from kraftbot.git import diffs
from kraftbot.git.command import git
from kraftbot.git.mirror import Mirror
from kraftbot.store import items
from kraftbot.tasks.reports import ReportContext, read_report
from tests.support.bot import key_of
from tests.support.chains import LINT, MEND, node, sh

_SCALE = 10
_TOKEN = "the benchmark's own token"


@dataclass
class _Tour:
    bot: Bot
    server: Server
    scale: int
    longest_stall: Callable[[], float]
    seconds: dict[str, float] = field(default_factory=dict)
    stalls: dict[str, float] = field(default_factory=dict)

    async def time(self, name: str, work: Awaitable[object]) -> None:
        """For work that the server does."""
        self.longest_stall()
        self.seconds[name] = await timed(work)
        self.stalls[name] = self.longest_stall()

    async def react(self, name: str, cause: Awaitable[object]) -> None:
        """From the deliveries that `cause` makes to the last request that they lead to."""
        self.bot.github.deliveries.hold()
        await cause
        self.longest_stall()
        sent_at = await self.bot.release()
        self.seconds[name] = self.bot.github.requests[-1].at - sent_at
        self.stalls[name] = self.longest_stall()


async def measure() -> AsyncIterator[Row]:
    (usual, usual_peak), (large, peak) = await _tour(1), await _tour(_SCALE)
    for name, seconds in large.seconds.items():
        stall = large.stalls.get(name)
        remark = f"; stall {stall * 1000:,.0f} ms" if stall else ""
        beside = ("usual", usual.seconds[name])
        yield Row(name, seconds, "ms", beside, at_most=_SCALE, remark=remark)
    yield Row("The server's peak memory", peak, "MiB", ("usual", usual_peak), at_most=_SCALE)


async def _tour(scale: int) -> tuple[_Tour, int]:
    async with installed(KRAFT_DASHBOARD_TOKEN=_TOKEN) as bot, bot.serving() as server:
        # So that no scene pays for what is loaded on first use.
        small = await bot.repo(workload.loop(cycles=1))
        await bot.run_items(small, 2)
        await _fetch(server, "/")
        with stalls.watching(server.url) as longest_stall:
            tour = _Tour(bot, server, scale, longest_stall)
            pull = await _pull_requests(tour)
            await _histories(tour)
            await _comments(tour, pull, small.pulls[1])
            await waiting.multiply(bot, small.pulls[2], range(3, inputs.ITEMS * scale))
            await _pages(tour, pull)
        await _parts(tour, pull)
        await _commands(tour, pull)
        return tour, server.memory("VmHWM")


async def _pull_requests(tour: _Tour) -> PullRequest:
    """The last is left stuck, with many findings, long logs and an unpushed commit."""
    github, scale = tour.bot.github, tour.scale
    noise = f"seq -f 'test %g of a long and wordy suite has passed' {inputs.LOG_LINES * scale}"
    chains = {
        "A pull request whose task fails with a long log": node("test", sh("t", f"{noise}; false")),
        "A pull request with a SARIF report, split against the base": node(
            "lint", sh("lint", "cat report", report={"format": "sarif"})
        ),
        "A pull request with a result file and a repair": node(
            "lint",
            sh("lint", f'{noise}; cat result > "$KRAFT_RESULT_PATH"'),
            repair="sed -i '1a import os' src/*/*.py",
            attempts=1,
        ),
    }
    outputs = {"report": inputs.reports(scale)["sarif"], "result": inputs.result_file(scale)}
    for index, (name, chain) in enumerate(chains.items()):
        files = workload.project(chain) | outputs | inputs.sources(scale, "old")
        repo = await github.create_repo(f"acme/wide{index}", files)
        await tour.react(name, repo.open_pull(inputs.sources(scale, "new")))
    return repo.pulls[1]


async def _histories(tour: _Tour) -> None:
    """The repository's, and then an item's, in which each push had a finding and a repair."""
    repo = await tour.bot.repo(node("lint", LINT, repair=MEND))
    script = inputs.commits(tour.scale, repo.branches[repo.default_branch])
    await git(repo.git.path, "fast-import", "--quiet", stdin=script)
    tip = await git(repo.git.path, "rev-parse", "refs/history")
    await repo.force_push(repo.default_branch, tip.decode().strip())
    await tour.react("A first pull request on a long history", repo.open_pull({"a.txt": "BAD\n"}))
    pull = repo.pulls[1]
    for n in range(inputs.PUSHES * tour.scale):
        await tour.react("The last of many pushes", pull.push({"a.txt": f"BAD {'x' * n}\n"}))
    await tour.time("Page: that item", _fetch(tour.server, f"/items/{key_of(pull)}"))


async def _comments(tour: _Tour, pull: PullRequest, small: PullRequest) -> None:
    async def deliver() -> None:
        payload = labelled(pull)
        payload["commits"] = [payload["pull_request"]] * (tour.scale - 1)
        tour.bot.github.deliveries.send("pull_request", payload)

    async def converse(on: PullRequest, commands: int) -> None:
        for _ in range(commands):
            await on.comment("/kraft help")

    await tour.react("A delivery", deliver())
    for name, text in inputs.comments(tour.scale).items():
        await tour.react(f"A comment of {name}", pull.comment(f"/kraft help\n\n{text}"))
    await tour.react("Many commands at once", converse(small, inputs.COMMANDS * tour.scale))
    await tour.react(
        f"{inputs.COMMANDS} commands among many findings", converse(pull, inputs.COMMANDS)
    )


async def _pages(tour: _Tour, pull: PullRequest) -> None:
    item = await tour.bot.db.read(items.load, key_of(pull))
    assert item
    started = next(e for e in await tour.bot.history(pull) if e.type == "task_started")
    log = f"/items/{item.key}/logs/{started.payload['session_id']}"
    pages = {
        "list": "/",
        "item": f"/items/{item.key}",
        "commit": f"/items/{item.key}/commits/{item.tip}",
        "log": log,
        "more of a log": f"{log}/more",
        "whole log": f"{log}/text",
        "metrics": "/metrics",
    }
    for name, path in pages.items():
        await tour.time(f"Page: {name}", _fetch(tour.server, path))


async def _fetch(server: Server, path: str) -> None:
    async with server.http.get(path, headers={"Authorization": f"Bearer {_TOKEN}"}) as response:
        await response.read()


async def _parts(tour: _Tour, pull: PullRequest) -> None:
    """Called directly, since a pull request's fixed costs would hide how they grow."""
    item = await tour.bot.db.read(items.load, key_of(pull))
    assert item
    gc.set_threshold(GC_THRESHOLD)
    context = ReportContext(task="lint", tree="/tree", files=inputs.sources(tour.scale, ""))
    for format, text in inputs.reports(tour.scale).items():
        tour.seconds[f"Reading a {format} report"] = _cpu(
            read_report, format, text.encode(), context
        )
    tour.seconds["Rendering the summary"] = _cpu(summary.render, item, (), 65_000)
    mirror = Mirror(pull.repo.git.path)
    mapping = diffs.line_changes(mirror, pull.base_sha, pull.head)
    tour.seconds["Mapping the diff"] = await timed(mapping)


def _cpu(function: Callable[..., object], *args: object) -> float:
    """The least of a few runs, since these are short enough for a collection to double one."""
    times = []
    for _ in range(3):
        began = time.thread_time()
        function(*args)
        times.append(time.thread_time() - began)
    return min(times)


async def _commands(tour: _Tour, pull: PullRequest) -> None:
    checkout, name = tour.bot.home.with_name("checkout"), f"{pull.repo.name}#{pull.number}"
    await run("git", "clone", "--no-local", pull.repo.git.path, checkout, cwd=tour.bot.home)
    await run("git", "switch", "-q", pull.branch, cwd=checkout)
    (checkout / "pyproject.toml").write_text("[tool.ruff]\n")
    env = tour.bot.env | {"KRAFT_PORT": tour.server.url.rpartition(":")[2]}
    # The verbs of `item` share their code, so one stands for all.
    commands = [
        *("--help", "schema chain", "check", "doctor", "view list"),
        *(f"view {verb} {name}" for verb in ("show", "events", "logs", "patch")),
        *(f"item pause {name}", "run", "init --force"),
    ]
    for command in commands:
        # Exit code 1 is for an item that waits, as these do, or for the doctor's advice.
        work = run(KRAFTBOT, *command.split(), cwd=checkout, env=env, ok=(0, 1))
        tour.seconds[f"`kraftbot {command.removesuffix(name).strip()}`"] = await timed(work)
