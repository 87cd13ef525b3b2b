"""Turning the operator's settings into a sandbox."""

import asyncio
import contextlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from kraftbot.errors import Unavailable
from kraftbot.git.blocking import in_thread
from kraftbot.sandbox import images
from kraftbot.sandbox.addresses import AllowList
from kraftbot.sandbox.bubblewrap import Bubblewrap, find_bubblewrap
from kraftbot.sandbox.cells import Cells
from kraftbot.sandbox.control import Launcher
from kraftbot.sandbox.doors import doors_of
from kraftbot.sandbox.host import Host
from kraftbot.sandbox.kubernetes.settings import ClusterSettings
from kraftbot.sandbox.local import LocalSandbox
from kraftbot.sandbox.protocol import Sandbox, SandboxMissing
from kraftbot.sandbox.runner import Runner

if TYPE_CHECKING:
    from kraftbot.sandbox.docker import Engine

SandboxName = Literal["auto", "bubblewrap", "docker", "kubernetes", "host"]

_NO_ENGINE = (
    "No container engine was found. Start Docker or `podman system service`, "
    "and set DOCKER_HOST to its Unix socket if that is not in the usual place."
)


@dataclass(frozen=True)
class SandboxSettings:
    name: SandboxName
    root: Path
    """A folder of its own. Opening it ends the tasks of whoever had it before."""
    hidden: Sequence[Path] = ()
    """What no task may see, even inside a toolchain's folder."""
    allow: Sequence[str] = ()
    """Hosts and CIDR blocks that tasks with network may reach although they are not public."""
    docker_url: str | None = None
    worker_image: str = "kraftbot-worker"
    cluster: ClusterSettings = field(default_factory=ClusterSettings)


async def open_sandbox(settings: SandboxSettings) -> Sandbox:
    """Raises `SandboxMissing` if no task could run, and ValueError for a bad `allow`."""
    root = settings.root.resolve()
    root.mkdir(parents=True, exist_ok=True)
    root.chmod(0o700)
    allowed = AllowList.parse(settings.allow)
    if settings.name == "kubernetes":
        return await _open_kubernetes(settings, root, allowed)
    runners = _Runners(settings, root, allowed)
    sandbox = LocalSandbox(root, runners)
    try:
        await in_thread(sandbox.recover)
        await runners.check()
    except BaseException:
        await sandbox.close()
        raise
    return sandbox


async def _open_kubernetes(settings: SandboxSettings, root: Path, allowed: AllowList) -> Sandbox:
    try:
        from kraftbot.sandbox.kubernetes.sandbox import open_kubernetes
    except ModuleNotFoundError as error:
        raise SandboxMissing(f"{error}. Install `kraftbot[kubernetes]`.") from error
    return await open_kubernetes(settings.cluster, settings.worker_image, root, allowed)


class _Runners:
    """Each runner is made when a workspace first needs it, which keeps start-up short."""

    def __init__(self, settings: SandboxSettings, root: Path, allowed: AllowList) -> None:
        self._settings, self._root = settings, root
        self._cells = Cells(
            Launcher(root, lambda job, refused: doors_of(job.command, allowed, refused))
        )
        self._bwrap: str | None = None
        self._imageless: Runner | None = Host() if settings.name == "host" else None
        self._engine: Engine | None = None
        # If so, there may be containers to remove, and an engine that is absent is only down.
        self._had_engine = root / "had-engine"
        self._making = asyncio.Lock()

    async def check(self) -> None:
        name, why_not = self._settings.name, ""
        if name in ("auto", "bubblewrap"):
            try:
                self._bwrap = await in_thread(find_bubblewrap)
            except SandboxMissing as missing:
                if name == "bubblewrap":
                    raise
                why_not = f"{missing} Or use containers: "
        if name == "docker" or why_not:
            try:
                await self._connected()
            except (SandboxMissing, Unavailable) as error:
                cause = "" if str(error) == _NO_ENGINE else f"{error}. "
                raise SandboxMissing(f"{why_not}{cause}{_NO_ENGINE}") from error
        elif name == "auto" and self._had_engine.exists():
            with contextlib.suppress(SandboxMissing, Unavailable):
                await self._connected()

    async def for_image(self, image: str | None) -> Runner:
        name = self._settings.name
        if name in ("host", "bubblewrap") or (self._bwrap and not image):
            return await self._without_image()
        engine, worker = await self._connected(), self._settings.worker_image
        return await engine.image(image or worker, pull=images.may_pull(image or worker, worker))

    async def close(self) -> None:
        await self._cells.close()
        if self._engine:
            await self._engine.close()

    async def _without_image(self) -> Runner:
        async with self._making:
            if self._imageless is None:
                assert self._bwrap
                self._imageless = await in_thread(
                    Bubblewrap, self._bwrap, self._root, self._settings.hidden, self._cells
                )
            return self._imageless

    async def _connected(self) -> "Engine":
        if self._engine is None:
            url = self._settings.docker_url or _usual_engine() or ""
            # Only a local one will do: workspaces reach containers as bind mounts.
            if not url.startswith("unix://") or not Path(url.removeprefix("unix://")).exists():
                raise (Unavailable if self._had_engine.exists() else SandboxMissing)(_NO_ENGINE)
            from kraftbot.sandbox.docker import Engine

            self._engine = Engine(url, self._root, self._cells)
            self._had_engine.touch()
        await self._engine.connect()
        return self._engine


def _usual_engine() -> str | None:
    own = os.environ.get("XDG_RUNTIME_DIR", "/run")
    sockets = ("/var/run/docker.sock", f"{own}/docker.sock", f"{own}/podman/podman.sock")
    usable = (f"unix://{path}" for path in sockets if os.access(path, os.W_OK))
    return os.environ.get("DOCKER_HOST") or next(usable, None)
