"""All that differs between SQLite and PostgreSQL."""

from typing import Any

from sqlalchemy import (
    JSON,
    ColumnElement,
    Connection,
    Engine,
    Table,
    Text,
    bindparam,
    cast,
    column,
    create_engine,
    event,
    func,
    make_url,
    select,
)
from sqlalchemy.dialects import sqlite
from sqlalchemy.exc import ArgumentError

from kraftbot.errors import Misconfiguration
from kraftbot.redaction import keep_secret

CHANNEL = "kraftbot"
_LOCK_WAIT_SECONDS = 10
POSTGRES_OPTIONS: dict[str, Any] = {
    "connect_timeout": 5,
    "keepalives_idle": 10,
    "tcp_user_timeout": 15_000,
    # A replica that freezes in a transaction must not keep its locks for longer than its lease.
    "options": f"-c idle_in_transaction_session_timeout=15s -c lock_timeout={_LOCK_WAIT_SECONDS}s",
}


def make_engine(address: str) -> Engine:
    try:
        url = make_url(address)
    except (ArgumentError, ValueError):
        raise Misconfiguration("The database's address is not a URL.") from None
    if url.get_backend_name() == "sqlite":
        engine = create_engine(url, connect_args={"timeout": _LOCK_WAIT_SECONDS})
        event.listen(engine, "connect", _configure_sqlite)
        return engine
    if url.get_backend_name() not in ("postgresql", "postgres"):
        raise Misconfiguration("The database's address must start with postgresql:// or sqlite://.")
    keep_secret(url.password or "")
    try:
        return create_engine(
            url.set(drivername="postgresql+psycopg"), connect_args=POSTGRES_OPTIONS
        )
    except ImportError:
        raise Misconfiguration(
            "PostgreSQL needs kraftbot's extra: pip install '.[postgres]'"
        ) from None


def _configure_sqlite(connection: Any, _record: Any) -> None:
    connection.isolation_level = None
    connection.execute("PRAGMA journal_mode = WAL")
    # A 202 promises that the delivery survives a power cut.
    connection.execute("PRAGMA synchronous = FULL")


def is_shared(db: Connection | Engine) -> bool:
    """Whether several replicas may be using this database."""
    return db.dialect.name == "postgresql"


def begin_writing(db: Connection) -> Connection:
    if not is_shared(db):
        # The command line writes too, so the lock is taken before anything is read.
        db.exec_driver_sql("BEGIN IMMEDIATE")
    return db


def lock(db: Connection, name: str) -> None:
    """Until the transaction ends. SQLite has one writer at a time anyway."""
    if is_shared(db):
        db.execute(select(func.pg_advisory_xact_lock(func.hashtextextended(name, 0))))


def notify(db: Connection) -> None:
    """Once the transaction commits, have every replica look for work."""
    if is_shared(db):
        db.execute(select(func.pg_notify(CHANNEL, "")))


def upsert(db: Connection | Engine, table: Table) -> Any:
    """An INSERT that can be told what to do on a conflict."""
    if not is_shared(db):
        return sqlite.insert(table)
    from sqlalchemy.dialects import postgresql

    return postgresql.insert(table)


def elements(db: Engine, name: str) -> ColumnElement[Any]:
    """Each element of the JSON array in this parameter. One statement so takes a whole batch."""
    if is_shared(db):
        rows = func.json_array_elements(cast(bindparam(name, type_=Text), JSON))
    else:
        rows = func.json_each(bindparam(name, type_=Text))
    return rows.table_valued(column("value", JSON)).c.value


def storable(text: str) -> str:
    """PostgreSQL's text cannot hold a NUL."""
    return text.replace("\0", "")
