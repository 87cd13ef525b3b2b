"""Moving an item along its chain until it has to wait for something."""

from collections.abc import Callable

from kraftbot.chain.nodes import ExecNode, GateNode
from kraftbot.engine import entries, fix_loop, gates, heads, measuring, steers
from kraftbot.engine.item import Item, Phase
from kraftbot.engine.records import End
from kraftbot.engine.selection import exclusion, is_admitted
from kraftbot.engine.turn import Turn

_PHASES: dict[Phase, Callable[[Turn, ExecNode], None]] = {
    Phase.MEASURE: measuring.measure,
    Phase.RECOVER: measuring.recover,
    Phase.DECIDE: fix_loop.decide,
    Phase.REPAIR: fix_loop.repair,
    Phase.ESCALATE: fix_loop.escalate,
    Phase.FINISH: fix_loop.finish,
}


def advance(turn: Turn) -> None:
    """What comes next follows from the item alone, so any input may be followed by this."""
    item = turn.item
    _cut_wait_short_for_steers(turn)
    while not _is_held(item):
        if item.plan is None:
            heads.read_rules(turn)
        elif item.dormant:
            return
        elif reason := exclusion(item.chain, item.pull):
            heads.conclude(turn, End(how="excluded", reason=reason))
        elif item.held_as_draft:
            return
        elif item.chain.nodes and not is_admitted(item):
            reason = "start: this head is an outsider's, so it waits for a maintainer"
            turn.stop("admission", reason, announce=not _was_asked_to_start(item))
        else:
            _step(turn)


def _is_held(item: Item) -> bool:
    return bool(item.job or item.stop or item.wait or item.end or item.paused)


def _was_asked_to_start(item: Item) -> bool:
    """An outsider who pushes ten times before anyone looks causes one note, not ten."""
    last = next((note for note in reversed(item.notes) if note.stop), None)
    asked = last and last.stop and last.stop.kind == "admission"
    return bool(last and asked and last.id > item.admitted_at_serial)


def _step(turn: Turn) -> None:
    item, node = turn.item, turn.item.node
    if isinstance(node, GateNode):
        gates.attend(turn, node)
    elif node:
        _PHASES[turn.run.phase](turn, node)
    elif due := next((n for n in item.chain.nodes if not item.record(n.id).passed), None):
        entries.enter(turn, due)
    elif not (entries.return_for_steers(turn) or entries.return_to_stale_gates(turn)):
        if item.pending_steers:
            steers.set_all_aside(turn)
            turn.note(kind="reply", text="This chain has no fix loop, so the steer was not used.")
        item.end = End(how="completed")
        turn.emit("item_completed", head_sha=item.head.sha)


def _cut_wait_short_for_steers(turn: Turn) -> None:
    """CI's word on a tree that is about to change is not worth waiting for."""
    item, node = turn.item, turn.item.node
    if not (item.wait and item.pending_steers) or item.wait.on == "rate_limit" or item.paused:
        return
    if not (isinstance(node, ExecNode) and node.fix_loop):
        entries.return_for_steers(turn)
    elif turn.run.phase == Phase.MEASURE:
        item.wait = None
        measuring.record_round(turn, node)
        turn.run.phase, turn.run.waits = Phase.DECIDE, {}
