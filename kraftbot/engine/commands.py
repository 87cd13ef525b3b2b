"""Hearing commands: once each, from maintainers only, and with an answer if one cannot apply."""

from collections.abc import Callable

from kraftbot.chain.errors import hint
from kraftbot.engine.effects import React
from kraftbot.engine.inputs import Command, Commands, Origin
from kraftbot.engine.item import Item
from kraftbot.engine.timing import CannotApply
from kraftbot.engine.turn import Turn, keep_last
from kraftbot.engine.verbs import VERBS, Order
from kraftbot.engine.walk import advance

_HEARD_KEPT = 200


def on_commands(turn: Turn, said: Commands) -> None:
    item, origin = turn.item, said.origin
    if origin and origin.id:
        if origin.id in item.heard:
            return
        keep_last(item.heard, origin.id, _HEARD_KEPT)
    if said.barred:
        _turn_away(turn, said)
        return
    refusals = [refusal for command in said.commands if (refusal := _obey(turn, said, command))]
    if origin and refusals:
        turn.note(kind="reply", text=" ".join(dict.fromkeys(refusals)), thread=origin.thread)
    _react(turn, origin, accepted=not refusals)


def _react(turn: Turn, origin: Origin | None, *, accepted: bool) -> None:
    if origin and origin.comment:
        turn.effects.append(
            React(to="inline" if origin.thread else "comment", id=origin.comment, accepted=accepted)
        )
    elif origin and origin.review:
        turn.effects.append(React(to="review", id=origin.review, accepted=accepted))


def _turn_away(turn: Turn, said: Commands) -> None:
    item = turn.item
    if said.by in item.turned_away or all(command.implied for command in said.commands):
        return
    keep_last(item.turned_away, said.by, _HEARD_KEPT)
    turn.emit("command_refused", by=said.by, verb=said.commands[0].verb, why=said.barred)
    turn.note(kind="reply", text=said.barred, thread=said.origin.thread if said.origin else None)
    _react(turn, said.origin, accepted=False)


def _obey(turn: Turn, said: Commands, command: Command) -> str | None:
    """Return the refusal that the writer should hear, if any."""
    mark = len(turn.events)
    turn.emit("command", by=said.by, verb=command.verb)
    try:
        _handler(turn.item, command.verb)(
            turn, Order(said.by, command.text, command.finding, said.origin)
        )
    except CannotApply as refusal:
        del turn.events[mark:]
        if command.implied and command.verb != "steer":
            return None
        turn.emit("command_refused", by=said.by, verb=command.verb, why=str(refusal))
        return str(refusal)
    # The next command of the same comment should meet the item as this one leaves it.
    advance(turn)
    return None


def _handler(item: Item, verb: str) -> Callable[[Turn, Order], None]:
    if verb not in VERBS:
        raise CannotApply(f"There is no command '{verb[:40]}'. {hint(verb, VERBS)}")
    if verb not in ("status", "help"):
        if item.pull.state != "open":
            raise CannotApply(f"The pull request is {item.pull.state}, so {verb} cannot apply.")
        if item.status == "abandoned" and verb != "start":
            raise CannotApply(
                f"This item was abandoned, so it cannot take {verb}. Use start first."
            )
    return VERBS[verb]
