"""Awaiting child processes and their pipes.

asyncio's own subprocesses cost a thread each, and uvloop's a full fork. `subprocess.Popen` starts
one by vfork, however large the server has grown.
"""

import asyncio
import os
import subprocess
from typing import IO

_CHUNK = 256 * 1024


async def readable(fd: int) -> None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(fd, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(fd)


async def read_all(pipe: IO[bytes]) -> bytes:
    chunks: list[bytes] = []
    while not chunks or chunks[-1]:
        await readable(pipe.fileno())
        chunks.append(os.read(pipe.fileno(), _CHUNK))
    return b"".join(chunks)


async def finished(process: subprocess.Popen[bytes]) -> int:
    if process.poll() is None and hasattr(os, "pidfd_open"):
        fd = os.pidfd_open(process.pid)
        try:
            await readable(fd)
        finally:
            os.close(fd)
    # conda's Python and others have no pidfd_open.
    pause = 0.001
    while (status := process.poll()) is None:
        await asyncio.sleep(pause)
        pause = min(2 * pause, 0.01)
    return status
