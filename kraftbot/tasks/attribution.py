"""Whose failure each reported finding is: this change's, the base's, or a flaky test's."""

import hashlib
from collections import Counter

from pydantic import TypeAdapter

from kraftbot.chain.tasks import SubprocessTask
from kraftbot.engine.effects import Call
from kraftbot.engine.findings import Finding, tag_of
from kraftbot.engine.inputs import SideRun
from kraftbot.engine.outcomes import Outcome
from kraftbot.git import diffs
from kraftbot.sandbox.protocol import Workspace
from kraftbot.tasks import setup, subprocess
from kraftbot.tasks.step import Step

_TAGS = TypeAdapter(list[str])


async def measure(step: Step, call: Call, task: SubprocessTask, workspace: Workspace) -> Outcome:
    outcome, from_report = await _without_flaky(step, call, task, workspace, step.job.commit)
    if not (from_report and outcome.findings and task.baseline):
        return outcome
    known = await _baseline(step, call, task)
    if known is None:
        remark = "The base branch could not be measured, so every finding counts."
        return outcome.but(remarks=(remark,))
    own, inherited = await _split(step, outcome.findings, Counter(known))
    return subprocess.reported(own).but(inherited=inherited, flaky=outcome.flaky)


async def _without_flaky(
    step: Step, call: Call, task: SubprocessTask, workspace: Workspace, commit: str
) -> tuple[Outcome, bool]:
    """The outcome, and whether it came from a report."""
    first = await subprocess.run(step, call, task, workspace, commit)
    if first.report is None:
        return first.outcome, False
    failing = set(first.report.failed)
    for retry in range(1, task.retries + 1):
        if not failing:
            break
        again = call.but(session=f"{call.session}-retry{retry}")
        await step.announce(SideRun(call.path, "retry", again.session))
        if report := (await subprocess.run(step, again, task, workspace, commit)).report:
            failing -= report.passed - report.failed
    flaky = first.report.failed - failing
    steady = tuple(finding for finding in first.report.findings if finding.tag not in flaky)
    unsteady = tuple(finding for finding in first.report.findings if finding.tag in flaky)
    return subprocess.reported(steady).but(flaky=unsteady), True


async def _baseline(step: Step, call: Call, task: SubprocessTask) -> list[str] | None:
    """The tags that the task reports on the merge base, or None if it cannot run there."""
    item, chain = step.item, step.item.chain
    facts = (
        item.pull.repo.key,
        item.merge_base,
        call.path,
        task,
        chain.image,
        chain.setup,
        chain.env,
    )
    name = f"baselines/{hashlib.sha256(repr(facts).encode()).hexdigest()}.json"
    if cached := await step.blobs.get(name):
        return _TAGS.validate_json(cached)
    async with setup.on_the_base(step) as base:
        # Another pull request may have measured it while this one waited for its turn.
        if cached := await step.blobs.get(name):
            return _TAGS.validate_json(cached)
        if base is None:
            return None
        on_base = call.but(session=f"{call.session}-base")
        await step.announce(SideRun(call.path, "on the base", on_base.session))
        outcome, from_report = await _without_flaky(step, on_base, task, base, item.merge_base)
        if not from_report:
            return None
        tags = [finding.tag for finding in outcome.findings]
        await step.blobs.put(name, _TAGS.dump_json(tags))
        return tags


async def _split(
    step: Step, findings: tuple[Finding, ...], known: Counter[str]
) -> tuple[tuple[Finding, ...], tuple[Finding, ...]]:
    """Each finding of the base excuses one here, and none on a changed line."""
    files = {finding.file for finding in findings if finding.file}
    changes = await diffs.line_changes(step.mirror, step.item.merge_base, step.job.commit, files)
    own, inherited = [], []
    for finding in findings:
        tag, change = finding.tag, changes.get(finding.file or "")
        if change and change.old_path != change.path and not finding.failure:
            tag = tag_of(finding.source_plugin, change.old_path, finding.message)
        on_changed_line = change and finding.line and change.hunk_at(finding.line)
        if known[tag] > 0 and not on_changed_line:
            known[tag] -= 1
            inherited.append(finding)
        else:
            own.append(finding)
    return tuple(own), tuple(inherited)
