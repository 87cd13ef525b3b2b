"""What the server does for a keeper's tasks: their pods, their output and their connections."""

import asyncio
import contextlib
import dataclasses
import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field

from pydantic import TypeAdapter

from kraftbot.errors import Unavailable
from kraftbot.git.blocking import uninterrupted
from kraftbot.sandbox.addresses import AllowList
from kraftbot.sandbox.doors import doors_of
from kraftbot.sandbox.environment import ca_bundle
from kraftbot.sandbox.kubernetes import manifests, pods
from kraftbot.sandbox.kubernetes.cluster import Cluster, named
from kraftbot.sandbox.kubernetes.link import Link
from kraftbot.sandbox.kubernetes.manifests import Object, TaskMount, Volume
from kraftbot.sandbox.kubernetes.tunnels import Tunnels
from kraftbot.sandbox.protocol import Command, Exit, Output
from kraftbot.sandbox.serving import Serve

_EXIT = TypeAdapter(Exit)


@dataclass(frozen=True)
class Task:
    session: str
    command: Command
    output: Output
    image: str | None
    tools: Mapping[str, str]
    """Where each of the command's tools is on the volume."""


@dataclass
class _Run:
    task: Task
    doors: Mapping[int, Serve]
    call: asyncio.Task[object] = field(init=False)
    error: Exception | None = None
    """Raised by the task's `output`."""


class Tasks:
    """The keeper names a run by its ticket, and gets only what that run was granted."""

    def __init__(self, cluster: Cluster, link: Link, volume: Volume, keeper: Object) -> None:
        self._cluster, self._link, self._volume, self._keeper = cluster, link, volume, keeper
        self._tunnels = Tunnels(link)
        self._tickets = itertools.count()
        self._runs: dict[int, _Run] = {}
        link.offer(self.pod, self.printed, self.connect)

    async def run(self, task: Task, allowed: AllowList) -> Exit:
        ticket = next(self._tickets)
        refused: list[str] = []
        run = self._runs[ticket] = _Run(task, doors_of(task.command, allowed, refused))
        bundle = ca_bundle() if task.command.network else None
        order = (ticket, task.session, _plain(task), [*run.doors], bundle and bundle.read_bytes())
        run.call = asyncio.create_task(self._link.call("run", *order))
        try:
            exit = _EXIT.validate_python(await run.call)
        finally:
            del self._runs[ticket]
            if run.error:
                raise run.error
        return dataclasses.replace(exit, refused=tuple(refused))

    async def pod(self, ticket: int, argv: list[str], mounts: list[Object]) -> Object:
        """Says how the pod ended. Cancelled or not, the pod is deleted."""
        task = self._runs[ticket].task
        memory, folders = task.command.limits.memory_bytes, [TaskMount(**m) for m in mounts]
        manifest = manifests.task_pod(self._volume, self._keeper, task.image, argv, folders, memory)
        name = manifest["metadata"]["name"]
        try:
            await uninterrupted(self._cluster.create("pods", manifest))
            return await self._cluster.until("pods", named(name), pods.ended)
        finally:
            # If this fails, the pod goes with its keeper.
            with contextlib.suppress(Unavailable):
                await uninterrupted(self._cluster.delete("pods", name))

    async def printed(self, ticket: int, chunk: bytes, stdout: bool) -> None:
        run = self._runs[ticket]
        try:
            if not run.error:
                run.task.output(chunk, stdout=stdout)
        except Exception as error:  # Raised again from `run`; here only the keeper would get it.
            run.error = error
            run.call.cancel()

    async def connect(self, ticket: int, port: int, id: int) -> None:
        await self._tunnels.accept(id, self._runs[ticket].doors[port])


def _plain(task: Task) -> Object:
    command = task.command
    return {
        "argv": [str(word) for word in command.argv],
        "cwd": command.cwd,
        "env": {name: str(value) for name, value in command.env.items()},
        "files": dict(command.files),
        "stdin": command.stdin,
        "network": command.network,
        "limits": dataclasses.asdict(command.limits),
        "tools": dict(task.tools),
    }
