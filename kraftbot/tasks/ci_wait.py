"""mr.ci: what CI says of the head. Each look answers at once, if only with "waiting"."""

import time
from collections.abc import Sequence

from kraftbot.ci.survey import Survey, survey
from kraftbot.engine import reruns
from kraftbot.engine.effects import Call
from kraftbot.engine.inputs import CiBroke
from kraftbot.engine.outcomes import Outcome
from kraftbot.forges.protocol import CiRun
from kraftbot.tasks.step import Step


def waiting(why: str, until: float | None = None) -> Outcome:
    return Outcome(status="waiting", why=why, retry_at=until)


async def look(step: Step, call: Call) -> Outcome:
    item, policy, now = step.item, step.item.policy.ci, time.time()
    runs = await step.api.ci_runs(item.head.sha)
    if not runs:
        if now < call.started_at + policy.grace:
            return waiting("waiting for CI to start", call.started_at + policy.grace)
        return Outcome(status="done", remarks=("No CI reported on this head.",))
    if any(_is_unfinished(step, run) for run in runs):
        return waiting("waiting for CI")
    failed = [run for run in runs if run.verdict != "passed"]
    if not failed:
        # The quickest check can pass before the others have registered.
        settled = item.head.arrived_at + policy.settle
        return waiting("waiting for CI", settled) if now < settled else Outcome(status="done")
    surveys = [await survey(step.api, run, policy.infrastructure_patterns) for run in failed]
    return _verdict(step, call, surveys, now)


def _is_unfinished(step: Step, run: CiRun) -> bool:
    being_rerun = run.kind == "workflow" and reruns.is_under_way(step.item, run.id, run.attempt)
    return run.verdict == "pending" or being_rerun


def _verdict(step: Step, call: Call, surveys: Sequence[Survey], now: float) -> Outcome:
    item = step.item
    if coded := [each for each in surveys if each.cause == "code"]:
        findings = tuple(finding for each in coded for finding in each.findings(call.path))
        why = f"found that {', '.join(each.run.name for each in coded)} failed"
        return Outcome(
            status="failed", why=why, findings=findings, partial=len(coded) < len(surveys)
        )
    if other := next((each for each in surveys if each.cause == "neither"), None):
        why = f"found that {other.run.name} could not run: {other.evidence}"
        return Outcome(status="failed", why=why, partial=True)

    workflows = [each for each in surveys if each.run.kind == "workflow"]
    broken = [each.broken() for each in workflows]
    step.news.append(CiBroke(item.head.sha, tuple(broken)))
    if any(reruns.will_rerun(item, run) for run in broken):
        return waiting("waiting for CI")
    if lost := next((each for each in surveys if each.cause == "infrastructure"), None):
        why = f"{lost.run.name} failed for the forge's own reasons: {lost.evidence}"
        return Outcome(status="failed", why=why, infrastructure=True, partial=True)
    cancelled = max(surveys, key=lambda each: each.run.updated_at).run
    grace_ends = (cancelled.updated_at or call.started_at) + item.policy.ci.grace
    if now < grace_ends:
        return waiting("waiting for a cancelled CI run's successor", grace_ends)
    why = f"{cancelled.name} was cancelled, and no run took its place"
    return Outcome(status="failed", why=why, infrastructure=True, partial=True)
