"""Whose failure each reported finding is: this change's, the base's, or a flaky test's."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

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
    findings = measured.report.findings if measured.report else ()
    crashed = task.report and outcome.partial and not measured.report
    if not (task.baseline and (findings or crashed)):
        return outcome
    known = await baselines.on_the_base(step, call, task)
    if known is None:
        remark = "The base branch could not be measured, so every finding counts."
        return outcome.but(remarks=(*outcome.remarks, remark))
    if crashed:
        return outcome
    files = {finding.file for finding in findings if finding.file}
    changes = await diffs.line_changes(step.mirror, step.item.merge_base, step.job.commit, files)
    own, inherited = split(findings, known.sightings, changes)
    judged = measured.counting(own).outcome
    if measured.code > known.code and not (own or outcome.flaky or measured.result):
        why = f"exited with {measured.code} where the base exits with {known.code}"
        judged = subprocess.broken_off(call.path, why, ())
    return judged.but(inherited=inherited, flaky=outcome.flaky)


def split(
    findings: Sequence[Finding], known: Sequence[Sighting], changes: Mapping[str, FileChange]
) -> tuple[tuple[Finding, ...], tuple[Finding, ...]]:
    """The change's own findings and the base's. Each finding of the base excuses one here."""
    by_place = Counter(known)
    by_name: Counter[Sighting] = Counter((tag, None) for tag, _ in known)
    own: list[Finding] = []
    inherited: list[Finding] = []
    for finding in findings:
        unclaimed = by_name if finding.failure else by_place
        sightings = _as_on_the_base(finding, changes.get(finding.file or ""))
        if sighting := next((each for each in sightings if unclaimed[each] > 0), None):
            unclaimed[sighting] -= 1
            inherited.append(finding)
        else:
            own.append(finding)
    return tuple(own), tuple(inherited)


def _as_on_the_base(finding: Finding, change: FileChange | None) -> Iterator[Sighting]:
    """The tag and line that it may have had before the change. None at all on a changed line."""
    line = finding.line
    if change and line and change.hunk_at(line):
        return
    if finding.failure:
        # A test is the same test wherever its traceback ends.
        yield finding.tag, None
    elif change is None:
        yield finding.tag, line
    else:
        tag = diagnostic_tag(finding.source_plugin, change.old_path, finding.message)
        yield tag, line and change.old_line(line)
        if line == 1:  # Where tools put what they say of a whole file.
            yield tag, 1
