"""Tasks in containers, on Docker or Podman."""

import asyncio
import contextlib
import json
import os
from collections.abc import AsyncIterator, Iterator, Mapping
from pathlib import Path
from typing import Any

import aiodocker
import aiohttp
from aiodocker.containers import DockerContainer

from kraftbot.errors import MayRecur, Unavailable
from kraftbot.git.blocking import uninterrupted
from kraftbot.sandbox import images
from kraftbot.sandbox.cells import Cells, PostMortem
from kraftbot.sandbox.control import Control
from kraftbot.sandbox.mounts import INSIDE, task_mounts
from kraftbot.sandbox.protocol import MIB, Exit, SandboxMissing
from kraftbot.sandbox.runner import Folders, Job, Running, Stdio, View, digest, exited, slug
from kraftbot.sandbox.watchdog import over_limit

LABEL = "kraftbot.installation"

_USUAL_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_ANSWER_SECONDS = 60
_KILLED = 137


class Engine:
    def __init__(self, url: str, root: Path, cells: Cells) -> None:
        self.url, self.cells = url, cells
        self.installation = digest(root)
        self.user = f"{os.geteuid()}:{os.getegid()}"
        self.client = aiodocker.Docker(url)
        self._images: dict[str, Image] = {}
        self._known = False
        self._strays: set[str] = set()
        self._sweeping = asyncio.Lock()

    async def connect(self) -> None:
        """Remove the containers that a crash, or an outage of the engine, left behind."""
        async with self._sweeping:
            if not self._known:
                await self._get_acquainted()
            for container in list(self._strays):
                await self.remove(container)

    async def image(self, name: str, *, pull: bool) -> "Image":
        images.check_name(name)  # It becomes part of a URL.
        if name not in self._images:
            found = await self._inspect(name) or await self._pull(name, allowed=pull)
            pairs = (entry.partition("=") for entry in found["Config"].get("Env") or ())
            self._images[name] = Image(self, name, {key: value for key, _, value in pairs})
        return self._images[name]

    def forget(self, image: str) -> None:
        self._images.pop(image, None)

    async def remove(self, container: str) -> None:
        try:
            async with self.asking():
                await self._delete(container)
        except Unavailable:
            self._strays.add(container)
            raise
        self._strays.discard(container)

    async def close(self) -> None:
        await self.client.close()

    @contextlib.asynccontextmanager
    async def asking(self, seconds: float | None = _ANSWER_SECONDS) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(seconds):
                yield
        except (aiodocker.DockerError, aiohttp.ClientError, OSError) as error:
            raise Unavailable(f"The container engine at {self.url} failed: {error}") from error

    async def _get_acquainted(self) -> None:
        ours = json.dumps({"label": [f"{LABEL}={self.installation}"]})
        async with self.asking():
            info = await self.client.system.info()
            self._strays |= {
                c.id for c in await self.client.containers.list(all=True, filters=ours)
            }
        # A rootless engine's root is the server's own user.
        if "name=rootless" in (info.get("SecurityOptions") or ()):
            self.user = "0:0"
        self._known = True

    async def _delete(self, container: str) -> None:
        # Engines stumble over a container that stops by itself while they are killing it.
        for stumbles in (*[(409, 500)] * 5, ()):
            with _ignoring(*stumbles):
                with _ignoring(404):
                    await self.client.containers.container(container).delete(force=True, v=True)
                return
            await asyncio.sleep(0.1)

    async def _inspect(self, name: str) -> Mapping[str, Any] | None:
        async with self.asking():
            with _ignoring(400, 404):
                return await self.client.images.inspect(name)
        return None

    async def _pull(self, name: str, *, allowed: bool) -> Mapping[str, Any]:
        why = "Build it from the `worker` target of kraftbot's Dockerfile, or name another."
        if allowed:
            why = "Check its name, or pull it on the server."
            # Without a tag, an engine pulls every one that there is.
            tag = None if ":" in name.rpartition("/")[2] else "latest"
            async with self.asking(None):
                try:
                    await self.client.images.pull(name, tag=tag)
                except aiodocker.DockerError as error:
                    if not images.is_absent(str(error)):
                        raise
        if found := await self._inspect(name):
            return found
        raise SandboxMissing(f"The container engine has no image {name!r}. {why}")


class Image:
    def __init__(self, engine: Engine, name: str, env: Mapping[str, str]) -> None:
        self._engine, self._name = engine, name
        self.env = {"PATH": _USUAL_PATH, **env}

    def view(self, folders: Folders) -> View:
        return INSIDE

    def start(self, job: Job, stdio: Stdio) -> contextlib.AbstractAsyncContextManager[Running]:
        return self._engine.cells.start(job, stdio, self._build)

    @contextlib.asynccontextmanager
    async def _build(self, job: Job, control: Control) -> AsyncIterator[PostMortem]:
        name = f"kraftbot-{slug(job.folders.session)}-{digest(job.folders.run)}"
        try:
            # Interrupted, the engine might finish it after we had looked for it.
            container = await uninterrupted(self._create(name, job, control))
            await control.connect(died=self._last_words(container))
            yield lambda: self._post_mortem(container, job)
        finally:
            await uninterrupted(self._engine.remove(name))

    async def _create(self, name: str, job: Job, control: Control) -> DockerContainer:
        engine, config = self._engine, self._config(job, control)
        await engine.connect()
        async with engine.asking():
            try:
                container = await engine.client.containers.create(config, name=name)
            except aiodocker.DockerError as error:
                # A dying server's last request may have made one after we looked for strays.
                if "already in use" not in str(error):
                    engine.forget(self._name)  # If it was pruned, the next `open` pulls it again.
                    raise
                await engine.remove(name)
                container = await engine.client.containers.create(config, name=name)
            await container.start()
        return container

    def _config(self, job: Job, control: Control) -> dict[str, Any]:
        limits = job.command.limits
        memory = max(limits.memory_bytes, 32 * MIB)
        mounts = [
            {"Type": "bind", "Source": str(source), "Target": target, "ReadOnly": not writable}
            for source, target, writable in (*task_mounts(job), *control.mounts)
        ]
        return {
            "Image": self._name,
            "Entrypoint": control.argv,
            "Cmd": [],
            "Env": ["LD_PRELOAD="],
            "WorkingDir": "/",
            # The server's own, so that it can remove whatever the task leaves.
            "User": self._engine.user,
            "Labels": {LABEL: self._engine.installation},
            "Healthcheck": {"Test": ["NONE"]},
            "HostConfig": {
                "Mounts": mounts,
                "NetworkMode": "none",
                "Init": False,
                "ReadonlyRootfs": True,
                "CapDrop": ["ALL"],
                # SELinux would keep the container from the workspace and the launcher's socket.
                "SecurityOpt": ["no-new-privileges", "label=disable"],
                "Memory": memory,
                "MemorySwap": memory,
                "OomScoreAdj": 1000,
                # Loose, so that the watchdog sees it first. The runtime needs a few of its own.
                "PidsLimit": 2 * limits.processes + 16,
                "LogConfig": {"Type": "json-file", "Config": {"max-size": "1m"}},
            },
        }

    async def _last_words(self, container: DockerContainer) -> str:
        # A launcher that works has connected long before this, and saves the engine the call.
        await asyncio.sleep(1)
        async with self._engine.asking(None):
            await container.wait()
            return "".join(await container.log(stdout=True, stderr=True))[-500:]

    async def _post_mortem(self, container: DockerContainer, job: Job) -> Exit:
        async with self._engine.asking():
            await container.wait()
            state = (await container.show())["State"]
        if state["OOMKilled"]:
            return over_limit("memory", job.command.limits)
        if state["ExitCode"] == _KILLED:
            raise MayRecur("The task's container was stopped from outside.")
        return exited(state["ExitCode"] or 1)


@contextlib.contextmanager
def _ignoring(*statuses: int) -> Iterator[None]:
    try:
        yield
    except aiodocker.DockerError as error:
        if error.status not in statuses:
            raise
