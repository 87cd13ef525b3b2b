"""The real `kraftbot serve` against the stand-in for GitHub, which runs in this process."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml

from bench import workload
from bench.processes import TOOLS, Server, scratch, serving, until
from kraftbot.demo.github import PullRequest, Repository, StandIn
from kraftbot.engine.turn import Event
from kraftbot.store import items, queue
from kraftbot.store.blobs import log_of
from kraftbot.store.database import Database
from tests.support.bot import key_of

KRAFTBOT = TOOLS / "peers/kraftbot/bin/kraftbot"
CLOCK = workload.task("clock", "date +%s.%N")
"""A task that says when it really began, with its workspace and its sandbox ready."""


@dataclass
class Bot:
    """An installation. It may be started many times."""

    github: StandIn
    home: Path
    env: dict[str, str]
    db: Database

    @contextlib.asynccontextmanager
    async def serving(self) -> AsyncIterator[Server]:
        async with serving(
            KRAFTBOT, "serve", folder=self.home.parent, env=self.env, health="/healthz"
        ) as server:
            self.github.webhook_url = f"{server.url}/webhooks/github"
            yield server

    async def repo(self, *nodes: workload.Json, **chain: object) -> Repository:
        name = f"acme/shop{len(self.github.repos)}"
        return await self.github.create_repo(name, workload.project(*nodes, **chain))

    async def release(self) -> float:
        """Send the deliveries that are held and wait for all that follows. When they were sent."""
        sent_at = time.time()
        self.github.deliveries.release()
        await self.settle()
        return sent_at

    async def settle(self, every: float = 0.1) -> None:
        async def is_quiet() -> bool:
            await self.github.deliveries.settled()
            return not await self.db.read(queue.depth, time.time())

        # Twice, since the last write to the forge may have caused a delivery.
        await until(is_quiet, every)
        await until(is_quiet, every)

    async def history(self, pull: PullRequest) -> list[Event]:
        return await self.db.read(items.history, key_of(pull))

    async def clock_of(self, pull: PullRequest) -> float:
        """When the latest `CLOCK` task began."""
        started = [e.payload for e in await self.history(pull) if e.type == "task_started"]
        session = [each["session_id"] for each in started if each["task"].endswith("clock")][-1]
        return float((self.home / "run" / log_of(session)).read_text())

    async def run_items(self, repo: Repository, count: int) -> list[list[workload.Moment]]:
        """Open so many pull requests at once. Each history begins when they were announced."""
        self.github.deliveries.hold()
        pulls = [await repo.open_pull({"a.txt": f"{time.time()}\n"}) for _ in range(count)]
        sent_at = await self.release()
        _require_success(pulls)
        histories = await asyncio.gather(*map(self.history, pulls))
        return [[("sent", sent_at), *((e.type, e.at) for e in each)] for each in histories]


@contextlib.asynccontextmanager
async def installed(**settings: str) -> AsyncIterator[Bot]:
    with scratch() as folder:
        home = folder / "home"
        home.mkdir()
        (home / "policy.yaml").write_text(yaml.safe_dump(workload.OPERATOR))
        db = Database(settings.get("KRAFT_DATABASE_URL", f"sqlite:///{home / 'kraftbot.db'}"))
        own = {"KRAFT_HOME": str(home), "KRAFT_PORT": "{port}", "KRAFT_SANDBOX": "bubblewrap"}
        # As Enterprise Server, or the bot would keep to github.com's 80 writes a minute.
        async with StandIn(enterprise=True) as github, contextlib.AsyncExitStack() as stack:
            stack.push_async_callback(db.close)
            yield Bot(github, home, {**github.environment, **own, **settings}, db)


def _require_success(pulls: Sequence[PullRequest]) -> None:
    if failed := [pull for pull in pulls if pull.check_state != "success"]:
        raise RuntimeError(f"{failed[0]} did not pass: {failed[0].check}")
