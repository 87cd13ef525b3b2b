"""Dollars of the daily budget that are set aside. A hold is two tallies: how much, and until when.

Whoever has one renews it, so it lapses with their process, be that a replica or `kraftbot run`.
"""

from sqlalchemy import Connection

from kraftbot.store import tallies
from kraftbot.store.dialects import lock

LAPSE_SECONDS = 20.0
_USD, _UNTIL = "held usd ", "held until "


def take(db: Connection, holder: str, wanted: float, daily_usd: float, now: float) -> float | None:
    """As much of `wanted` as the day has left, or None while others hold part of that."""
    lock(db, "holds")
    for each, until in tallies.under(db, _UNTIL).items():
        # Our own is from a run that a crash cut short.
        if until <= now or each == holder:
            release(db, each)
    held = sum(tallies.under(db, _USD).values())
    left = daily_usd - tallies.spent_today(db, now)
    if held and left > 0 and left - held < wanted:
        return None
    granted = max(min(wanted, left), 0)
    renew(db, holder, granted, now)
    return granted


def renew(db: Connection, holder: str, usd: float, now: float) -> None:
    lock(db, "holds")
    tallies.write(db, _USD + holder, usd)
    tallies.write(db, _UNTIL + holder, now + LAPSE_SECONDS)


def release(db: Connection, holder: str) -> None:
    lock(db, "holds")
    tallies.erase(db, _USD + holder, _UNTIL + holder)
