"""Finding, awaiting and ending the processes that we started."""

import asyncio
import contextlib
import os
import signal
import time
from pathlib import Path
from typing import Any

from kraftbot.git.blocking import uninterrupted
from kraftbot.sandbox.runner import Folders, digest

MARK = "KRAFT_SANDBOX_TASK"
_GIVE_UP_SECONDS = 10


def mark(folders: Folders) -> str:
    """Set as `MARK` on a task's first process, so that it can be found after a crash."""
    return installation_mark(folders.workspace.parent) + digest(folders.run)


def installation_mark(workspaces: Path) -> str:
    """How every mark of one installation begins."""
    return f"{digest(workspaces)}-"


def listed(proc: str) -> list[str]:
    try:
        return [f"{proc}/{name}" for name in os.listdir(proc) if name.isdigit()]  # noqa: PTH208
    except OSError:
        return []


def marked(beginning: str) -> list[str]:
    needle = f"\0{MARK}={beginning}".encode()
    found = []
    for process in listed("/proc"):
        with contextlib.suppress(OSError):
            if needle in b"\0" + Path(process, "environ").read_bytes():
                found.append(process)
    return found


def end_marked(beginning: str) -> None:
    deadline = time.monotonic() + _GIVE_UP_SECONDS
    while (processes := marked(beginning)) and time.monotonic() < deadline:
        for process in processes:
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(Path(process).name), signal.SIGKILL)
        time.sleep(0.005)


async def end(*tasks: asyncio.Future[Any]) -> None:
    """Cancel these, and wait until they have ended."""
    for task in tasks:
        task.cancel()
    await uninterrupted(asyncio.gather(*tasks, return_exceptions=True))
