"""Copying an installation from SQLite and its folder of blobs into PostgreSQL."""

from pathlib import Path

from sqlalchemy import Connection, exists, func, insert, select

from kraftbot.errors import Misconfiguration
from kraftbot.store import schema
from kraftbot.store.dialects import make_engine
from kraftbot.store.shared_blobs import write_from

_TABLES = (
    schema.items,
    schema.events,
    schema.queue,
    schema.deliveries,
    schema.displays,
    schema.tallies,
)
_ROWS_AT_ONCE = 500


def copy_in(db: Connection, source: str, blobs: Path) -> dict[str, int]:
    """All or nothing, and the source is left as it is. Returns how many there were of each."""
    if any(db.scalar(select(exists(table))) for table in _TABLES):
        raise Misconfiguration("That database already holds an installation. Give an empty one.")
    counts = dict.fromkeys([*(table.name for table in _TABLES), "blobs"], 0)
    engine = make_engine(source)
    with engine.connect() as old:
        old.exec_driver_sql("BEGIN")
        for table in _TABLES:
            for rows in old.execute(select(table)).mappings().partitions(_ROWS_AT_ONCE):
                db.execute(insert(table), [dict(row) for row in rows])
                counts[table.name] += len(rows)
    engine.dispose()
    for table in (schema.events, schema.queue):
        sequence = func.pg_get_serial_sequence(table.name, "id")
        db.execute(select(func.setval(sequence, func.coalesce(func.max(table.c.id), 1))))
    for path in blobs.glob("*/*"):
        write_from(db, path.relative_to(blobs).as_posix(), 0, path.read_bytes())
        counts["blobs"] += 1
    return counts
