"""Each item's workspace and each repository's base workspace, and what setup has run in them."""

import asyncio
from collections import defaultdict
from pathlib import Path

from kraftbot.engine.item import Item
from kraftbot.git.mirror import Mirror
from kraftbot.sandbox.protocol import Sandbox, Workspace, WorkspaceSpec
from kraftbot.values import Value

_BASE = "-base"


class Installed(Value):
    """The last run of setup in a workspace."""

    recipe: str
    commit: str
    failed_in: str | None = None
    """The job in which it failed."""


class Workspaces:
    def __init__(self, sandbox: Sandbox, notes: Path) -> None:
        """`notes` is a folder of this machine. Losing it only makes setup run again."""
        self._sandbox, self._notes = sandbox, notes
        self._base_locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    @staticmethod
    def base_name(repo_key: str) -> str:
        return repo_key + _BASE

    def base_lock(self, item: Item) -> asyncio.Lock:
        """A repository's items take turns in its base workspace."""
        return self._base_locks[item.pull.repo.key]

    async def open(self, item: Item, mirror: Mirror, *, base: bool = False) -> Workspace:
        repo = item.pull.repo.key
        name = self.base_name(repo) if base else item.key
        cache = repo if item.chain.setup else None
        spec = WorkspaceSpec(name, mirror.path, item.chain.image, cache, fills_cache=base)
        return await self._sandbox.open(spec)

    async def discard(self, name: str) -> None:
        self.note(name, None)
        await self._sandbox.discard(name)

    async def reconcile(self) -> list[str]:
        """Forget the setup of workspaces that are gone, and name those that are there."""
        names = list(await self._sandbox.workspaces())
        for lost in {note.name for note in self._notes.glob("*")} - set(names):
            self.note(lost, None)
        return names

    def installed(self, name: str) -> Installed | None:
        try:
            return Installed.model_validate_json((self._notes / name).read_bytes())
        except (FileNotFoundError, ValueError):
            return None

    def note(self, name: str, installed: Installed | None) -> None:
        if installed is None:
            (self._notes / name).unlink(missing_ok=True)
        else:
            self._notes.mkdir(parents=True, exist_ok=True)
            (self._notes / name).write_text(installed.model_dump_json(), "utf-8")
