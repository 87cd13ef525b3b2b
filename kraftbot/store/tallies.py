"""Named numbers: what each day has cost, what is held of it, and how far each catch-up has come."""

from datetime import UTC, datetime

from sqlalchemy import Connection, bindparam, delete, select

from kraftbot.store.dialects import upsert
from kraftbot.store.schema import tallies

_READ = select(tallies.c.value).where(tallies.c.name == bindparam("name"))


def read(db: Connection, name: str) -> float | None:
    value: float | None = db.scalar(_READ, {"name": name})
    return value


def write(db: Connection, name: str, value: float) -> None:
    statement = upsert(db, tallies).values(name=name, value=value)
    db.execute(statement.on_conflict_do_update(index_elements=["name"], set_={"value": value}))


def under(db: Connection, prefix: str) -> dict[str, float]:
    """By the rest of their names."""
    rows = db.execute(select(tallies).where(tallies.c.name.startswith(prefix, autoescape=True)))
    return {name.removeprefix(prefix): value for name, value in rows}


def erase(db: Connection, *names: str) -> None:
    db.execute(delete(tallies).where(tallies.c.name.in_(names)))


def spent_today(db: Connection, now: float) -> float:
    return read(db, _day(now)) or 0


def spend(db: Connection, usd: float, now: float) -> None:
    statement = upsert(db, tallies).values(name=_day(now), value=usd)
    db.execute(
        statement.on_conflict_do_update(
            index_elements=["name"], set_={"value": tallies.c.value + usd}
        )
    )


def _day(now: float) -> str:
    return f"usd {datetime.fromtimestamp(now, UTC):%Y-%m-%d}"
