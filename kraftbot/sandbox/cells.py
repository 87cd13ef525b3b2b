"""Sandboxes that stay for a moment, in case their workspace has another task.

Making one costs far more than starting a process in it. A task finds nothing there of the one
before, but for the tree and the HOME that they share anyway: the launcher has ended every process,
the server has emptied the task's folders, and a sandbox with any other trace is not kept.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, replace
from pathlib import Path

from kraftbot.errors import Unavailable
from kraftbot.git.blocking import uninterrupted
from kraftbot.sandbox.control import Control, Launcher
from kraftbot.sandbox.mounts import task_mounts
from kraftbot.sandbox.protocol import Exit
from kraftbot.sandbox.runner import Job, Running, Stdio

IDLE_SECONDS = 2.0

PostMortem = Callable[[], Awaitable[Exit]]
"""How the task ended, if its launcher did not live to say."""
Build = Callable[[Job, Control], contextlib.AbstractAsyncContextManager[PostMortem]]
"""Start the launcher in a new sandbox, and connect. On leaving, all its processes are gone."""


@dataclass
class _Cell:
    shape: object
    control: Control
    post_mortem: PostMortem
    stack: contextlib.AsyncExitStack

    async def wait(self) -> Exit:
        return await self.control.report() or await self.post_mortem()


class Cells:
    def __init__(self, launcher: Launcher) -> None:
        self._launcher = launcher
        # By the folder of the task that used it.
        self._idle: dict[Path, tuple[_Cell, asyncio.TimerHandle]] = {}
        self._closing: dict[Path, asyncio.Task[None]] = {}

    @contextlib.asynccontextmanager
    async def start(self, job: Job, stdio: Stdio, build: Build) -> AsyncIterator[Running]:
        place, shape = job.folders.run, _shape(job, build)
        cell = self._take(place, shape) or await self._open(job, shape, build)
        try:
            async with cell.control.task(job, stdio):
                yield Running(cell.wait, cell.control.processes)
        finally:
            if cell.control.is_vacant():
                timer = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._retire, place)
                self._idle[place] = cell, timer
            else:
                await uninterrupted(cell.stack.aclose())

    async def close(self) -> None:
        for place in list(self._idle):
            self._retire(place)
        await asyncio.gather(*self._closing.values())

    def _take(self, place: Path, shape: object) -> _Cell | None:
        if place not in self._idle:
            return None
        cell, timer = self._idle[place]
        if not (cell.shape == shape and cell.control.is_vacant() and cell.control.has_its_mounts()):
            self._retire(place)
            return None
        timer.cancel()
        del self._idle[place]
        return cell

    async def _open(self, job: Job, shape: object, build: Build) -> _Cell:
        if closing := self._closing.get(job.folders.run):
            await asyncio.shield(closing)
        async with contextlib.AsyncExitStack() as stack:
            control = await stack.enter_async_context(self._launcher.control(job))
            post_mortem = await stack.enter_async_context(build(job, control))
            return _Cell(shape, control, post_mortem, stack.pop_all())

    def _retire(self, place: Path) -> None:
        cell, timer = self._idle.pop(place)
        timer.cancel()
        self._closing[place] = asyncio.create_task(self._close(place, cell))

    async def _close(self, place: Path, cell: _Cell) -> None:
        try:
            # An engine that is down removes the container when it is back.
            with contextlib.suppress(Unavailable):
                await cell.stack.aclose()
        finally:
            del self._closing[place]


def _shape(job: Job, build: Build) -> object:
    """All that is fixed when a sandbox is made."""
    return build, task_mounts(job), replace(job.command.limits, seconds=0)
