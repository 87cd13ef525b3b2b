"""One connection on one thread. Each call is a transaction, and the event loop never waits."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Concatenate, ParamSpec, TypeVar

from sqlalchemy import Connection, Table, create_engine, event, inspect, text
from sqlalchemy.dialects import sqlite
from sqlalchemy.exc import OperationalError

from kraftbot.errors import Misconfiguration, Unavailable
from kraftbot.store.schema import REVISION

P = ParamSpec("P")
T = TypeVar("T")
_LOCK_WAIT_SECONDS = 10


class TooNew(Misconfiguration):
    """A later kraftbot has migrated this database."""


class Database:
    def __init__(self, url: str) -> None:
        self._engine = create_engine(url, connect_args={"timeout": _LOCK_WAIT_SECONDS})
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="store")
        self._connection: Connection | None = None
        event.listen(self._engine, "connect", _configure_sqlite)

    async def write(
        self, work: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return await self._submit(lambda db: work(_locked(db), *args, **kwargs))

    async def read(
        self, work: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return await self._submit(lambda db: work(db, *args, **kwargs))

    async def migrate(self) -> None:
        if await self.read(_revision) != REVISION:
            await self.write(_upgrade)

    async def close(self) -> None:
        await asyncio.get_running_loop().run_in_executor(self._thread, self._disconnect)
        self._thread.shutdown()

    async def _submit(self, work: Callable[[Connection], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, self._transact, work)

    def _transact(self, work: Callable[[Connection], T]) -> T:
        try:
            self._connection = self._connection or self._engine.connect()
            with self._connection.begin():
                return work(self._connection)
        except OperationalError as error:
            self._disconnect()
            raise Unavailable(f"the database is unavailable: {error.orig}") from error

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None
        self._engine.dispose()


def upsert(db: Connection, table: Table) -> sqlite.Insert:
    """An INSERT that can be told what to do on a conflict."""
    return sqlite.insert(table)


def _configure_sqlite(connection: Any, _record: Any) -> None:
    connection.isolation_level = None
    connection.execute("PRAGMA journal_mode = WAL")
    # A 202 promises that the delivery survives a power cut.
    connection.execute("PRAGMA synchronous = FULL")


def _locked(db: Connection) -> Connection:
    # The command line writes too, so the lock is taken before anything is read.
    db.exec_driver_sql("BEGIN IMMEDIATE")
    return db


def _revision(db: Connection) -> str | None:
    if not inspect(db).has_table("alembic_version"):
        return None
    revision: str | None = db.scalar(text("SELECT version_num FROM alembic_version"))
    return revision


def _upgrade(db: Connection) -> None:
    # Imported here because it is slow to load, and most starts have nothing to migrate.
    from alembic import command
    from alembic.config import Config

    if (found := _revision(db)) and found > REVISION:
        raise TooNew(
            f"The database is at revision {found}, past this kraftbot's. Upgrade kraftbot."
        )
    config = Config(attributes={"connection": db})
    config.set_main_option("script_location", "kraftbot.store:migrations")
    command.upgrade(config, "head")
