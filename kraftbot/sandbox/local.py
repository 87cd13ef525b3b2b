"""The sandbox whose workspaces are folders on this machine."""

import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from kraftbot.git import nofollow
from kraftbot.git.blocking import in_thread
from kraftbot.sandbox.caches import Caches
from kraftbot.sandbox.processes import end_marked, installation_mark
from kraftbot.sandbox.protocol import Workspace, WorkspaceSpec
from kraftbot.sandbox.runner import Runner, check_workspace_name
from kraftbot.sandbox.workspace import LocalWorkspace


class Runners(Protocol):
    async def for_image(self, image: str | None) -> Runner: ...

    async def close(self) -> None: ...


class LocalSandbox:
    def __init__(self, root: Path, runners: Runners) -> None:
        self._folder, self._trash = root / "workspaces", root / "trash"
        self._runners = runners
        self._caches = Caches(root / "caches")
        self._open: dict[str, LocalWorkspace] = {}

    def recover(self) -> None:
        """End and remove what a crash left. Blocks."""
        self._folder.mkdir(exist_ok=True)
        end_marked(installation_mark(self._folder))
        nofollow.remove(self._trash)
        self._trash.mkdir()

    async def open(self, spec: WorkspaceSpec) -> Workspace:
        folder = self._folder_of(spec.name)
        runner = await self._runners.for_image(spec.image)
        workspace = self._open.get(spec.name)
        if workspace is None or workspace.spec.mirror != spec.mirror:
            workspace = self._open[spec.name] = LocalWorkspace(folder, spec, runner, self._caches)
        workspace.spec, workspace.runner = spec, runner
        return workspace

    async def discard(self, name: str) -> None:
        folder = self._folder_of(name)
        if workspace := self._open.pop(name, None):
            await workspace.end_tasks()
        if folder.exists():
            # Renamed first, so that a crash cannot leave half a workspace under its name.
            await in_thread(nofollow.remove, folder.rename(self._trash / uuid.uuid4().hex))

    async def workspaces(self) -> Sequence[str]:
        return await in_thread(lambda: sorted(path.name for path in self._folder.iterdir()))

    async def close(self) -> None:
        for workspace in list(self._open.values()):
            await workspace.end_tasks()
        await self._runners.close()

    def _folder_of(self, name: str) -> Path:
        check_workspace_name(name)
        return self._folder / name
