"""Whether a command is about what is there now. Deliveries come late, and in any order."""

from kraftbot.engine.inputs import Origin
from kraftbot.engine.item import Item


class CannotApply(Exception):
    """Says why, and what can be done. Raised before anything has changed."""


def _is_prompted(item: Item, origin: Origin) -> bool:
    """The forge's clock counts whole seconds, so a tie needs this other proof of the order."""
    return bool(item.stop and item.stop.note and origin.after_note == item.stop.note)


def require_current_head(item: Item, origin: Origin | None, verb: str) -> None:
    head = item.head
    if origin is None or origin.head == head.sha:
        return
    if origin.head is None and origin.written_at is not None:
        is_tie = origin.written_at == head.arrived_at
        if origin.written_at > head.arrived_at or (
            is_tie and (head.first or _is_prompted(item, origin))
        ):
            return
    moved = "moved" if item.last_push_at else "may have moved"
    raise CannotApply(
        f"The head {moved} to {head.sha[:7]} after that was written. Look at it, then {verb} again."
    )


def require_current_stop(item: Item, origin: Origin | None, verb: str) -> None:
    """Two people who pass the same node at once must not pass the next one too."""
    require_current_head(item, origin, verb)
    if origin is None or origin.written_at is None or _is_prompted(item, origin):
        return
    decided = int(item.decided_at)
    if origin.written_at < decided or (origin.written_at == decided and origin.comment):
        raise CannotApply(
            f"That was written for an earlier node. If it holds for this one too, {verb} again."
        )


def require_newest_switch(item: Item, origin: Origin | None) -> None:
    """Of pause and resume, the one written last counts, whichever comes last."""
    if origin is None or origin.written_at is None:
        return
    if origin.written_at < item.switched_at:
        raise CannotApply("A pause or resume that was written later has already been heard.")
    item.switched_at = origin.written_at
