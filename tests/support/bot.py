"""The `bot` fixture: the real service, in this process, with real sandboxes and the stand-in."""

import asyncio
import contextlib
import time

import pytest
import yaml

from kraftbot.conversation import markers
from kraftbot.service.settings import Settings
from kraftbot.store import items, queue
from kraftbot.web.app import running
from tests.support.chains import kraft


class Bot:
    def __init__(self, github, home):
        self.github, self.home = github, home
        self.service = self.url = None
        self._exits = contextlib.AsyncExitStack()

    async def start(self, operator=None, **settings):
        """`operator` is the operator's policy.yaml."""
        self.home.mkdir(exist_ok=True)
        if operator:
            (self.home / "policy.yaml").write_text(yaml.safe_dump(operator))
        app = {k.removeprefix("KRAFT_").lower(): v for k, v in self.github.environment.items()}
        self.settings = Settings(
            **{"home": self.home, "port": 0, "drain_seconds": 0, **app, **settings}
        )
        self.service, self.url = await self._exits.enter_async_context(running(self.settings))
        self.github.webhook_url = f"{self.url}/webhooks/github"

    async def stop(self):
        self.github.webhook_url = None
        await self._exits.aclose()

    async def restart(self, operator=None, **settings):
        await self.stop()
        await self.start(operator, **settings)

    async def repo(self, *nodes, files=None, name="acme/shop", collaborators=None, **chain):
        everything = {"README.md": "# Shop\n", **kraft(*nodes, **chain), **(files or {})}
        return await self.github.create_repo(name, everything, collaborators=collaborators)

    async def open_before_installing(self, repo, files):
        installation, repo.installation = repo.installation, None
        pull = await repo.open_pull(files)
        pull.created_at -= 86_400
        repo.installation = installation
        return pull

    async def settle(self, timeout=30):
        """Wait until every delivery has arrived, and nothing is running, due or held up."""
        deadline, quiet = time.monotonic() + timeout, 0
        while quiet < 2:
            await self.github.deliveries.settled()
            depth = await self.read(queue.depth, time.time())
            quiet = 0 if depth else quiet + 1
            assert time.monotonic() < deadline, f"still busy: {depth}"
            await asyncio.sleep(0.02 if depth else 0)

    async def say(self, pull, text, **keys):
        comment = await pull.comment(text, **keys)
        await self.settle()
        return comment

    async def read(self, query, *args):
        return await self.service.context.db.read(query, *args)

    async def item(self, pull):
        return await self.read(items.load, key_of(pull))

    async def events(self, pull, *types):
        history = await self.read(items.history, key_of(pull))
        return [event.flat() for event in history if not types or event.type in types]


def key_of(pull):
    return f"github-{pull.repo.id}-{pull.number}"


def summary_of(pull):
    (body,) = [c.body for c in pull.bot_comments if markers.read(c.body) == markers.SUMMARY]
    return body


def notes_of(pull):
    return [c.body for c in pull.bot_comments if markers.read(c.body) != markers.SUMMARY]


@pytest.fixture
async def idle_bot(standin, tmp_path):
    """Not started yet, for a test that has settings of its own."""
    bot = Bot(standin, tmp_path / "home")
    yield bot
    await bot.stop()


@pytest.fixture
async def bot(idle_bot):
    await idle_bot.start()
    return idle_bot
