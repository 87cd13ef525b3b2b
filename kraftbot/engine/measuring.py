"""Running a node's own steps, with their auto-fixers and recoveries, and reading the findings."""

from kraftbot.chain.nodes import ExecNode
from kraftbot.chain.stages import Placed, Recovery, Stage, measuring, nearest_recovery
from kraftbot.chain.tasks import SubprocessTask, always_commits
from kraftbot.engine import ledger
from kraftbot.engine.findings import Finding, tags
from kraftbot.engine.item import Phase
from kraftbot.engine.launch import applicable, halt, launch, run_in_order
from kraftbot.engine.outcomes import Outcome
from kraftbot.engine.records import Remark, Round
from kraftbot.engine.turn import Turn, keep_last

_ROUNDS_KEPT = 40


def measure(turn: Turn, node: ExecNode) -> None:
    """Take the next step of the measurement, or conclude it."""
    item, run = turn.item, turn.run
    for stage in measuring(node):
        if run.violation or any(outcome.halts for outcome in run.outcomes.values()):
            break
        due = [placed for placed in stage.tasks if placed.path not in item.fixed_plan.unmatched]
        if pending := [placed for placed in due if placed.path not in run.outcomes]:
            return launch(turn, "measure", stage, pending)
        if fixable := next((placed for placed in due if _is_fixable(turn, placed)), None):
            return launch(turn, "fixer", stage, [fixable])
        if recovery := next((r for r in _recoveries(turn, node, stage) if _is_new(turn, r)), None):
            run.recovered.append(recovery.owner)
            run.phase = Phase.RECOVER
            return turn.emit("recovery_started", of=recovery.owner)
        if any(blocks(run.outcomes[placed.path]) for placed in due):
            break
    return _conclude(turn, node)


def blocks(outcome: Outcome) -> bool:
    """A failed task holds nothing up if all that it reported is slight."""
    grave = not outcome.findings or any(finding.failure for finding in outcome.findings)
    return outcome.status == "failed" and grave


def current_findings(turn: Turn) -> list[Finding]:
    found = (finding for outcome in turn.run.outcomes.values() for finding in outcome.findings)
    distinct = {(finding.tag, finding.file, finding.line): finding for finding in found}
    return [finding for finding in distinct.values() if not ledger.is_dismissed(turn.item, finding)]


def start_over(turn: Turn) -> None:
    run = turn.run
    run.phase, run.measured = Phase.MEASURE, turn.item.tip
    run.outcomes, run.aside, run.waits = {}, {}, {}


def forget_stale_outcomes(turn: Turn, node: ExecNode) -> None:
    """The tree changed, so what was measured no longer is. What committed does not run again."""
    run = turn.run
    makers = {p.path for stage in measuring(node) for p in stage.tasks if always_commits(p.task)}
    run.outcomes = {path: outcome for path, outcome in run.outcomes.items() if path in makers}
    run.measured = turn.item.tip


def _is_fixable(turn: Turn, placed: Placed) -> bool:
    has_fixer = isinstance(placed.task, SubprocessTask) and placed.task.fix
    if not has_fixer or placed.path in turn.run.fixers_tried:
        return False
    findings = turn.run.outcomes[placed.path].findings
    its_own = (finding for finding in findings if finding.source_plugin != "setup")
    return any(not ledger.is_dismissed(turn.item, finding) for finding in its_own)


def _recoveries(turn: Turn, node: ExecNode, stage: Stage) -> list[Recovery]:
    outcomes = turn.run.outcomes
    failed = (p for p in stage.tasks if p.path in outcomes and blocks(outcomes[p.path]))
    return [recovery for p in failed if (recovery := nearest_recovery(node, stage, p))]


def _is_new(turn: Turn, recovery: Recovery) -> bool:
    return recovery.owner not in turn.run.recovered and bool(applicable(turn, recovery.stages()))


def recover(turn: Turn, node: ExecNode) -> None:
    run = turn.run
    owner = run.recovered[-1]
    recoveries = (found for stage in measuring(node) for found in _recoveries(turn, node, stage))
    recovery = next(found for found in recoveries if found.owner == owner)
    if not (ended := run_in_order(turn, "recovery", recovery.stages())):
        return
    placed, outcome = ended
    if outcome.halts:
        record_round(turn, node)
        halt(turn, placed.path, outcome)
        return
    run.phase, run.aside_commits = Phase.MEASURE, []
    if outcome.status == "failed":
        run.aside, run.recovery_suggestion = {}, outcome.suggestion
    elif outcome.status == "done_with_concerns":
        record_round(turn, node)
        turn.stop("other", f"done_with_concerns: {placed.path}: {outcome.concerns}")
    else:
        redone = [path for path in run.outcomes if f"{path}.".startswith(f"{owner}.")]
        for path in redone:
            del run.outcomes[path]
        if run.measured != turn.item.tip:
            forget_stale_outcomes(turn, node)


def _conclude(turn: Turn, node: ExecNode) -> None:
    run = turn.run
    record_round(turn, node)
    halting = {path: outcome for path, outcome in run.outcomes.items() if outcome.halts}
    asking = [outcome for outcome in halting.values() if outcome.status == "needs_context"]
    if asking:
        questions = dict.fromkeys(outcome.question for outcome in asking if outcome.question)
        halt(turn, "", asking[0].but(question="\n\n".join(questions)))
    elif halting:
        halt(turn, *next(iter(halting.items())))
    elif run.violation:
        turn.stop("other", run.violation)
    else:
        run.phase = Phase.DECIDE


def record_round(turn: Turn, node: ExecNode) -> None:
    item, run, record = turn.item, turn.run, turn.record
    findings = current_findings(turn)
    holding = dict.fromkeys(f.tag for f in findings if ledger.is_grave(item, f))
    came_back = ledger.enter(item, node.id, run.measured, findings)
    thorough = {path for path, outcome in run.outcomes.items() if _saw_everything(outcome)}
    fixed = ledger.close(
        item, run.measured, {*thorough, *item.fixed_plan.unmatched}, tags(findings)
    )

    latest = record.rounds[-1] if record.rounds else None
    if latest and latest.sha == run.measured and not (latest.attempt or latest.verdict):
        # The same tree, measured again with nothing done about it, is the same round.
        record.rounds.pop()
        fixed += [tag for tag in latest.fixed if tag not in holding]
        came_back += [tag for tag in latest.came_back if tag in holding]
    this_round = Round(
        sha=run.measured,
        tags=tuple(holding),
        failed_tasks=tuple(p for p, outcome in run.outcomes.items() if blocks(outcome)),
        fixed=tuple(fixed),
        came_back=tuple(came_back),
    )
    keep_last(record.rounds, this_round, _ROUNDS_KEPT)
    _restate_remarks(turn)
    turn.emit(
        "findings_measured",
        cycle=record.loop.attempts,
        head_sha=run.measured,
        findings=[finding.model_dump() for finding in findings],
        dropped={path: got.dropped for path, got in run.outcomes.items() if got.dropped},
    )


def _saw_everything(outcome: Outcome) -> bool:
    return not outcome.partial and (outcome.succeeded or outcome.status == "failed")


def _restate_remarks(turn: Turn) -> None:
    """What the measuring tasks say now replaces what they said of an earlier tree."""
    record, outcomes = turn.record, turn.run.outcomes
    record.remarks = [remark for remark in record.remarks if remark.source not in outcomes]
    for path, outcome in outcomes.items():
        if outcome.status == "done_with_concerns":
            turn.remark(Remark(kind="concerns", source=path, text=outcome.concerns))
        for text in outcome.remarks:
            turn.remark(Remark(kind="notice", source=path, text=text))
