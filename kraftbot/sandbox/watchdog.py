"""Watching what a task uses. It needs only /proc, so it works where cgroups are not ours."""

import asyncio
import contextlib
import os
import re
import stat
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from kraftbot.git import nofollow
from kraftbot.git.blocking import in_thread
from kraftbot.sandbox.protocol import MIB, Ending, Exit, Limits
from kraftbot.sandbox.runner import Folders

_TICK_SECONDS = 0.1
# What the server keeps for its own database and logs.
_DISK_RESERVE = 512 * MIB
_BLOCK = 4096
_THREADS = re.compile(rb"^Threads:\s+(\d+)", re.MULTILINE)
_RESIDENT = re.compile(rb"^(?:RssAnon|RssShmem|VmSwap):\s+(\d+)", re.MULTILINE)
_PROPORTIONAL = re.compile(rb"^(?:Pss_Anon|Pss_Shmem|SwapPss):\s+(\d+)", re.MULTILINE)


def over_limit(what: str, limits: Limits) -> Exit:
    allowed = {
        "memory": f"{limits.memory_bytes / MIB:g} MiB of memory",
        "processes": f"{limits.processes} processes and threads",
        "disk": f"{limits.disk_bytes / MIB:g} MiB of disk, or what was free",
        "log": f"{limits.log_bytes / MIB:g} MiB of log",
    }
    return Exit(Ending.OVER_LIMIT, why=f"The task used more than {allowed[what]}.")


class Watchdog:
    def __init__(self, folders: Folders, limits: Limits) -> None:
        self._folders, self._limits = folders, limits
        self._started_ns = time.time_ns()
        self._free = self._free_space()
        self._unexplained = 0
        self._filled_disk = False

    async def watch(self, processes: Callable[[], Sequence[str]]) -> Exit:
        """Returns only if the task goes over a limit."""
        # Apart, because adding up a large tree is slow and memory can go quickly.
        checks = [
            asyncio.create_task(_until(lambda: self._crowding(processes()))),
            asyncio.create_task(_until(lambda: self._filling(processes))),
        ]
        try:
            done, _ = await asyncio.wait(checks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for check in checks:
                check.cancel()
            await asyncio.wait(checks)
        return over_limit(done.pop().result(), self._limits)

    def settle(self) -> Exit | None:
        """Once the task is gone: free the disk, if it took too much of it. Blocks."""
        if not (self._filled_disk or self._filling(list)):
            return None
        with contextlib.suppress(nofollow.Unsafe):
            for folder, name, found in self._written():
                if stat.S_ISREG(found.st_mode):
                    with contextlib.suppress(OSError):
                        os.unlink(name, dir_fd=folder)
        return over_limit("disk", self._limits)

    def _crowding(self, processes: Sequence[str]) -> str | None:
        if len(processes) > self._limits.processes:
            return "processes"
        statuses = [_read(f"{process}/status") for process in processes]
        if sum(_total(_THREADS, status) for status in statuses) > self._limits.processes:
            return "processes"
        resident = [_total(_RESIDENT, status) for status in statuses]
        allowed = self._limits.memory_bytes // 1024
        if sum(resident) <= allowed:
            return None
        # Forked workers share pages. Counting each page once is slow, so it is only to confirm.
        shares = (_total(_PROPORTIONAL, _read(f"{p}/smaps_rollup")) for p in processes)
        exact = sum(share or whole for share, whole in zip(shares, resident, strict=True))
        return "memory" if exact > allowed else None

    def _filling(self, processes: Callable[[], Sequence[str]]) -> str | None:
        """Add up the task's files, but only when the disk has lost enough space to matter."""
        free = self._free_space()
        self._unexplained += max(0, self._free - free)
        self._free = free
        allowed = self._limits.disk_bytes
        if free < _DISK_RESERVE:
            allowed = min(allowed, max(free, 16 * MIB))
        if self._unexplained < allowed / 8:
            return None
        self._unexplained = 0
        try:
            files = [found for *_, found in self._written()]
        except nofollow.Unsafe:
            self._filled_disk = True
            return "disk"
        sizes = {f.st_ino: max(f.st_blocks * 512, _BLOCK) for f in (*files, *_deleted(processes()))}
        self._filled_disk |= sum(sizes.values()) > allowed
        return "disk" if self._filled_disk else None

    def _written(self) -> Iterator[tuple[int, str, os.stat_result]]:
        for root in (self._folders.tree, self._folders.home, self._folders.run):
            with contextlib.suppress(PermissionError):
                root.chmod(0o755)
                yield from (e for e in nofollow.walk(root) if e[2].st_ctime_ns >= self._started_ns)

    def _free_space(self) -> int:
        disk = os.statvfs(self._folders.workspace)
        return disk.f_bavail * disk.f_frsize


async def _until(check: Callable[[], str | None]) -> str:
    while True:
        await asyncio.sleep(_TICK_SECONDS)
        if found := await in_thread(check):
            return found


def _deleted(processes: Sequence[str]) -> Iterator[os.stat_result]:
    """Files that have no name left, but take up space for as long as they are open."""
    for process in processes:
        with contextlib.suppress(OSError):
            for fd in Path(process, "fd").iterdir():
                with contextlib.suppress(OSError):
                    if not (found := fd.stat()).st_nlink:
                        yield found


def _read(path: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError:
        return b""


def _total(pattern: re.Pattern[bytes], text: bytes) -> int:
    return sum(map(int, pattern.findall(text)))
