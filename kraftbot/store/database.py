"""One connection on one thread. Each call is a transaction, and the event loop never waits."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Concatenate, ParamSpec, TypeVar

from sqlalchemy import Connection, inspect, text
from sqlalchemy.exc import DBAPIError, InternalError, OperationalError

from kraftbot.errors import Misconfiguration, Unavailable
from kraftbot.store import dialects
from kraftbot.store.clerk import Clerk
from kraftbot.store.schema import REVISION

P = ParamSpec("P")
T = TypeVar("T")
# The second is how PostgreSQL refuses writes during a failover.
_OUTAGES = (OperationalError, InternalError)
_RETRY_SECONDS = 1


class TooNew(Misconfiguration):
    """A later kraftbot has migrated this database."""


class Database:
    def __init__(self, url: str) -> None:
        self._engine = dialects.make_engine(url)
        self._clerk = Clerk()
        self._connection: Connection | None = None

    @property
    def is_shared(self) -> bool:
        return dialects.is_shared(self._engine)

    @property
    def address(self) -> str:
        """For a connection that does not go through SQLAlchemy."""
        url = self._engine.url
        return url.set(drivername=url.get_backend_name()).render_as_string(hide_password=False)

    async def write(
        self, work: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return await self._submit(lambda db: work(dialects.begin_writing(db), *args, **kwargs))

    async def write_first(
        self, work: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Ahead of all that is waiting."""
        return await self._submit(
            lambda db: work(dialects.begin_writing(db), *args, **kwargs), first=True
        )

    async def read(
        self, work: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return await self._submit(lambda db: work(db, *args, **kwargs))

    async def migrate(self) -> None:
        if await self.read(_revision) != REVISION:
            await self.write(_upgrade)

    async def close(self) -> None:
        await self._clerk.do(self._disconnect)
        self._clerk.close()

    def _submit(self, work: Callable[[Connection], T], *, first: bool = False) -> Awaitable[T]:
        return self._clerk.do(lambda: self._transact(work), first=first)

    def _transact(self, work: Callable[[Connection], T]) -> T:
        # One that has lain idle may have died of a restart that is over by now.
        may_be_stale = self._connection is not None
        try:
            self._connection = self._connection or self._engine.connect()
            with self._connection.begin():
                result = work(self._connection)
                may_be_stale = False  # A commit that fails may have happened.
                return result
        except DBAPIError as error:
            if not (isinstance(error, _OUTAGES) or error.connection_invalidated):
                raise
            self._disconnect()
            if may_be_stale and error.connection_invalidated:
                return self._transact(work)
            raise Unavailable(f"the database is unavailable: {error.orig}") from error

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None
        self._engine.dispose()


async def insist(transaction: Callable[[], Awaitable[T]]) -> T:
    """Wait for the database rather than lose what a task has done."""
    while True:
        try:
            return await transaction()
        except Unavailable as outage:
            import structlog  # Slow to load, and the command line has no other use for it.

            structlog.get_logger().warning("delayed", why=str(outage))
            await asyncio.sleep(_RETRY_SECONDS)


def _revision(db: Connection) -> str | None:
    if not inspect(db).has_table("alembic_version"):
        return None
    revision: str | None = db.scalar(text("SELECT version_num FROM alembic_version"))
    return revision


def _upgrade(db: Connection) -> None:
    # Imported here because it is slow to load, and most starts have nothing to migrate.
    from alembic import command
    from alembic.config import Config

    dialects.lock(db, "migrations")
    if (found := _revision(db)) and found > REVISION:
        raise TooNew(
            f"The database is at revision {found}, past this kraftbot's. Upgrade kraftbot."
        )
    config = Config(attributes={"connection": db})
    config.set_main_option("script_location", "kraftbot.store:migrations")
    command.upgrade(config, "head")
