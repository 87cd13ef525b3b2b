"""Starting the stand-in, and the way in to all that it holds."""

import asyncio
import contextlib
import inspect
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

from aiohttp import web

from kraftbot.demo.github import auth
from kraftbot.demo.github.gitstore import Files
from kraftbot.demo.github.records import MAINTAINER, Exchange
from kraftbot.demo.github.repository import Repository
from kraftbot.demo.github.server import application
from kraftbot.demo.github.site import Site

_SECOND_LOOK = 0.1


class StandIn(Site):
    """A GitHub with one App, which the organisation `owner` has made from `app.yml`.

    async with StandIn() as github:
        github.webhook_url = "http://127.0.0.1:8000/webhooks/github"
        repo = await github.create_repo("acme/shop", {"a.py": "x = 1\\n"})
        pull = await repo.open_pull({"a.py": "x = 2\\n"})
        await github.until(lambda: pull.check_state == "success")
    """

    def __init__(self, owner: str = "acme", *, enterprise: bool = False, seed: int = 0) -> None:
        self._exits = contextlib.AsyncExitStack()
        root = self._exits.enter_context(tempfile.TemporaryDirectory(prefix="kraftbot-github-"))
        super().__init__(Path(root), owner, enterprise=enterprise, seed=seed)

    async def __aenter__(self) -> Self:
        runner = web.AppRunner(application(self), access_log=None, shutdown_timeout=2)
        await runner.setup()
        self._exits.push_async_callback(runner.cleanup)
        await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()
        self.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        await self._exits.enter_async_context(self.deliveries.running())
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self._exits.aclose()

    @property
    def private_key(self) -> str:
        return auth.private_key()

    @property
    def environment(self) -> dict[str, str]:
        """The settings that make a server this App."""
        key_file = self.root / "app.pem"
        if not key_file.exists():
            key_file.touch(mode=0o600)
            key_file.write_text(self.private_key)
        return {
            "KRAFT_GITHUB_APP_ID": str(self.app.id),
            "KRAFT_GITHUB_PRIVATE_KEY_FILE": str(key_file),
            "KRAFT_GITHUB_WEBHOOK_SECRET": self.deliveries.secret,
            "KRAFT_GITHUB_API_URL": self.api_url,
        }

    @property
    def webhook_url(self) -> str | None:
        """Until it is set, deliveries fail and wait in the history."""
        return self.deliveries.url

    @webhook_url.setter
    def webhook_url(self, url: str | None) -> None:
        self.deliveries.url = url

    @property
    def writes(self) -> list[Exchange]:
        """The bot's requests that were carried out and changed something, pushes included."""
        return [one for one in self.requests if one.is_write and 200 <= one.status < 300]

    async def create_repo(
        self,
        name: str = "acme/shop",
        files: Files | None = None,
        *,
        collaborators: Mapping[str, str] | None = None,
        default_branch: str = "main",
        private: bool = True,
        installed: bool = True,
    ) -> Repository:
        repo = Repository(self, name, default_branch, private=private)
        repo.collaborators = {MAINTAINER: "write", **(collaborators or {})}
        await repo.commit(files or {"README.md": f"# {name}\n"}, "Start")
        if installed:
            repo.installation = self.install(repo.owner)
        return repo

    def expire_tokens(self) -> None:
        """End every token now, before the time that it was given."""
        for token in self.tokens.values():
            token.expires_at = 0

    async def until(self, predicate: Callable[[], Any], timeout: float = 20) -> Any:
        """Wait until `predicate`, which may be async, gives something true, and return that."""
        deadline = asyncio.get_running_loop().time() + timeout
        while True:
            change = self.next_change()
            result = predicate()
            value = await result if inspect.isawaitable(result) else result
            if value:
                return value
            if asyncio.get_running_loop().time() >= deadline:
                last = "".join(f"\n  {one.status} {one}" for one in self.requests[-10:])
                raise TimeoutError(f"Still not so after {timeout} s. The last requests:{last}")
            # A predicate may also look at things that change without our knowing.
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_SECOND_LOOK):
                    await change.wait()
