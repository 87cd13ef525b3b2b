"""A maintainer's words on their way to a repair."""

from collections.abc import Collection
from typing import Any, Literal

from kraftbot.engine.records import Steer
from kraftbot.engine.turn import Turn

_SETTLED_KEPT = 50


def add(turn: Turn, author: str, text: str, **about: Any) -> None:
    item = turn.item
    steer = Steer(id=turn.next_serial(), author=author, text=text, **about)
    settled = [old for old in item.steers if old.state != "pending"]
    item.steers = [old for old in item.steers if old not in settled[:-_SETTLED_KEPT]] + [steer]
    turn.emit(
        "steer_received", by=author, text=text, finding=steer.finding, question=steer.question
    )


def settle(turn: Turn, ids: Collection[int], state: Literal["delivered", "set_aside"]) -> None:
    steers = turn.item.steers
    for index, steer in enumerate(steers):
        if steer.id in ids and steer.state == "pending":
            steers[index] = steer.but(state=state)
            turn.emit(f"steer_{state}", by=steer.author, text=steer.text)


def set_all_aside(turn: Turn) -> None:
    settle(turn, [steer.id for steer in turn.item.pending_steers], "set_aside")
