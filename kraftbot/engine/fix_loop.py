"""The fix loop: whether it opens, the checks before each cycle, the judge and the repair."""

from kraftbot.chain.nodes import ExecNode
from kraftbot.chain.stages import escalating, judging, repairing
from kraftbot.chain.tasks import runs_in_sandbox
from kraftbot.engine import cycles, entries, ledger, limits, measuring, pushes, steers
from kraftbot.engine.item import Loop, Phase
from kraftbot.engine.launch import applicable, halt, run_in_order
from kraftbot.engine.records import Remark
from kraftbot.engine.turn import Turn

_VERDICTS = ("continue", "stop_needs_human", "stop_downgrade")
_MOST_ESCALATIONS = 3


def holding_tags(turn: Turn) -> tuple[str, ...]:
    findings = measuring.current_findings(turn)
    return tuple(dict.fromkeys(f.tag for f in findings if ledger.is_grave(turn.item, f)))


def is_clean(turn: Turn) -> bool:
    return not (holding_tags(turn) or any(map(measuring.blocks, turn.run.outcomes.values())))


def decide(turn: Turn, node: ExecNode) -> None:
    """Complete the node, stop, or start a cycle. A question has already stopped the item."""
    if is_clean(turn) and not (node.fix_loop and turn.item.pending_steers):
        turn.run.phase = Phase.FINISH
    elif not node.fix_loop:
        if not entries.return_for_steers(turn):
            _stuck(turn, node, f"stuck: {_trouble(turn)}, and {node.id} has no fix_loop")
    elif not applicable(turn, repairing(node)):
        _stuck(turn, node, f"stuck: {_trouble(turn)}, and no repair's paths match this change")
    elif not any(check(turn, node) for check in _CHECKS):
        cycles.begin(turn, node)


def _trouble(turn: Turn) -> str:
    outcomes = turn.run.outcomes
    failed = [
        f"{path} {outcomes[path].why}".strip() for path in turn.record.rounds[-1].failed_tasks
    ]
    return "; ".join(failed) or f"{len(holding_tags(turn))} finding(s) remain"


def _no_commit_can_help(turn: Turn, node: ExecNode) -> bool:
    # A failed subprocess or agent task always has a finding, so these failures are our own.
    if holding_tags(turn) or turn.item.pending_steers or not turn.record.rounds[-1].failed_tasks:
        return False
    turn.stop("other", f"failed: {_trouble(turn)}")
    return True


def _budget_is_spent(turn: Turn, node: ExecNode) -> bool:
    for stage in repairing(node):
        if reason := limits.spent_budget(turn, stage.tasks[0]):
            turn.stop("budget", reason)
            return True
    return False


def _judge_intervenes(turn: Turn, node: ExecNode) -> bool:
    run, rounds = turn.run, turn.record.rounds
    if not applicable(turn, judging(node)) or run.cycles == 0 or turn.item.pending_steers:
        return False
    if rounds[-1].verdict is None and not hear_the_judge(turn, node):
        return True
    verdict, reasoning = rounds[-1].verdict, rounds[-1].reasoning
    if verdict == "stop_needs_human":
        _stuck(turn, node, f"judge: {reasoning or 'it gave no reason'}")
        return True
    if verdict == "stop_downgrade" and all(o.status != "failed" for o in run.outcomes.values()):
        run.phase, run.downgraded = Phase.FINISH, True
        return True
    return False


def hear_the_judge(turn: Turn, node: ExecNode) -> bool:
    """Start the judge, or write down its ruling and return True."""
    if not (ended := run_in_order(turn, "judge", judging(node))):
        return False
    placed, outcome = ended
    counts = outcome.succeeded and outcome.verdict in _VERDICTS
    verdict = outcome.verdict if counts else "continue"
    reasoning = outcome.concerns if outcome.succeeded else ""
    if outcome.status == "needs_context":
        turn.remark(Remark(kind="question", source=placed.path, text=outcome.question))
    elif not outcome.succeeded:
        text = f"It {outcome.why or 'failed'}, which counts as continue."
        turn.remark(Remark(kind="notice", source=placed.path, text=text))
    rounds = turn.record.rounds
    rounds[-1] = rounds[-1].but(verdict=verdict, reasoning=reasoning)
    turn.emit(
        "judge_verdict", cycle=turn.record.loop.attempts, verdict=verdict, reasoning=reasoning
    )
    return True


def _limit_is_reached(turn: Turn, node: ExecNode) -> bool:
    item, loop = turn.item, turn.record.loop
    in_time = (loop.seconds or 0) < limits.wall_clock_seconds(item, node)
    if loop.attempts < limits.max_attempts(item, node) and in_time:
        return False
    _stuck(turn, node, f"{node.id}.fix_loop exhausted after {loop.attempts} fix cycle(s)")
    return True


def _makes_no_progress(turn: Turn, node: ExecNode) -> bool:
    now = set(holding_tags(turn))
    before = [set(tags) for tags in turn.record.loop.repaired[-2:]]
    if not (now and before) or turn.item.pending_steers:
        return False
    if now == before[-1]:
        reason = f"stuck: the same {len(now)} finding(s) came back after a repair"
    elif len(before) == 2 and (stubborn := now.intersection(*before)):
        reason = f"stuck: {len(stubborn)} finding(s) came back unchanged three cycles running"
    else:
        return False
    _stuck(turn, node, reason)
    return True


_CHECKS = (
    _no_commit_can_help,
    _budget_is_spent,
    _judge_intervenes,
    _limit_is_reached,
    _makes_no_progress,
)


def repair(turn: Turn, node: ExecNode) -> None:
    run = turn.run
    if not (ended := run_in_order(turn, "repair", repairing(node))):
        return
    placed, outcome = ended
    failed_in_our_step = not outcome.succeeded and not runs_in_sandbox(placed.task)
    only_asked = outcome.status == "needs_context" and not run.aside_commits
    if outcome.status == "config_error" or failed_in_our_step or only_asked:
        cycles.refund(turn, outcome.status)
    else:
        cycles.spend(turn, placed.path, outcome)
    if outcome.halts or failed_in_our_step:
        halt(turn, placed.path, outcome)
        return
    if outcome.status == "done_with_concerns":
        turn.remark(Remark(kind="concerns", source=placed.path, text=outcome.concerns))
    steers.settle(turn, run.carried_steers, "delivered")
    run.fixers_tried = []
    measuring.start_over(turn)


def _stuck(turn: Turn, node: ExecNode, reason: str) -> None:
    run, record = turn.run, turn.record
    run.stuck_reason = reason
    if applicable(turn, escalating(node)) and record.escalations < _MOST_ESCALATIONS:
        record.escalations += 1
        run.phase = Phase.ESCALATE
        run.recovery_suggestion = run.suggestion or run.recovery_suggestion
        turn.emit("escalation_started", reason=reason)
    else:
        turn.stop("stuck", reason, findings=holding_tags(turn))


def escalate(turn: Turn, node: ExecNode) -> None:
    if not (ended := run_in_order(turn, "escalation", escalating(node))):
        return
    placed, outcome = ended
    if outcome.succeeded:
        turn.record.loop = Loop()
        entries.enter(turn, node)
        if outcome.status == "done_with_concerns":
            turn.remark(Remark(kind="concerns", source=placed.path, text=outcome.concerns))
        return
    if outcome.status == "needs_context":
        said = Remark(kind="question", source=placed.path, text=outcome.question)
    else:
        said = Remark(
            kind="notice", source=placed.path, text=outcome.concerns or f"It {outcome.why}."
        )
    turn.remark(said)
    question = outcome.question if outcome.status == "needs_context" else ""
    if not question:
        turn.run.phase = Phase.DECIDE
    # A steer that came meanwhile would have woken the stop, had it come a moment later.
    has_loop = node.fix_loop or turn.item.chain.last_loop(before=node.id)
    if question or not (turn.item.pending_steers and has_loop):
        reason, findings = turn.run.stuck_reason, holding_tags(turn)
        turn.stop("stuck", reason, question=question, findings=findings, remarks=(said,))


def finish(turn: Turn, node: ExecNode) -> None:
    """Push what the node committed, and complete it."""
    item, run, record = turn.item, turn.run, turn.record
    if node.fix_loop and item.pending_steers:
        run.phase, run.downgraded = Phase.DECIDE, False
    elif run.measured != item.tip:
        run.downgraded = False
        measuring.start_over(turn)
    elif item.unpushed:
        pushes.request(turn)
    else:
        if run.downgraded:
            reasoning = record.rounds[-1].reasoning
            turn.remark(Remark(kind="downgrade", source=f"{node.id}.fix_loop", text=reasoning))
            turn.note(kind="downgrade", text=reasoning, findings=holding_tags(turn))
        record.passed = "downgraded" if run.downgraded else "passed"
        record.loop.repaired = []
        record.approved_head = item.tip if entries.asks_for_approval(node) else None
        turn.emit("node_completed", head_sha=item.tip, downgraded=run.downgraded)
        item.run = None
