"""Working alone, or as one replica of several over PostgreSQL."""

import asyncio
import contextlib
import time
import uuid
from collections.abc import AsyncIterator, Callable
from pathlib import Path

import structlog
from sqlalchemy import Connection

from kraftbot.chain.operator import OperatorPolicy
from kraftbot.errors import Unavailable
from kraftbot.store import dialects, leases
from kraftbot.store.database import Database

LEASE_SECONDS = 20.0
_BEATS_A_LEASE = 5

log = structlog.get_logger()


class Alone:
    """Everything is ours. The methods that take `db` run inside a transaction."""

    def claim(self, db: Connection, subject: str) -> bool:
        return True

    def fence(self, db: Connection, subject: str) -> None:
        """Raise `LeaseLost` unless the subject is still ours."""

    def not_ours(self, db: Connection, subjects: set[str]) -> set[str]:
        return set()

    async def keep_only(self, subjects: set[str]) -> None:
        """Leave all other subjects to other replicas."""

    def trusts_workspace(self, key: str) -> bool:
        """Whether the item's workspace is as we left it."""
        return True

    def note_use(self, key: str) -> None:
        """Say that we are working in the item's workspace."""

    @contextlib.asynccontextmanager
    async def turn(self, key: str) -> AsyncIterator[None]:
        """One of the `max_concurrent` places that all replicas share."""
        yield

    @contextlib.asynccontextmanager
    async def joined(
        self, wake: Callable[[], None], let_go: Callable[[], None]
    ) -> AsyncIterator[None]:
        """`wake` is called when there may be work, and `let_go` when others may have taken ours."""
        yield


class Replica(Alone):
    def __init__(self, db: Database, folder: Path, policy: OperatorPolicy) -> None:
        self._db, self._policy = db, policy
        # The same after a restart, which so goes on at once. Only one process holds the folder.
        name = folder / "replica"
        if not (name.exists() and name.read_text()):
            name.write_text(uuid.uuid4().hex)
        self._id = name.read_text()
        self._used_at: dict[str, float] = {}
        self._in_line: set[str] = set()
        self._changed = asyncio.Event()

    def claim(self, db: Connection, subject: str) -> bool:
        is_ours, was_ours = leases.claim(db, subject, self._id)
        if not was_ours:
            self._used_at.pop(subject, None)
        if not is_ours:
            dialects.notify(db)
        return is_ours

    def fence(self, db: Connection, subject: str) -> None:
        leases.fence(db, subject, self._id)

    def not_ours(self, db: Connection, subjects: set[str]) -> set[str]:
        return leases.held_by_others(db, subjects, self._id) if subjects else set()

    async def keep_only(self, subjects: set[str]) -> None:
        with contextlib.suppress(Unavailable):
            await self._db.write(leases.give_up, self._id, subjects)

    def trusts_workspace(self, key: str) -> bool:
        # Past its retention, any replica may have deleted it.
        return time.time() - self._used_at.get(key, 0) < 0.9 * self._policy.retention.workspaces

    def note_use(self, key: str) -> None:
        self._used_at[key] = time.time()

    @contextlib.asynccontextmanager
    async def turn(self, key: str) -> AsyncIterator[None]:
        self._in_line.add(key)
        try:
            await self._db.write(leases.ask_for_turn, key, self._id)
            while True:
                changed = self._changed
                if await self._db.read(leases.has_turn, key, self._policy.max_concurrent):
                    break
                await changed.wait()
            yield
        finally:
            self._in_line.discard(key)
            with contextlib.suppress(Unavailable):
                await self._db.write(leases.end_turns, self._id, set(self._in_line))

    @contextlib.asynccontextmanager
    async def joined(
        self, wake: Callable[[], None], let_go: Callable[[], None]
    ) -> AsyncIterator[None]:
        def look() -> None:
            changed, self._changed = self._changed, asyncio.Event()
            changed.set()
            wake()

        await self._db.write(leases.stay_alive, self._id, LEASE_SECONDS)
        tasks = [
            asyncio.create_task(self._beat(look, let_go)),
            asyncio.create_task(self._listen(look)),
        ]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            with contextlib.suppress(Unavailable):
                await self._db.write(leases.retire, self._id)

    async def _beat(self, look: Callable[[], None], let_go: Callable[[], None]) -> None:
        loop = asyncio.get_running_loop()
        lapse = loop.call_later(LEASE_SECONDS, let_go)
        try:
            while True:
                began = loop.time()
                try:
                    await self._db.write(leases.stay_alive, self._id, LEASE_SECONDS)
                    lapse.cancel()
                    lapse = loop.call_at(began + LEASE_SECONDS, let_go)
                    await self._db.write(leases.end_turns, self._id, set(self._in_line))
                except Exception as error:
                    log.warning("the lease was not renewed", why=str(error))
                # Nobody announces their own death, so its work is found by looking.
                look()
                await asyncio.sleep(LEASE_SECONDS / _BEATS_A_LEASE)
        finally:
            lapse.cancel()

    async def _listen(self, look: Callable[[], None]) -> None:
        import psycopg

        while True:
            try:
                connecting = psycopg.AsyncConnection.connect(
                    self._db.address, autocommit=True, **dialects.POSTGRES_OPTIONS
                )
                async with await connecting as connection:
                    await connection.execute(f"LISTEN {dialects.CHANNEL}")
                    look()
                    async for _ in connection.notifies():
                        look()
            except psycopg.Error as error:
                log.warning("not hearing from other replicas", why=str(error))
                await asyncio.sleep(1)
