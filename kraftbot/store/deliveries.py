"""Deliveries on their way into the inbox, and the ids by which a repeat is known.

A batch is two statements that return no rows. For every row that goes to the database or comes
back, the store's thread would have to win the interpreter's lock from the event loop again.
"""

import functools
from collections.abc import Mapping
from typing import Any

from pydantic_core import to_json
from sqlalchemy import (
    Connection,
    Double,
    Engine,
    Insert,
    bindparam,
    case,
    delete,
    func,
    insert,
    literal,
    select,
    true,
)

from kraftbot.store.dialects import elements, upsert
from kraftbot.store.queue import INBOX, Posting
from kraftbot.store.schema import deliveries, queue

_NOW = bindparam("now", type_=Double)


def receive(db: Connection, received: Mapping[str, Posting], now: float) -> list[Posting]:
    """Queue the deliveries, by id, that have not been seen before. Returns what may be new work.

    `now` marks the ids of this batch, so no other batch may have the same.
    """
    # In order, or two replicas with the same deliveries could wait for each other.
    ids = _batch([[id] for id in sorted(received)], now)
    if db.execute(_noting(db.engine), ids).rowcount < len(received):
        noted_now = select(deliveries.c.id).where(deliveries.c.received_at == now)
        fresh = set(db.scalars(noted_now.where(deliveries.c.id.in_(received))))
        received = {id: posting for id, posting in received.items() if id in fresh}
    distinct = {posting.payload: posting for posting in received.values()}
    entries = _batch([[e.lane.subject, e.payload, e.is_hint] for e in distinct.values()], now)
    return list(distinct.values()) if db.execute(_queueing(db.engine), entries).rowcount else []


def forget(db: Connection, before: float) -> None:
    db.execute(delete(deliveries).where(deliveries.c.received_at < before))


def _batch(rows: list[list[object]], now: float) -> dict[str, Any]:
    return {"rows": to_json(rows).decode(), "now": now}


@functools.lru_cache(maxsize=1)
def _noting(engine: Engine) -> Insert:
    # SQLite can parse the ON CONFLICT only after a WHERE.
    ids = select(elements(engine, "rows")[0].as_string(), _NOW).where(true())
    statement: Insert = (
        upsert(engine, deliveries).from_select(["id", "received_at"], ids).on_conflict_do_nothing()
    )
    return statement.execution_options(preserve_rowcount=True)


@functools.lru_cache(maxsize=1)
def _queueing(engine: Engine) -> Insert:
    """Leaves out a hint that is in the inbox twice already: one of the two has surely not begun."""
    row = elements(engine, "rows")
    subject, payload = row[0].as_string(), row[1].as_string()
    alike = (queue.c.subject == subject, queue.c.lane == INBOX, queue.c.payload == payload)
    waiting = select(func.count()).select_from(queue).where(*alike).scalar_subquery()
    # Counting reads the whole lane, which only a hint is worth.
    is_wanted = case((row[2].as_boolean(), waiting), else_=0) < 2
    entries = select(subject, literal(INBOX), payload, _NOW).where(is_wanted)
    statement = insert(queue).from_select(["subject", "lane", "payload", "due_at"], entries)
    return statement.execution_options(preserve_rowcount=True)
