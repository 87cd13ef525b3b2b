"""The inbox and the outbox: one table of work, in lanes.

A lane belongs to an item or a repository. Its entries run one at a time, in order; lanes do not
wait for each other. An entry is deleted in the transaction that records its result.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, delete, false, func, insert, or_, select, update

from kraftbot.engine import effects
from kraftbot.store.dialects import storable
from kraftbot.store.schema import queue

INBOX = "inbox"
WORK = "work"
CANCEL = "cancel"


class Lane(NamedTuple):
    subject: str
    name: str


class Posting(NamedTuple):
    """Work on its way into the queue."""

    lane: Lane
    payload: str
    due_at: float
    is_hint: bool = False
    """A delivery that others like it make needless."""


@dataclass(frozen=True)
class Entry:
    id: int
    lane: Lane
    payload: str
    due_at: float
    delays: int
    """How often something that it needs was unavailable."""
    faults: int
    """How often it failed in a way that waiting is not known to cure."""


_IN_LANE = (queue.c.subject == bindparam("of"), queue.c.lane == bindparam("named"))
_FIRST = select(queue).where(*_IN_LANE).order_by(queue.c.id).limit(1)
_CLEAR = delete(queue).where(*_IN_LANE)
_HURRY = update(queue).where(*_IN_LANE).values(due_at=0)
_FINISH = delete(queue).where(queue.c.id == bindparam("entry"))
_ADD = insert(queue)


def _naming(lane: Lane) -> dict[str, str]:
    return {"of": lane.subject, "named": lane.name}


def add(db: Connection, postings: Sequence[Posting]) -> None:
    if postings:
        rows = [
            {"subject": lane.subject, "lane": lane.name, "payload": payload, "due_at": due_at}
            for lane, payload, due_at, _ in postings
        ]
        db.execute(_ADD, rows)


def post(
    db: Connection, subject: str, posted: Iterable[effects.Effect], now: float
) -> list[Posting]:
    postings: list[Posting] = []
    for effect in posted:
        lane = Lane(subject, _lane_name(effect))
        if isinstance(effect, effects.Publish | effects.Alarm | effects.Reread):
            # Only the newest of these matters.
            db.execute(_CLEAR, _naming(lane))
            postings = [posting for posting in postings if posting.lane != lane]
        elif isinstance(effect, effects.Cancel):
            # A cancelled job that sits out a delay would hold up the one that replaces it.
            db.execute(_HURRY, _naming(Lane(subject, WORK)))
        postings.append(Posting(lane, effect.model_dump_json(), getattr(effect, "at", now)))
    add(db, postings)
    return postings


def _lane_name(effect: effects.Effect) -> str:
    match effect:
        case effects.Prepare() | effects.RunStep() | effects.Push() | effects.Release():
            return WORK
        case effects.Cancel():
            return CANCEL
        case effects.RerunCi():
            return f"{effect.type} {effect.run_id}"
    return effect.type


def first(db: Connection, lane: Lane) -> Entry | None:
    row = db.execute(_FIRST, _naming(lane)).first()
    return Entry(row.id, lane, row.payload, row.due_at, row.delays, row.faults) if row else None


def finish(db: Connection, entry: Entry) -> bool:
    """False if it was finished or replaced already, so that its result is not wanted."""
    return db.execute(_FINISH, {"entry": entry.id}).rowcount > 0


def postpone(db: Connection, entry: Entry, until: float, problem: str, *, fault: bool) -> None:
    counter = queue.c.faults if fault else queue.c.delays
    values = {queue.c.due_at: until, queue.c.problem: storable(problem), counter: counter + 1}
    db.execute(update(queue).where(queue.c.id == entry.id).values(values))


def due(db: Connection, scope: Sequence[str], now: float) -> tuple[list[Lane], float | None]:
    """The lanes with work that is due, among subjects like these, and when more will be."""
    ours = or_(false(), *(queue.c.subject.like(pattern) for pattern in scope))
    ready = select(queue.c.subject, queue.c.lane).where(queue.c.due_at <= now, ours)
    later = select(queue.c.due_at).where(queue.c.due_at > now, ours).order_by(queue.c.due_at)
    lanes = dict.fromkeys(Lane(*row) for row in db.execute(ready.order_by(queue.c.due_at)))
    return list(lanes), db.scalar(later.limit(1))


def delays(db: Connection, subject: str) -> list[str]:
    """Why this subject's work is held up."""
    held = select(queue.c.problem).where(queue.c.subject == subject, queue.c.problem.is_not(None))
    return list(db.scalars(held.distinct()))


def depth(db: Connection, now: float) -> dict[str, int]:
    """Entries that are due or held up, by the kind of lane."""
    behind = or_(queue.c.due_at <= now, queue.c.problem.is_not(None))
    counts: dict[str, int] = {}
    for name, count in db.execute(
        select(queue.c.lane, func.count()).where(behind).group_by("lane")
    ):
        kind = name.partition(" ")[0]
        counts[kind] = counts.get(kind, 0) + count
    return counts
