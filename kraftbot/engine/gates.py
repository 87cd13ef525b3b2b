"""Gates: an automatic review first, if there is one, and then a person."""

from kraftbot.chain.nodes import ExecNode, GateNode
from kraftbot.chain.stages import reviewing
from kraftbot.chain.tasks import AgentTask
from kraftbot.engine import entries, limits, pushes, steers
from kraftbot.engine.launch import applicable, run_in_order
from kraftbot.engine.outcomes import Outcome
from kraftbot.engine.records import Remark
from kraftbot.engine.turn import Turn

_MOST_AUTO_REJECTIONS = 3


def attend(turn: Turn, gate: GateNode) -> None:
    if entries.return_for_steers(turn):
        return
    if turn.record.approved_head == turn.item.tip:
        approve(turn, turn.record.approved_by)
    elif not _review_is_due(turn, gate):
        _ask(turn, gate)
    elif ended := run_in_order(turn, "gate_review", reviewing(gate)):
        _follow_review(turn, gate, ended[0].path, ended[1])


def _review_is_due(turn: Turn, gate: GateNode) -> bool:
    if (
        not applicable(turn, reviewing(gate))
        or turn.record.auto_rejections >= _MOST_AUTO_REJECTIONS
    ):
        return False
    (placed,) = reviewing(gate)[0].tasks
    # With no money left for a review, a person can still decide.
    unaffordable = isinstance(placed.task, AgentTask) and limits.spent_budget(turn, placed)
    return placed.path in turn.run.aside or not unaffordable


def _follow_review(turn: Turn, gate: GateNode, path: str, outcome: Outcome) -> None:
    item = turn.item
    verdict = outcome.verdict if outcome.succeeded else "undecided"
    sends_back = verdict in ("reject", "fixed") and outcome.concerns
    if sends_back and item.chain.reject_target(gate):
        turn.emit("gate_reviewed", verdict=verdict, reasoning=outcome.concerns)
        turn.record.auto_rejections += 1
        reject(turn, gate, path, outcome.concerns)
        return
    # A review that changed the tree and approved it has approved what nobody measured.
    clears = verdict == "approve" and item.head.trusted and not item.unpushed
    turn.emit(
        "gate_reviewed", verdict="approve" if clears else "undecided", reasoning=outcome.concerns
    )
    pushes.set_aside(turn)
    if clears:
        approve(turn, path)
        return
    if outcome.status == "needs_context":
        turn.remark(Remark(kind="question", source=path, text=outcome.question))
    elif outcome.concerns or outcome.why:
        turn.remark(
            Remark(kind="concerns", source=path, text=outcome.concerns or f"It {outcome.why}.")
        )
    _ask(turn, gate)


def _ask(turn: Turn, gate: GateNode) -> None:
    item = turn.item
    turn.run.deadline = turn.now + gate.timeout if gate.timeout else None
    turn.stop(
        "gate",
        f"gate {gate.id}: {gate.message or 'waits for approval'}",
        text=gate.message,
        findings=tuple(tag for tag, tracked in item.findings.items() if tracked.is_open),
        remarks=tuple(
            remark
            for node in item.chain.nodes
            for remark in item.record(node.id).remarks
            if remark.kind != "notice"
        ),
    )


def time_out(turn: Turn, gate: GateNode) -> None:
    """Nothing passes a gate but an approval, so it can only say that none came."""
    turn.run.deadline = None
    text = "Nobody decided in the time that this gate allows."
    turn.stop("gate", f"capped_out: gate {gate.id} timed out", text=text)


def approve(turn: Turn, by: str) -> None:
    entries.cancel_job(turn)
    pushes.set_aside(turn)
    record = turn.record
    record.passed, record.approved_head, record.approved_by = "passed", turn.item.tip, by
    turn.emit("gate_approved", by=by, head_sha=turn.item.tip)
    entries.leave(turn)


def overrule_review(turn: Turn) -> None:
    """What a person has rejected, no automatic review may approve."""
    turn.record.auto_rejections = _MOST_AUTO_REJECTIONS


def reject(turn: Turn, gate: GateNode, by: str, reason: str) -> None:
    item = turn.item
    target = item.chain.node(item.chain.reject_target(gate) or gate.id)
    turn.record.approved_head = None
    turn.emit("gate_rejected", by=by, reason=reason, reject_to=target.id)
    # Without a loop there is no repair to wait for: the node's tasks read it in their context.
    has_loop = isinstance(target, ExecNode) and target.fix_loop
    steers.add(turn, by, reason, state="pending" if has_loop else "delivered")
    entries.go_back_to(turn, target.id)
