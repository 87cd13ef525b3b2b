"""Whose failure each reported finding is: this change's, the base's, or a flaky test's."""

from collections import Counter
from collections.abc import Mapping, Sequence

from kraftbot.chain.tasks import SubprocessTask
from kraftbot.engine.effects import Call
from kraftbot.engine.findings import Finding
from kraftbot.engine.outcomes import Outcome
from kraftbot.git import diffs
from kraftbot.git.diffs import FileChange
from kraftbot.sandbox.protocol import Workspace
from kraftbot.tasks import baselines, subprocess
from kraftbot.tasks.baselines import Sighting
from kraftbot.tasks.reports.diagnostics import diagnostic_tag
from kraftbot.tasks.step import Step


async def measure(step: Step, call: Call, task: SubprocessTask, workspace: Workspace) -> Outcome:
    measured = await baselines.with_retries(step, call, task, workspace, step.job.commit)
    outcome = measured.outcome
    crashed = task.report and outcome.partial
    if not (task.baseline and outcome.findings and (measured.report or crashed)):
        return outcome
    known = await baselines.on_the_base(step, call, task)
    if known is None:
        remark = "The base branch could not be measured, so every finding counts."
        return outcome.but(remarks=(remark,))
    if crashed:
        return outcome
    files = {finding.file for finding in outcome.findings if finding.file}
    changes = await diffs.line_changes(step.mirror, step.item.merge_base, step.job.commit, files)
    own, inherited = split(outcome.findings, known.sightings, changes)
    judged = subprocess.reported(own)
    if measured.code > known.code and not (own or outcome.flaky):
        why = f"exited with {measured.code} where the base exits with {known.code}"
        judged = subprocess.broken_off(call.path, why, ())
    return judged.but(inherited=inherited, flaky=outcome.flaky)


def split(
    findings: Sequence[Finding], known: Sequence[Sighting], changes: Mapping[str, FileChange]
) -> tuple[tuple[Finding, ...], tuple[Finding, ...]]:
    """The change's own findings and the base's. Each finding of the base excuses one here."""
    untouched = {
        index: sighting
        for index, finding in enumerate(findings)
        if (sighting := _as_on_the_base(finding, changes.get(finding.file or "")))
    }
    in_place, unclaimed = set(known), Counter(tag for tag, _ in known)
    excused = set()
    # Of several alike, those on the very lines where the base has them are the old ones.
    for index in sorted(untouched, key=lambda index: untouched[index] not in in_place):
        tag, _ = untouched[index]
        if unclaimed[tag] > 0:
            unclaimed[tag] -= 1
            excused.add(index)
    own = tuple(finding for index, finding in enumerate(findings) if index not in excused)
    return own, tuple(findings[index] for index in sorted(excused))


def _as_on_the_base(finding: Finding, change: FileChange | None) -> Sighting | None:
    """The tag and line that it would have had before the change. None on a changed line."""
    if change is None:
        return finding.tag, finding.line
    if finding.line and change.hunk_at(finding.line):
        return None
    tag = finding.tag
    # A test's tag names the test, and not the file that its traceback ends in.
    if not finding.failure:
        tag = diagnostic_tag(finding.source_plugin, change.old_path, finding.message)
    return tag, finding.line and change.old_line(finding.line)
