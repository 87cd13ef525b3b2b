"""How the command line wakes a server on the same machine: a named pipe in the state folder."""

import asyncio
import contextlib
import fcntl
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from kraftbot.errors import Misconfiguration


class InUse(Misconfiguration):
    """Another process holds this folder."""


@contextlib.contextmanager
def exclusively(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InUse(f"Another kraftbot is already working in {folder}.") from None
        yield


@contextlib.contextmanager
def listen(home: Path, wake: Callable[[], None]) -> Iterator[None]:
    path = home / "doorbell"
    with contextlib.suppress(FileExistsError):
        os.mkfifo(path, 0o600)
    # Open for writing too, or the pipe would read as ended each time a ringer closes it.
    pipe = os.open(path, os.O_RDWR | os.O_NONBLOCK)

    def answer() -> None:
        os.read(pipe, 4096)
        wake()

    loop = asyncio.get_running_loop()
    loop.add_reader(pipe, answer)
    try:
        yield
    finally:
        loop.remove_reader(pipe)
        os.close(pipe)


def ring(home: Path) -> bool:
    """Whether a server was there to hear it."""
    try:
        with os.fdopen(os.open(home / "doorbell", os.O_WRONLY | os.O_NONBLOCK), "wb", 0) as pipe:
            pipe.write(b"!")
    except OSError:
        return False
    return True
