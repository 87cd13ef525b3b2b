"""The server's end of the launcher's socket."""

import asyncio
import contextlib
import marshal
import os
import re
import select
import socket
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from kraftbot.errors import Unavailable
from kraftbot.git.blocking import in_thread
from kraftbot.git.children import readable
from kraftbot.sandbox.environment import proxy_variables
from kraftbot.sandbox.kit import KIT, build_kit, launcher_argv
from kraftbot.sandbox.launcher import CONTROL
from kraftbot.sandbox.mounts import PROXY, Mount
from kraftbot.sandbox.processes import listed
from kraftbot.sandbox.protocol import Exit
from kraftbot.sandbox.runner import Job, Stdio, exited, not_started
from kraftbot.sandbox.serving import Serve, serving
from kraftbot.sandbox.watchdog import over_limit

_START_SECONDS = _END_SECONDS = 60

Doors = Callable[[Job, list[str]], Mapping[int, Serve]]
"""What answers on each of a task's loopback ports. It notes refused hosts in the list."""


class Launcher:
    def __init__(self, root: Path, doors: Doors) -> None:
        self._folder, self._doors = root / "launcher", doors
        self._kit: Path | None = None
        self._building = asyncio.Lock()

    @contextlib.asynccontextmanager
    async def control(self, job: Job) -> AsyncIterator["Control"]:
        async with self._building:
            self._kit = self._kit or await in_thread(build_kit, self._folder)
        with contextlib.ExitStack() as stack:
            yield await in_thread(Control, job.folders.run, self._kit, self._doors, stack)


class Control:
    """One sandbox's launcher. Making one blocks."""

    def __init__(self, run: Path, kit: Path, doors: Doors, stack: contextlib.ExitStack) -> None:
        self._doors, self._stack = doors, stack
        folder = run / "control"
        self.argv = launcher_argv(kit)
        self.mounts = [Mount(kit, KIT), Mount(folder, CONTROL)]
        self._proc = -1
        self._is_clean = False
        folder.mkdir(exist_ok=True)
        (folder / "socket").unlink(missing_ok=True)
        self._socket = stack.enter_context(_listen(folder))

    async def connect(self, *, died: Awaitable[object], seconds: float = _START_SECONDS) -> None:
        """Wait for the launcher, unless it has `died` first."""
        await self._accept(died, seconds)
        (self._proc,) = await self._receive(1)
        self._stack.callback(os.close, self._proc)
        self._first_mounts = self._mounts()

    @contextlib.asynccontextmanager
    async def task(self, job: Job, stdio: Stdio) -> AsyncIterator[None]:
        """Have the launcher start the task, and serve the task's ports."""
        self._job, self._is_clean = job, False
        self._refused: list[str] = []
        doors = self._doors(job, self._refused)
        with tempfile.TemporaryFile(dir=job.folders.run) as order:
            marshal.dump(_order(job, doors), order)
            order.flush()
            socket.send_fds(self._socket, [b"."], [*stdio, order.fileno()])
        async with contextlib.AsyncExitStack() as stack:
            fds = await self._receive(len(doors)) if doors else []
            listeners = [stack.enter_context(socket.socket(fileno=fd)) for fd in fds]
            for listener, serve in zip(listeners, doors.values(), strict=True):
                await stack.enter_async_context(serving(listener, serve))
            yield

    async def report(self) -> Exit | None:
        """How the task ended, or None if the launcher ended without saying."""
        await readable(self._socket.fileno())
        try:
            state, _, said = self._socket.recv(256).decode(errors="replace").partition(" ")
        except ConnectionError:
            return None
        self._is_clean = state == "clean"
        if found := re.fullmatch(r"exited (-?[0-9]+)\n", said):
            return replace(exited(int(found[1])), refused=tuple(self._refused))
        if found := re.fullmatch(r"over_limit (memory|processes)\n", said):
            return over_limit(found[1], self._job.command.limits)
        if found := re.fullmatch(r"not_started (.*)\n", said):
            return not_started(self._job.command.argv[0], found[1].lower())
        return None

    def is_vacant(self) -> bool:
        """Whether the last task left no trace, and the launcher is alive and alone."""
        return self._is_clean and len(self.processes()) == 1 and not _has_hung_up(self._socket)

    def has_its_mounts(self) -> bool:
        """The host changes one by moving or deleting its folder, or the place that it covers."""
        return self._mounts() == self._first_mounts != b""

    def hang_up(self) -> None:
        """The launcher ends at this, and every process of the task with it."""
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    async def emptied(self) -> None:
        """Wait until a sandbox that is ending has no process left."""
        async with asyncio.timeout(_END_SECONDS):
            while self.processes():
                await asyncio.sleep(0.01)

    def processes(self) -> list[str]:
        return listed(f"/proc/self/fd/{self._proc}")

    def _mounts(self) -> bytes:
        try:
            return Path(f"/proc/self/fd/{self._proc}/1/mountinfo").read_bytes()
        except OSError:
            return b""

    async def _accept(self, died: Awaitable[object], seconds: float) -> None:
        waits = [asyncio.ensure_future(w) for w in (readable(self._socket.fileno()), died)]
        try:
            await asyncio.wait(waits, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for wait in waits:
                wait.cancel()
            _, cause = await asyncio.gather(*waits, return_exceptions=True)
        # The first to connect is the launcher, since no task exists yet. Nobody else may.
        with self._socket as listener:
            try:
                self._socket = self._stack.enter_context(listener.accept()[0])
            except BlockingIOError:
                raise Unavailable(f"The sandbox's launcher did not start: {cause}") from None

    async def _receive(self, count: int) -> list[int]:
        await readable(self._socket.fileno())
        _, fds, _, _ = socket.recv_fds(self._socket, 1, count)
        if not fds:
            raise Unavailable("The sandbox's launcher ended before it could start the task.")
        for fd in fds:
            os.set_inheritable(fd, False)
        return fds


def _has_hung_up(launcher: socket.socket) -> bool:
    """A launcher with no task has nothing else to say."""
    poll = select.poll()
    poll.register(launcher, select.POLLIN)
    return bool(poll.poll(0))


def _order(job: Job, ports: Iterable[int]) -> tuple[list[str], str, dict[str, str], list[int]]:
    command = job.command
    env = {**(proxy_variables(PROXY) if command.network else {}), **job.env}
    return list(map(str, command.argv)), job.cwd, {k: str(v) for k, v in env.items()}, [*ports]


def _listen(folder: Path) -> socket.socket:
    # By way of a descriptor, because a socket's path may not be longer than 107 bytes.
    fd = os.open(folder, os.O_RDONLY)
    try:
        listener = socket.create_server(f"/proc/self/fd/{fd}/socket", family=socket.AF_UNIX)
    finally:
        os.close(fd)
    listener.setblocking(False)
    return listener
