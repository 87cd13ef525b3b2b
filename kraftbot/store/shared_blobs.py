"""Blobs in the database, where every replica can read them and none can take them with it."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable

from sqlalchemy import Connection, delete, func, insert, select

from kraftbot.errors import Unavailable
from kraftbot.store.blobs import Fence
from kraftbot.store.database import Database, insist
from kraftbot.store.dialects import lock
from kraftbot.store.leases import LeaseLost
from kraftbot.store.schema import blobs

_PIECE = 2**20
_FLUSH_SECONDS = 0.5
_END = blobs.c.start + func.length(blobs.c.data)


class DatabaseBlobs:
    def __init__(self, db: Database, fence: Fence | None = None) -> None:
        self._db, self._fence = db, fence

    def fenced(self, fence: Fence) -> "DatabaseBlobs":
        return DatabaseBlobs(self._db, fence)

    async def put(self, name: str, data: bytes) -> None:
        await insist(lambda: self._db.write(self._write_from, name, 0, data))

    async def get(self, name: str, offset: int = 0, limit: int = -1) -> bytes | None:
        return await self._db.read(_read, name, offset, limit)

    async def size(self, name: str) -> int | None:
        query = select(func.max(_END)).where(blobs.c.name == name)
        size: int | None = await self._db.read(lambda db: db.scalar(query))
        return size

    @contextlib.asynccontextmanager
    async def stream(self, name: str) -> AsyncIterator[Callable[[bytes], object]]:
        pending, written = bytearray(), 0

        async def flush() -> None:
            nonlocal written
            while piece := bytes(pending[:_PIECE]):
                await self._db.write(self._write_from, name, written, piece)
                written += len(piece)
                del pending[: len(piece)]

        async def keep_flushing() -> None:
            while True:
                await asyncio.sleep(_FLUSH_SECONDS)
                with contextlib.suppress(Unavailable, LeaseLost):
                    await flush()

        await self.put(name, b"")
        flusher = asyncio.create_task(keep_flushing())
        try:
            yield pending.extend
        except BaseException:
            flusher.cancel()
            with contextlib.suppress(Unavailable, LeaseLost):
                await flush()
            raise
        flusher.cancel()
        await insist(flush)

    async def expire(self, folder: str, before: float, keep: Callable[[str], bool]) -> None:
        inside = select(blobs.c.name).where(blobs.c.name.startswith(f"{folder}/"))
        old = inside.group_by(blobs.c.name).having(func.max(blobs.c.written_at) < before)
        for name in await self._db.read(lambda db: db.scalars(old).all()):
            if not keep(name):
                await self._db.write(_delete_from, name, 0)

    def _write_from(self, db: Connection, name: str, start: int, data: bytes) -> None:
        if self._fence:
            self._fence(db)
        write_from(db, name, start, data)


def write_from(db: Connection, name: str, start: int, data: bytes) -> None:
    """Replaces what is there from `start` on, so that writing twice does no harm."""
    lock(db, name)
    _delete_from(db, name, start)
    pieces = [
        {
            "name": name,
            "start": start + at,
            "data": data[at : at + _PIECE],
            "written_at": time.time(),
        }
        for at in range(0, len(data) or 1, _PIECE)
    ]
    db.execute(insert(blobs), pieces)


def _delete_from(db: Connection, name: str, start: int) -> None:
    db.execute(delete(blobs).where(blobs.c.name == name, blobs.c.start >= start))


def _read(db: Connection, name: str, offset: int, limit: int) -> bytes | None:
    # The first piece tells an empty answer from a blob that is not there.
    wanted = (offset < _END) & ((blobs.c.start < offset + limit) | (limit < 0))
    query = select(blobs.c.start, blobs.c.data).where(
        blobs.c.name == name, wanted | (blobs.c.start == 0)
    )
    pieces = db.execute(query.order_by(blobs.c.start)).all()
    data = b"".join(piece[max(0, offset - start) :] for start, piece in pieces)
    return (data if limit < 0 else data[:limit]) if pieces else None
