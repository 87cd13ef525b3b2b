"""What each verb does, whether it came from a comment, a button or the command line."""

from collections.abc import Callable
from dataclasses import dataclass

from kraftbot.chain.document import Table
from kraftbot.chain.errors import ConfigError, Place
from kraftbot.chain.nodes import ExecNode, GateNode
from kraftbot.chain.policy import Caps
from kraftbot.chain.validation import validate
from kraftbot.engine import cycles, entries, fix_loop, gates, heads, pushes, reruns, steers, timing
from kraftbot.engine.inputs import Origin
from kraftbot.engine.item import Item, Phase
from kraftbot.engine.records import End
from kraftbot.engine.selection import is_admitted
from kraftbot.engine.timing import CannotApply
from kraftbot.engine.turn import Turn

_STEER_LIMIT = 20_000
_MOST_PENDING_STEERS = 50


@dataclass(frozen=True)
class Order:
    by: str
    text: str
    finding: str | None
    origin: Origin | None


def _start(turn: Turn, order: Order) -> None:
    item = turn.item
    if item.end and item.end.how == "excluded":
        raise CannotApply(f"This pull request is left out, because {item.end.reason}.")
    is_running = item.status in ("active", "waiting") and is_admitted(item)
    if is_running and not item.held_as_draft:
        raise CannotApply("It is already running.")
    if not is_admitted(item):
        timing.require_current_head(item, order.origin, "start")
    item.head, item.admitted_at_serial = item.head.but(admitted=True), turn.next_serial()
    item.end, item.paused, item.dormant, item.run_as_draft = None, False, False, item.pull.draft
    heads.restart(turn)
    cycles.freshen(turn)


def _waiting_gate(item: Item) -> GateNode:
    if not item.waiting_gate:
        raise CannotApply(f"No gate is waiting: the item is {_standing(item)}.")
    return item.waiting_gate


def _standing(item: Item) -> str:
    status = "stopped" if item.status == "needs_human" else item.status
    return f"{status} in {item.run.node}" if item.run else status


def _approve(turn: Turn, order: Order) -> None:
    _waiting_gate(turn.item)
    timing.require_current_stop(turn.item, order.origin, "approve")
    turn.item.decided_at = turn.now
    gates.approve(turn, order.by)


def _reject(turn: Turn, order: Order) -> None:
    gate = _waiting_gate(turn.item)
    _require_words(turn.item, order, "Say why, so that a repair can act on it: reject <why>.")
    if not turn.item.chain.reject_target(gate):
        raise CannotApply("No node comes before this gate, so there is nothing to go back to.")
    gates.overrule_review(turn)
    gates.reject(turn, gate, order.by, order.text)
    cycles.freshen(turn)


def _require_words(item: Item, order: Order, refusal: str) -> None:
    if not order.text.strip():
        raise CannotApply(refusal)
    if len(order.text) > _STEER_LIMIT:
        raise CannotApply(f"That is over {_STEER_LIMIT:,} characters. Say it more briefly.")
    if len(item.pending_steers) >= _MOST_PENDING_STEERS:
        raise CannotApply(f"{_MOST_PENDING_STEERS} steers are already waiting for a repair.")


def _steer(turn: Turn, order: Order) -> None:
    item = turn.item
    _require_words(item, order, "Say what the repair should do: steer <text>.")
    if item.question:
        _answer(turn, order, item.question)
        return
    if item.end and item.end.how == "excluded":
        raise CannotApply(f"This pull request is left out, because {item.end.reason}.")
    if item.plan and not item.chain.last_loop():
        raise CannotApply("This chain has no fix loop, so it cannot take a steer.")
    steers.add(turn, order.by, order.text, finding=order.finding)
    cycles.freshen(turn)
    item.dormant = False
    if item.end or item.waiting_gate:
        entries.return_for_steers(turn)
    elif item.run and item.stop:
        _wake_for_steer(turn)


def _wake_for_steer(turn: Turn) -> None:
    item, node = turn.item, turn.item.node
    if not (isinstance(node, ExecNode) and node.fix_loop):
        if not entries.return_for_steers(turn):
            entries.go_back_to(turn, turn.run.node)
    elif turn.run.phase in (Phase.DECIDE, Phase.FINISH) and turn.run.measured == item.tip:
        # The measurement still stands, so the repair can start at once.
        item.stop, turn.run.aside = None, {}
    else:
        entries.go_back_to(turn, node.id)


def _answer(turn: Turn, order: Order, question: str) -> None:
    run = turn.run
    # Only a repair's answer waits for a repair. Any other task reads it in its context.
    state = "pending" if run.phase == Phase.DECIDE else "delivered"
    steers.add(turn, order.by, order.text, finding=order.finding, question=question, state=state)
    cycles.freshen(turn)
    run.outcomes = {p: o for p, o in run.outcomes.items() if o.status != "needs_context"}
    turn.item.stop = None


def _retry(turn: Turn, order: Order) -> None:
    item, stop = turn.item, turn.item.stop
    if item.paused:
        raise CannotApply("The item is paused. Use resume.")
    if stop and stop.kind == "admission":
        raise CannotApply("This head is an outsider's and has not run. Use start to let it.")
    reran = reruns.rerun_on_request(turn, order.by)
    gate = item.waiting_gate
    if item.wait:
        item.wait = None
    elif reran and (item.end or gate or not stop):
        return
    elif item.end or item.dormant or (stop and stop.kind in ("config", "task_config")):
        item.dormant = False
        heads.restart(turn)
    elif not stop:
        raise CannotApply(f"There is nothing to retry: the item is {_standing(item)}.")
    elif item.run:
        entries.go_back_to(turn, (gate and item.chain.reject_target(gate)) or item.run.node)
    else:
        item.stop = None
    cycles.freshen(turn)


def _skip(turn: Turn, order: Order) -> None:
    item = turn.item
    if item.waiting_gate:
        raise CannotApply("A gate cannot be skipped. Use approve or reject.")
    if not (item.run and (item.stop or item.wait or item.paused)) or item.job:
        raise CannotApply(f"Only a stopped node can be skipped, and the item is {_standing(item)}.")
    timing.require_current_stop(item, order.origin, "skip")
    item.decided_at = turn.now
    if isinstance(item.node, ExecNode) and item.node.fix_loop:
        steers.set_all_aside(turn)
    pushes.set_aside(turn)
    turn.record.passed = "skipped"
    turn.emit("node_skipped", by=order.by)
    entries.leave(turn)


def _pause(turn: Turn, order: Order) -> None:
    item = turn.item
    timing.require_newest_switch(item, order.origin)
    if item.paused or item.end:
        raise CannotApply(f"The item is already {item.status}.")
    entries.cancel_job(turn)
    cycles.refund(turn, "paused")
    item.paused = True


def _resume(turn: Turn, order: Order) -> None:
    item = turn.item
    timing.require_newest_switch(item, order.origin)
    if not item.paused:
        instead = " Use retry or steer." if item.stop and not item.waiting_gate else ""
        raise CannotApply(f"The item is not paused: it is {_standing(item)}.{instead}")
    item.paused = False


def _abandon(turn: Turn, order: Order) -> None:
    heads.conclude(turn, End(how="abandoned", reason=f"abandoned by {order.by}"))


def _push(turn: Turn, order: Order) -> None:
    item = turn.item
    if not item.unpushed:
        raise CannotApply("There are no unpushed commits.")
    if why := item.push_obstacle:
        raise CannotApply(f"It cannot be pushed, because {why}. Apply the patch instead.")
    if item.job or not (item.stop or item.paused):
        raise CannotApply("It is still working on those commits. Use pause first.")
    timing.require_current_head(item, order.origin, "push")
    item.push_allowed = item.tip
    if item.stop and item.stop.kind == "apply":
        item.stop = None
    pushes.request(turn)


def _dismiss(turn: Turn, order: Order) -> None:
    item = turn.item
    tag = order.finding or next(iter(order.text.split()), "")
    tracked = item.findings.get(tag)
    if not tracked:
        raise CannotApply("Write dismiss in a finding's thread, or give its tag: dismiss <tag>.")
    if tracked.finding.failure:
        raise CannotApply("A failed task cannot be dismissed. Fix it, steer the repair, or skip.")
    if tracked.dismissed_by or (tracked.gone_at and item.on_branch(tracked.gone_at)):
        raise CannotApply("That finding is already closed.")
    item.findings[tag] = tracked.but(dismissed_by=order.by, gone_at=None)
    turn.emit("finding_dismissed", by=order.by, tag=tag)
    if item.stop and item.stop.kind == "stuck" and fix_loop.is_clean(turn):
        item.stop, turn.run.phase = None, Phase.DECIDE


def _set_policy(turn: Turn, order: Order) -> None:
    item = turn.item
    written = Table(Place(""))
    for pair in order.text.replace(",", " ").split() or [""]:
        key, _, value = pair.partition("=")
        if not (key and value):
            raise CannotApply(f"Write set-policy key=value, with {', '.join(Caps.model_fields)}.")
        written.put(key.lower(), value, written.place)
    try:
        caps = validate(Caps, written)
    except ConfigError as error:
        raise CannotApply(" ".join(text for _, text in error.problems)) from None
    if item.plan and (over := item.policy.maxima.exceeded_by(caps)):
        raise CannotApply(item.policy.maxima.refusal(over[0]))
    changes = caps.model_dump(exclude_none=True)
    item.caps = item.caps.but(**changes)
    turn.emit("policy_set", by=order.by, policy=changes)


def _status(turn: Turn, order: Order) -> None:
    item = turn.item
    text = f"The item is {_standing(item)}" + (f": {item.reason}" if item.reason else ".")
    turn.note(kind="reply", text=text, thread=order.origin.thread if order.origin else None)


def _help(turn: Turn, order: Order) -> None:
    turn.note(kind="help", thread=order.origin.thread if order.origin else None)


VERBS: dict[str, Callable[[Turn, Order], None]] = {
    "start": _start,
    "approve": _approve,
    "reject": _reject,
    "steer": _steer,
    "retry": _retry,
    "skip": _skip,
    "pause": _pause,
    "resume": _resume,
    "abandon": _abandon,
    "push": _push,
    "dismiss": _dismiss,
    "set-policy": _set_policy,
    "status": _status,
    "help": _help,
}
