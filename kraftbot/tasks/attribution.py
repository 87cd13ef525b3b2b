"""Whose failure each reported finding is: this change's, the base's, or a flaky test's."""

from collections import Counter, defaultdict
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
    unclaimed: defaultdict[str, Counter[int | None]] = defaultdict(Counter)
    for tag, line in known:
        unclaimed[tag][line] += 1
    excused: set[int] = set()
    # Of several alike, those that stayed on their lines have the first claim.
    for places in (_stayed, _displaced):
        for index, finding in enumerate(findings):
            change = changes.get(finding.file or "")
            if index in excused or (change and finding.line and change.hunk_at(finding.line)):
                continue
            if not (left := unclaimed[_old_tag(finding, change)]):
                continue
            # A test is the same test wherever its traceback ends.
            for line in left if finding.failure else places(finding.line, change):
                if left[line]:
                    left[line] -= 1
                    excused.add(index)
                    break
    own = tuple(finding for index, finding in enumerate(findings) if index not in excused)
    return own, tuple(findings[index] for index in sorted(excused))


def _old_tag(finding: Finding, change: FileChange | None) -> str:
    # A test's tag names the test, and not the file that its traceback ends in.
    if finding.failure or change is None:
        return finding.tag
    return diagnostic_tag(finding.source_plugin, change.old_path, finding.message)


def _stayed(line: int | None, change: FileChange | None) -> Iterator[int | None]:
    yield change.old_line(line) if change and line else line


def _displaced(line: int | None, change: FileChange | None) -> Iterator[int | None]:
    """Where else the base may have it, if it is about a whole file or block.

    Tools pin those to a fixed line number, or to a line such as the first import or the last use,
    whose part another takes over when it is deleted.
    """
    yield line
    for hunk in change.hunks if change else ():
        if len(hunk.new) < len(hunk.old):
            yield from hunk.old
