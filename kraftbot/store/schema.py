"""The tables. A change here needs a migration, and so does one to the JSON in a `state` column."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    Text,
)

REVISION = "0002"

metadata = MetaData()
# SQLite numbers rows by itself only for a plain INTEGER.
_Serial = BigInteger().with_variant(Integer(), "sqlite")

items = Table(
    "items",
    metadata,
    Column("key", String, primary_key=True),
    Column("state", Text, nullable=False),
    # The rest is derived from `state`, to find and list items without reading it.
    Column("repo_key", String, nullable=False),
    Column("name", String, nullable=False),
    Column("title", Text, nullable=False),
    Column("status", String, nullable=False),
    Column("reason", Text),
    Column("stop_kind", String),
    Column("head_sha", String, nullable=False),
    Column("is_open", Boolean, nullable=False),
    Column("has_unpushed", Boolean, nullable=False),
    Column("pull_updated_at", Double, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("updated_at", Double, nullable=False),
    Index("items_by_repo", "repo_key", "head_sha"),
    Index("items_by_name", "name"),
    Index("items_by_status", "status", "updated_at"),
)

events = Table(
    "events",
    metadata,
    Column("id", _Serial, primary_key=True),
    Column("item_key", String, nullable=False),
    Column("type", String, nullable=False),
    Column("at", Double, nullable=False),
    Column("payload", Text, nullable=False),
    Index("events_by_item", "item_key", "id"),
)

queue = Table(
    "queue",
    metadata,
    Column("id", _Serial, primary_key=True),
    Column("subject", String, nullable=False),
    Column("lane", String, nullable=False),
    Column("payload", Text, nullable=False),
    Column("due_at", Double, nullable=False),
    Column("delays", Integer, nullable=False, server_default="0"),
    Column("faults", Integer, nullable=False, server_default="0"),
    Column("problem", Text),
    Index("queue_by_lane", "subject", "lane", "id"),
    Index("queue_by_time", "due_at"),
    # An id is never used twice, or finishing a replaced entry would delete its replacement.
    sqlite_autoincrement=True,
)

deliveries = Table(
    "deliveries",
    metadata,
    Column("id", String, primary_key=True),
    Column("received_at", Double, nullable=False),
    sqlite_with_rowid=False,
)

displays = Table(
    "displays",
    metadata,
    Column("item_key", String, primary_key=True),
    Column("state", Text, nullable=False),
)

tallies = Table(
    "tallies",
    metadata,
    Column("name", String, primary_key=True),
    Column("value", Double, nullable=False),
)

# The rest is used only on PostgreSQL.

replicas = Table(
    "replicas",
    metadata,
    Column("id", String, primary_key=True),
    Column("alive_until", Double, nullable=False),
)

leases = Table(
    "leases",
    metadata,
    Column("subject", String, primary_key=True),
    Column("replica", String, nullable=False),
)

turns = Table(
    "turns",
    metadata,
    Column("id", _Serial, primary_key=True),
    Column("subject", String, nullable=False),
    Column("replica", String, nullable=False),
)

blobs = Table(
    "blobs",
    metadata,
    Column("name", String, primary_key=True),
    Column("start", BigInteger, primary_key=True),
    Column("data", LargeBinary, nullable=False),
    Column("written_at", Double, nullable=False),
)
