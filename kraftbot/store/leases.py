"""Which replica works on what. A subject stays with its replica for as long as that one lives."""

import time

from sqlalchemy import Connection, delete, exists, func, insert, select

from kraftbot.store.dialects import lock, notify, upsert
from kraftbot.store.schema import items, leases, queue, replicas, turns

_FORGOTTEN_AFTER = 86_400


class LeaseLost(Exception):
    """Another replica has taken the subject over, so this one's result counts for nothing."""


def _now(db: Connection) -> float:
    """The database's clock, which is the same for every replica."""
    return float(db.scalar(select(func.extract("epoch", func.clock_timestamp()))) or time.time())


def stay_alive(db: Connection, replica: str, seconds: float) -> None:
    until = _now(db) + seconds
    statement = upsert(db, replicas).values(id=replica, alive_until=until)
    db.execute(statement.on_conflict_do_update(index_elements=["id"], set_={"alive_until": until}))


def retire(db: Connection, replica: str) -> None:
    db.execute(delete(replicas).where(replicas.c.id == replica))
    db.execute(delete(turns).where(turns.c.replica == replica))
    notify(db)


def give_up(db: Connection, replica: str, keep: set[str]) -> None:
    db.execute(delete(leases).where(leases.c.replica == replica, leases.c.subject.not_in(keep)))
    notify(db)


def _alive(db: Connection) -> set[str]:
    return set(db.scalars(select(replicas.c.id).where(replicas.c.alive_until > _now(db))))


def _holder(db: Connection, subject: str) -> str | None:
    lock(db, subject)
    holder: str | None = db.scalar(select(leases.c.replica).where(leases.c.subject == subject))
    return holder


def claim(db: Connection, subject: str, replica: str) -> tuple[bool, bool]:
    """Whether the subject is this replica's now, and whether it was before."""
    holder = _holder(db, subject)
    if holder == replica:
        return True, True
    alive = _alive(db)
    if holder in alive or replica not in alive:
        return False, False
    statement = upsert(db, leases).values(subject=subject, replica=replica)
    db.execute(
        statement.on_conflict_do_update(index_elements=["subject"], set_={"replica": replica})
    )
    return True, False


def fence(db: Connection, subject: str, replica: str) -> None:
    if _holder(db, subject) != replica:
        raise LeaseLost(subject)


def held_by_others(db: Connection, subjects: set[str], replica: str) -> set[str]:
    others = leases.c.replica.in_(_alive(db) - {replica})
    query = select(leases.c.subject).where(others, leases.c.subject.in_(select(queue.c.subject)))
    return subjects.intersection(db.scalars(query))


def ask_for_turn(db: Connection, subject: str, replica: str) -> None:
    """Get in line for one of the `max_concurrent` places."""
    # So that tickets become visible in the order of their numbers.
    lock(db, "turns")
    db.execute(delete(turns).where(turns.c.subject == subject))
    db.execute(insert(turns).values(subject=subject, replica=replica))


def has_turn(db: Connection, subject: str, places: int) -> bool:
    in_line = select(turns.c.subject).where(turns.c.replica.in_(_alive(db))).order_by(turns.c.id)
    return subject in db.scalars(in_line.limit(places)).all()


def end_turns(db: Connection, replica: str, keep: set[str]) -> None:
    """End all this replica's turns but those, so that one which could not be ended soon is."""
    ended = db.execute(
        delete(turns).where(turns.c.replica == replica, turns.c.subject.not_in(keep))
    )
    if ended.rowcount and db.scalar(select(exists(turns))):
        notify(db)


def forget(db: Connection) -> None:
    db.execute(delete(replicas).where(replicas.c.alive_until < _now(db) - _FORGOTTEN_AFTER))
    db.execute(delete(turns).where(turns.c.replica.not_in(select(replicas.c.id))))
    needed = select(items.c.key).union(select(queue.c.subject))
    db.execute(delete(leases).where(leases.c.subject.not_in(needed)))
