"""Logs, result files, session summaries and unpushed commits, by name."""

import asyncio
import contextlib
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Protocol

from sqlalchemy import Connection

Fence = Callable[[Connection], None]
"""Runs in the transaction of each write, and raises if that must not be made."""


def log_of(session: str) -> str:
    return f"logs/{session}.log"


def result_of(session: str) -> str:
    return f"results/{session}.json"


def summary_of(session: str) -> str:
    return f"summaries/{session}.md"


def pack_of(commit: str) -> str:
    return f"commits/{commit}.pack"


class Blobs(Protocol):
    async def put(self, name: str, data: bytes) -> None: ...

    async def get(self, name: str, offset: int = 0, limit: int = -1) -> bytes | None: ...

    async def size(self, name: str) -> int | None: ...

    def stream(self, name: str) -> AbstractAsyncContextManager[Callable[[bytes], object]]:
        """Write a blob anew, a piece at a time. It can be read while it grows."""

    async def expire(self, folder: str, before: float, keep: Callable[[str], bool]) -> None:
        """Delete what was last written before then, but for the names to keep."""

    def fenced(self, fence: Fence) -> "Blobs":
        """The same blobs, for a step that another replica may take over."""


class FolderBlobs:
    def __init__(self, root: Path) -> None:
        self._root = root

    async def put(self, name: str, data: bytes) -> None:
        await asyncio.to_thread(self._put, self._writable(name), data)

    async def get(self, name: str, offset: int = 0, limit: int = -1) -> bytes | None:
        return await asyncio.to_thread(self._get, self._root / name, offset, limit)

    async def size(self, name: str) -> int | None:
        try:
            return (self._root / name).stat().st_size
        except FileNotFoundError:
            return None

    @contextlib.asynccontextmanager
    async def stream(self, name: str) -> AsyncIterator[Callable[[bytes], object]]:
        with self._writable(name).open("wb", buffering=0) as file:
            yield file.write

    async def expire(self, folder: str, before: float, keep: Callable[[str], bool]) -> None:
        await asyncio.to_thread(self._expire, folder, before, keep)

    def fenced(self, fence: Fence) -> Blobs:
        return self

    def _writable(self, name: str) -> Path:
        path = self._root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    @staticmethod
    def _put(path: Path, data: bytes) -> None:
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
            file.write(data)
        Path(file.name).replace(path)

    @staticmethod
    def _get(path: Path, offset: int, limit: int) -> bytes | None:
        try:
            with path.open("rb") as file:
                file.seek(offset)
                return file.read(limit)
        except FileNotFoundError:
            return None

    def _expire(self, folder: str, before: float, keep: Callable[[str], bool]) -> None:
        for path in (self._root / folder).glob("*"):
            with contextlib.suppress(FileNotFoundError):
                if path.stat().st_mtime < before and not keep(f"{folder}/{path.name}"):
                    path.unlink()
