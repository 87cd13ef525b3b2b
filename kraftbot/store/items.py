"""Items and their events, and the transaction that moves an item on."""

import json
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import to_json
from sqlalchemy import Connection, bindparam, case, delete, func, insert, select, tuple_, update

from kraftbot.engine.inputs import Input, PullSeen, StepFinished, World
from kraftbot.engine.item import Item
from kraftbot.engine.transition import transition
from kraftbot.engine.turn import Event
from kraftbot.store import queue, tallies
from kraftbot.store.dialects import lock, storable, upsert
from kraftbot.store.schema import displays, events, items
from kraftbot.store.schema import queue as queue_table

_THIS = items.c.key == bindparam("item")
_LOAD = select(items.c.state).where(_THIS)
_UPDATE = update(items).where(_THIS)
_ADD_EVENTS = insert(events)
_LOAD_DISPLAY = select(displays.c.state).where(displays.c.item_key == bindparam("item"))

# Parsing costs more than the rules do. An entry counts only while the row still has its text.
_recent: OrderedDict[str, tuple[str, Item]] = OrderedDict()
_RECENT_KEPT = 32


@dataclass(frozen=True)
class Listed:
    key: str
    name: str
    title: str
    status: str
    reason: str | None
    head_sha: str
    updated_at: float
    pull_updated_at: float

    @property
    def number(self) -> int:
        return int(self.key.rpartition("-")[2])


_LIST = select(*(items.c[name] for name in Listed.__annotations__))


@dataclass
class Applied:
    item: Item | None
    events: list[Event] = field(default_factory=list)
    postings: list[queue.Posting] = field(default_factory=list)


def state_of(db: Connection, key: str) -> str | None:
    state: str | None = db.scalar(_LOAD, {"item": key})
    return state


def load(db: Connection, key: str) -> Item | None:
    """Callers share what this returns, and so must not change it. A transition copies first."""
    if (state := state_of(db, key)) is None:
        return None
    known_state, item = _recent.get(key, (None, None))
    if item is None or known_state != state:
        item = Item.model_validate_json(state)
        _remember(key, state, item)
    return item


def _remember(key: str, state: str, item: Item) -> None:
    _recent.pop(key, None)
    _recent[key] = state, item
    if len(_recent) > _RECENT_KEPT:
        _recent.popitem(last=False)


def apply(db: Connection, key: str, news: Sequence[Input], now: float, daily_usd: float) -> Applied:
    """Run the rules, and store the item, its events and its effects together."""
    lock(db, key)
    stored = load(db, key)
    applied = Applied(stored)
    effects = []
    if billed := sum(each.billed_usd for each in news if isinstance(each, StepFinished)):
        tallies.spend(db, billed, now)
    world = World(now, daily_usd - tallies.spent_today(db, now))
    for each in news:
        if applied.item or (isinstance(each, PullSeen) and each.pull.state == "open"):
            moved = transition(applied.item, each, world)
            applied.item = moved.item
            applied.events += moved.events
            effects += moved.effects
    if applied.item is None:
        return applied
    columns = _columns(applied.item)
    if stored:
        db.execute(_UPDATE, {"item": key, **columns})
    else:
        db.execute(insert(items), {"key": key, **columns})
    _remember(key, columns["state"], applied.item)
    if applied.events:
        db.execute(_ADD_EVENTS, [_event_row(key, event) for event in applied.events])
    applied.postings = queue.post(db, key, effects, now)
    return applied


def _columns(item: Item) -> dict[str, Any]:
    return {
        "state": item.model_dump_json(),
        "repo_key": item.pull.repo.key,
        "name": item.name,
        "title": storable(item.pull.title),
        "status": item.status,
        "reason": item.reason and storable(item.reason),
        "stop_kind": item.stop.kind if item.stop else None,
        "head_sha": item.head.sha,
        "is_open": item.pull.state == "open",
        "has_unpushed": bool(item.unpushed),
        "pull_updated_at": item.pull.updated_at,
        "created_at": item.created_at,
        "updated_at": item.updated_at,
    }


def _event_row(key: str, event: Event) -> dict[str, Any]:
    payload = to_json(event.payload).decode()
    return {"item_key": key, "type": event.type, "at": event.at, "payload": payload}


def history(db: Connection, key: str) -> list[Event]:
    rows = db.execute(select(events).where(events.c.item_key == key).order_by(events.c.id))
    return [Event(row.type, row.at, json.loads(row.payload)) for row in rows]


def listing(
    db: Connection,
    *,
    status: str | None = None,
    search: str = "",
    limit: int | None = None,
    offset: int = 0,
) -> list[Listed]:
    """What waits for a person first, and then the most recently changed."""
    order = (case((items.c.status == "needs_human", 0), else_=1), items.c.updated_at.desc())
    wanted = [items.c.status == status] if status else []
    if search:
        wanted.append(items.c.name.icontains(search, autoescape=True))
    elif limit:
        # The index alone can tell which rows come first, and that spares reading all the others.
        indexed = (items.c.status, items.c.updated_at)
        leading = select(*indexed).where(*wanted).order_by(*order).limit(offset + limit)
        wanted.append(tuple_(*indexed).in_(leading.correlate(None)))
    query = _LIST.where(*wanted).order_by(*order).limit(limit).offset(offset)
    return [Listed(*row) for row in db.execute(query)]


def named(db: Connection, name: str) -> list[Listed]:
    """The items called `owner/repo#n`: one for each forge that has it."""
    query = _LIST.where(func.lower(items.c.name) == name.lower())
    return [Listed(*row) for row in db.execute(query.order_by(items.c.updated_at.desc()))]


def open_in(db: Connection, repo_key: str, head_sha: str | None = None) -> list[Listed]:
    query = _LIST.where(items.c.repo_key == repo_key, items.c.is_open)
    if head_sha:
        query = query.where(items.c.head_sha == head_sha)
    return [Listed(*row) for row in db.execute(query)]


def awaiting_rules(db: Connection, repo_key: str) -> list[str]:
    """The items that a change on the default branch may set free."""
    waits = (items.c.stop_kind == "config") | (items.c.status == "queued")
    return list(db.scalars(select(items.c.key).where(items.c.repo_key == repo_key, waits)))


@dataclass(frozen=True)
class KnownRepo:
    key: str
    first_seen: float
    last_active: float


def repos(db: Connection) -> list[KnownRepo]:
    query = select(items.c.repo_key, func.min(items.c.created_at), func.max(items.c.updated_at))
    return [KnownRepo(*row) for row in db.execute(query.group_by(items.c.repo_key))]


def latest_in(db: Connection, repo_key: str) -> Item | None:
    query = select(items.c.key).where(items.c.repo_key == repo_key)
    key = db.scalar(query.order_by(items.c.created_at.desc()).limit(1))
    return load(db, key) if key else None


def counts(db: Connection) -> dict[str, int]:
    rows = db.execute(select(items.c.status, func.count()).group_by(items.c.status))
    return {status: count for status, count in rows}  # noqa: C416


def in_use(db: Connection, since: float) -> set[str]:
    """The items that are at work, or that are open and have changed since then."""
    recent = items.c.is_open & (items.c.updated_at >= since)
    return set(db.scalars(select(items.c.key).where(recent | (items.c.status == "active"))))


def unpushed_commits(db: Connection) -> list[str]:
    states = db.scalars(select(items.c.state).where(items.c.has_unpushed))
    return [commit["sha"] for state in states for commit in json.loads(state)["unpushed"]]


def forget(db: Connection, before: float) -> None:
    """Delete the items of closed pull requests and of local runs that last changed before then."""
    over = ~items.c.is_open | items.c.key.startswith("local-")
    old = select(items.c.key).where(over, items.c.updated_at < before)
    for column in (events.c.item_key, displays.c.item_key, queue_table.c.subject, items.c.key):
        db.execute(delete(column.table).where(column.in_(old)))


def load_display(db: Connection, key: str) -> str | None:
    state: str | None = db.scalar(_LOAD_DISPLAY, {"item": key})
    return state


def save_display(db: Connection, key: str, state: str) -> None:
    statement = upsert(db, displays).values(item_key=key, state=state)
    db.execute(statement.on_conflict_do_update(index_elements=["item_key"], set_={"state": state}))
