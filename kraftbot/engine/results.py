"""Taking in what a step's tasks did."""

from kraftbot.chain.nodes import ExecNode
from kraftbot.chain.tasks import runs_in_sandbox, target_of
from kraftbot.engine import cycles, fix_loop, ledger, measuring, pushes
from kraftbot.engine.effects import Call, RunStep
from kraftbot.engine.findings import Finding, new_finding
from kraftbot.engine.inputs import StepFinished
from kraftbot.engine.outcomes import Outcome, Suggestion, Usage
from kraftbot.engine.records import Commit, Remark, TaskReport, Wait
from kraftbot.engine.turn import Turn

_SWEEP_SECONDS = 600
_FIRST_BACKOFF_SECONDS = 60
_EXAMPLES_KEPT = 10
_PATHS_NAMED = 10


def on_step_finished(turn: Turn, step: StepFinished) -> None:
    item = turn.item
    # A task that was cancelled has still been paid for.
    for path, outcome in step.outcomes.items():
        if outcome.usage != Usage():
            item.spent[path] = item.spent.get(path, Usage()) + outcome.usage
    if not isinstance(job := turn.claim(step.job), RunStep):
        return
    cycles.excuse(turn, step.held_up)
    outcomes = [(call, _capped(turn, call, step.outcomes[call.path])) for call in job.calls]
    for call, outcome in outcomes:
        _take(turn, job, call, outcome)
    turn.run.suggestion = next((o.suggestion for _, o in reversed(outcomes) if o.suggestion), None)
    _take_changes(turn, job, step)
    _defer(turn, job, outcomes)
    node = item.node
    if job.role == "judge" and isinstance(node, ExecNode) and not item.wait:
        # Written down at once, in case a steer has meanwhile made the ruling moot.
        fix_loop.hear_the_judge(turn, node)


def _capped(turn: Turn, call: Call, outcome: Outcome) -> Outcome:
    if outcome.status == "waiting" and call.seconds and turn.now >= call.started_at + call.seconds:
        why = f"gave up after {call.seconds / 60:g} minute(s): {outcome.why}"
        return outcome.but(status="capped_out", why=why)
    return outcome


def _take(turn: Turn, job: RunStep, call: Call, outcome: Outcome) -> None:
    run = turn.run
    if outcome.status == "waiting":
        run.waits[call.path] = call
        return
    run.waits.pop(call.path, None)
    if outcome.abandoned_jobs:
        jobs = list(outcome.abandoned_jobs)
        turn.emit("background_jobs_abandoned", outcome.ended_at, session_id=call.session, jobs=jobs)
    turn.emit(
        "task_finished",
        outcome.ended_at,
        task=call.path,
        role=job.role,
        session_id=call.session,
        status=outcome.status,
        why=outcome.why,
        usage=outcome.usage.model_dump(exclude={"cost_usd"}),
        cost_usd=outcome.usage.cost_usd,
        model=outcome.model or None,
    )
    if outcome.status == "rate_limited" and job.role != "judge":
        return
    if job.role == "measure":
        _take_measurement(turn, call, outcome)
    elif job.role == "fixer":
        run.fixers_tried.append(call.path)
        if outcome.halts:
            text = f"Its fixer {outcome.why}."
            turn.remark(Remark(kind="notice", source=f"{call.path}.fix", text=text))
    else:
        run.aside[call.path] = outcome.but(findings=(), same_as=(), inherited=(), flaky=())


def _flaky_before(earlier: TaskReport | None, outcome: Outcome) -> list[Finding]:
    """A test that was flaky in an earlier round is no less so for passing in this one."""
    told = {finding.tag for finding in (*outcome.findings, *outcome.inherited, *outcome.flaky)}
    examples = earlier.examples if earlier else ()
    return [finding for kind, finding in examples if kind == "flaky" and finding.tag not in told]


def _take_measurement(turn: Turn, call: Call, outcome: Outcome) -> None:
    unexplained = outcome.status == "failed" and not (outcome.findings or outcome.infrastructure)
    if unexplained and runs_in_sandbox(call.task):
        finding = new_finding("critical", f"{call.path} {outcome.why}", call.path, failure=True)
        outcome = outcome.but(findings=(finding,), partial=True)
    findings = ledger.admit(turn.item, call.path, outcome)
    omitted = len(outcome.findings) - len(findings)
    flaky = (*outcome.flaky, *_flaky_before(turn.record.tasks.get(call.path), outcome))
    turn.record.tasks[call.path] = TaskReport(
        status=outcome.status,
        session=call.session,
        dropped=outcome.dropped,
        omitted=omitted,
        inherited=len(outcome.inherited),
        flaky=len(flaky),
        examples=(
            *(("inherited", finding) for finding in outcome.inherited[:_EXAMPLES_KEPT]),
            *(("flaky", finding) for finding in flaky[:_EXAMPLES_KEPT]),
        ),
    )
    turn.run.outcomes[call.path] = outcome.but(
        findings=findings,
        same_as=(),
        inherited=(),
        flaky=(),
        partial=outcome.partial or omitted > 0,
    )


def _take_changes(turn: Turn, job: RunStep, step: StepFinished) -> None:
    path = job.calls[0].path
    if step.protected:
        turn.emit("protected_changes_dropped", task=path, paths=list(step.protected))
        text = f"Its changes to protected paths were dropped: {_named(step.protected)}."
        turn.remark(Remark(kind="notice", source=f"{path} (changes)", text=text))
    if job.read_only and step.edited:
        violation = f"read_only: {path.rpartition('.')[0]} changed {_named(step.edited)}"
        if job.role == "measure":
            turn.run.violation = violation
        else:
            cycles.refund(turn, "failed")
            turn.stop("other", violation)
    if step.commit:
        _take_commit(turn, job, step.commit)


def _take_commit(turn: Turn, job: RunStep, commit: Commit) -> None:
    node = turn.item.node
    if job.role not in ("measure", "fixer") or not isinstance(node, ExecNode):
        turn.run.aside_commits.append(pushes.keep(turn, commit))
        return
    if job.role == "fixer":
        measuring.record_round(turn, node)
    commit = pushes.keep(turn, commit)
    if job.role == "fixer":
        turn.record.rounds[-1] = turn.record.rounds[-1].but(autofix=commit)
    measuring.forget_stale_outcomes(turn, node)


def _named(paths: tuple[str, ...]) -> str:
    more = f" and {len(paths) - _PATHS_NAMED} more" if len(paths) > _PATHS_NAMED else ""
    return ", ".join(paths[:_PATHS_NAMED]) + more


def _defer(turn: Turn, job: RunStep, outcomes: list[tuple[Call, Outcome]]) -> None:
    """Wait, if a task has to run again later and nothing else ends the step."""
    item = turn.item
    if item.stop or turn.run.violation or any(outcome.halts for _, outcome in outcomes):
        return
    limited = [outcome for _, outcome in outcomes if outcome.status == "rate_limited"]
    waiting = [(call, outcome) for call, outcome in outcomes if outcome.status == "waiting"]
    if limited and job.role != "judge":
        _wait_out_rate_limit(turn, limited[0])
    elif waiting and not item.news:
        on_people = all(target_of(call.task) == "mr.external_approval" for call, _ in waiting)
        item.wait = Wait(
            on="approval" if on_people else "forge",
            reason="; ".join(outcome.why for _, outcome in waiting),
            until=min(_next_look(turn, call, outcome) for call, outcome in waiting),
        )
    elif not limited and any(runs_in_sandbox(call.task) for call in job.calls):
        item.rate_limit_waits = 0


def _next_look(turn: Turn, call: Call, outcome: Outcome) -> float:
    # Deliveries end the wait. The sweep only makes up for one that never came.
    sweep = turn.now + max(_SWEEP_SECONDS, (turn.now - call.started_at) / 4)
    cap = call.started_at + call.seconds if call.seconds else sweep
    return min(sweep, cap, outcome.retry_at or sweep)


def _wait_out_rate_limit(turn: Turn, outcome: Outcome) -> None:
    item = turn.item
    cycles.refund(turn, "rate_limited")
    if item.rate_limit_waits >= item.policy.rate_limit_retries:
        retry = Suggestion(action="retry", reason="the model's provider is rate limiting")
        turn.stop("other", f"rate_limited: still, after {item.rate_limit_waits} wait(s)", retry)
        return
    backoff = _FIRST_BACKOFF_SECONDS * 2 ** min(item.rate_limit_waits, 6)
    item.rate_limit_waits += 1
    reason = "waiting out the model's rate limit"
    item.wait = Wait(on="rate_limit", reason=reason, until=outcome.retry_at or turn.now + backoff)
