"""Starting a task in a pod of its own. Only the server may make pods, so we ask it to."""

import asyncio
import contextlib
import functools
from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from typing import Any

from kraftbot.errors import Unavailable
from kraftbot.git.blocking import uninterrupted
from kraftbot.sandbox.control import Control, Launcher
from kraftbot.sandbox.kubernetes.keeper import START_SECONDS
from kraftbot.sandbox.kubernetes.link import Link, NotStarted
from kraftbot.sandbox.kubernetes.tunnels import Tunnels
from kraftbot.sandbox.launcher import IMAGE_PATH, NOT_CUT_OFF
from kraftbot.sandbox.mounts import INSIDE, task_mounts
from kraftbot.sandbox.processes import end
from kraftbot.sandbox.protocol import Ending, Exit, SandboxMissing
from kraftbot.sandbox.runner import Folders, Job, Running, Stdio, View, exited
from kraftbot.sandbox.serving import Serve
from kraftbot.sandbox.watchdog import over_limit

_LEAKS = (
    "The cluster does not enforce the NetworkPolicy of deploy/tasks.yaml: a task's pod could reach "
    "another pod, so the task was not run. Apply that policy, and use a network plugin that "
    "enforces it."
)


class PodRunner:
    """The task's launcher reaches us by a Unix socket on the volume, since we share a node."""

    def __init__(self, link: Link, volume: Path) -> None:
        self.env = {"PATH": IMAGE_PATH}
        self._link, self._volume = link, volume
        self._tunnels = Tunnels(link)
        self._launcher = Launcher(volume, self._doors)
        self._granted: dict[str, tuple[int, Sequence[int]]] = {}

    def expect(self, session: str, ticket: int, ports: Sequence[int]) -> None:
        self._granted[session] = (ticket, ports)

    def view(self, folders: Folders) -> View:
        return INSIDE

    @contextlib.asynccontextmanager
    async def start(self, job: Job, stdio: Stdio) -> AsyncIterator[Running]:
        ticket, _ = self._granted[job.folders.session]
        async with self._launcher.control(job) as control:
            order = (ticket, [*control.argv, IMAGE_PATH], self._mounts(job, control))
            pod = asyncio.create_task(self._link.call("pod", *order))

            async def wait() -> Exit:
                return await control.report() or _post_mortem(await asyncio.shield(pod), job)

            try:
                await _connect(control, pod)
                async with control.task(job, stdio):
                    yield Running(wait, control.processes)
            finally:
                await uninterrupted(_end(control, pod))

    def _doors(self, job: Job, refused: list[str]) -> dict[int, Serve]:
        ticket, ports = self._granted[job.folders.session]
        return {port: functools.partial(self._tunnels.carry, ticket, port) for port in ports}

    def _mounts(self, job: Job, control: Control) -> list[dict[str, object]]:
        return [
            {"folder": str(at.relative_to(self._volume)), "target": target, "writable": writable}
            for at, target, writable in (*task_mounts(job), *control.mounts)
        ]


async def _connect(control: Control, pod: asyncio.Task[Any]) -> None:
    try:
        await control.connect(died=asyncio.shield(pod), seconds=START_SECONDS)
    except Unavailable as error:
        try:
            ending = pod.result() if pod.done() else {}
        except Unavailable as reason:  # The cluster's own, such as a registry that is down.
            raise NotStarted(str(reason)) from None
        if ending.get("code") == NOT_CUT_OFF:
            raise SandboxMissing(_LEAKS) from None
        raise NotStarted(str(error)) from None


def _post_mortem(ending: dict[str, Any], job: Job) -> Exit:
    if ending["out_of_memory"]:
        return over_limit("memory", job.command.limits)
    if ending["out_of_storage"]:
        return Exit(Ending.OVER_LIMIT, why=f"The task's pod was evicted: {ending['said']}")
    return exited(ending["code"] or 1)


async def _end(control: Control, pod: asyncio.Task[Any]) -> None:
    """We see the task's /proc, and so need not wait seconds for the kubelet's word."""
    control.hang_up()
    await end(pod)
    await control.emptied()
