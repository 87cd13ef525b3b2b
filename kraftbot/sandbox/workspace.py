"""A workspace on this machine's disk."""

import asyncio
import contextlib
import errno
import itertools
import os
import time
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from kraftbot.errors import Unavailable
from kraftbot.git import nofollow
from kraftbot.git.blocking import in_thread
from kraftbot.git.command import GitError
from kraftbot.git.worktree import Worktree
from kraftbot.sandbox.caches import Caches
from kraftbot.sandbox.mounts import INSIDE
from kraftbot.sandbox.processes import end
from kraftbot.sandbox.protocol import (
    Changes,
    Command,
    Exit,
    Output,
    Paths,
    UnsafePath,
    WorkspaceSpec,
)
from kraftbot.sandbox.runner import Folders, Runner
from kraftbot.sandbox.task import run_task

# Files are stamped by a clock that moves once a kernel tick.
_FILE_CLOCK_LAG_NS = 10_000_000


class LocalWorkspace:
    def __init__(self, folder: Path, spec: WorkspaceSpec, runner: Runner, caches: Caches) -> None:
        self.spec, self.runner = spec, runner
        self._folder, self._caches = folder, caches
        self._tree, self._home = folder / "tree", folder / "home"
        self._mirror = spec.mirror.absolute()
        self._worktree = Worktree(folder / "git", self._tree, self._mirror)
        self._tasks: dict[str, asyncio.Task[Exit]] = {}
        self._slots: dict[str, int | None] = {}
        self._lock = asyncio.Lock()
        self._busy_since_ns = 0

    def paths(self, session: str) -> Paths:
        return self.runner.view(self._folders(session)).paths

    async def checkout(self, commit: str) -> None:
        # Tasks of one step each ask for it, and must not pull files from under one another.
        if self._tasks and self._worktree.commit == commit:
            return
        async with self._alone():
            await self._worktree.checkout(commit)

    async def run(self, session: str, command: Command, output: Output) -> Exit:
        async with self._lock:
            if earlier := self._tasks.get(session):
                await end(earlier)
            folders = self._free_folders(session)
            if not self._tasks:
                await self._before_tasks(self.runner.view(folders).objects)
            task = asyncio.create_task(self._run(folders, command, output))
            self._tasks[session], self._slots[session] = task, folders.slot
            task.add_done_callback(lambda _: (self._tasks.pop(session), self._slots.pop(session)))
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError:
            await end(task)
            raise
        if task.cancelled():
            raise Unavailable("The task was ended from outside its workspace.")
        if task.result().code == 0 and self.spec.fills_cache:
            await self._share_downloads()
        return task.result()

    async def undo_edits(self) -> Sequence[str]:
        async with self._alone():
            return await self._worktree.undo_edits()

    async def begin_change(self) -> None:
        async with self._alone():
            await self._worktree.begin_change()

    async def take_changes(self, refuse: Callable[[str], bool]) -> Changes:
        async with self._alone():
            taken = await self._worktree.take_changes(refuse)
        return Changes(taken.tree, taken.paths, taken.dropped, taken.message)

    async def read(self, path: str, limit: int) -> bytes | None:
        with _refusing_unsafe_paths():
            return await in_thread(nofollow.read, self._tree, path, limit)

    async def remove(self, path: str) -> None:
        with _refusing_unsafe_paths():
            self._worktree.touch()
            await in_thread(nofollow.unlink, self._tree, path)

    async def changed_paths(self) -> Sequence[str]:
        async with self._alone():
            return await self._worktree.changed_paths()

    async def end_tasks(self) -> None:
        await end(*self._tasks.values())
        async with self._lock:
            await end(*self._tasks.values())

    def _folders(self, session: str) -> Folders:
        return Folders(self._folder, self._mirror, session)

    def _free_folders(self, session: str) -> Folders:
        folders = self._folders(session)
        if self.runner.view(folders) is not INSIDE:
            return folders  # Its task sees the host's paths, and has been told them already.
        free = next(slot for slot in itertools.count() if slot not in self._slots.values())
        return replace(folders, slot=free)

    @contextlib.asynccontextmanager
    async def _alone(self) -> AsyncIterator[None]:
        """The host's git must not race a task, which could swap a folder for a link."""
        async with self._lock:
            if self._tasks:
                await asyncio.wait(self._tasks.values())
            with _waiting_for_the_host():
                yield

    async def _run(self, folders: Folders, command: Command, output: Output) -> Exit:
        with _waiting_for_the_host():
            return await run_task(self.runner, folders, command, output)

    async def _before_tasks(self, objects: str) -> None:
        with _waiting_for_the_host():
            await in_thread(self._tidy, objects)
            self._busy_since_ns = time.time_ns() - _FILE_CLOCK_LAG_NS
            if self.spec.cache:
                await self._caches.lend(self.spec.cache, self._home)

    def _tidy(self, objects: str) -> None:
        if not self._busy_since_ns:
            nofollow.remove(self._folder / "runs")  # Of the tasks that a crash cut short.
        self._worktree.before_task(objects)
        self._home.mkdir(exist_ok=True)
        self._home.chmod(0o700)
        if not self.spec.fills_cache:
            (self._folder / "untrusted").touch()

    async def _share_downloads(self) -> None:
        async with self._lock:
            # Whatever it is opened as now, a HOME that untrusted code has had is never shared.
            if self.spec.cache and not self._tasks and not (self._folder / "untrusted").exists():
                await self._caches.keep(self.spec.cache, self._home, self._busy_since_ns)


@contextlib.contextmanager
def _refusing_unsafe_paths() -> Iterator[None]:
    try:
        yield
    except nofollow.Unsafe as error:
        raise UnsafePath(str(error)) from error


@contextlib.contextmanager
def _waiting_for_the_host() -> Iterator[None]:
    """A full disk or a lack of descriptors is no fault of the pull request's."""
    try:
        yield
    except OSError as error:
        raise Unavailable(f"The sandbox's host is in trouble: {error}") from error
    except GitError as error:
        if os.strerror(errno.ENOSPC) in error.stderr:
            raise Unavailable("The sandbox's disk is full.") from error
        raise
