"""Subprocess tasks: a command, its result file and the report that it writes."""

import asyncio
import contextlib
import posixpath
from dataclasses import dataclass, replace

from kraftbot.chain.tasks import Report as ReportSpec
from kraftbot.chain.tasks import SubprocessTask
from kraftbot.engine.effects import Call
from kraftbot.engine.findings import Finding, new_finding
from kraftbot.engine.outcomes import Outcome
from kraftbot.sandbox.protocol import MIB, Command, Ending, UnsafePath, Workspace
from kraftbot.tasks import sessions
from kraftbot.tasks.reports import BadReport, Report, ReportContext, read_report, stops
from kraftbot.tasks.step import Step

_REPORT_LIMIT = 64 * MIB
# From here up, an exit code is the shell's or a signal's, and not the tool's own.
_FIRST_CRASH_CODE = 126


@dataclass(frozen=True)
class Measured:
    outcome: Outcome
    report: Report | None = None
    """Only if the run was whole, so that the report's findings can be labelled."""
    code: int = 0
    result: Outcome | None = None
    """What its result file said, if it wrote one as well."""

    def counting(self, findings: tuple[Finding, ...]) -> "Measured":
        """As if the report had listed only these."""
        report = self.report and replace(self.report, findings=findings)
        return replace(self, outcome=_reported(findings, self.result), report=report)


async def run(
    step: Step, call: Call, task: SubprocessTask, workspace: Workspace, commit: str | None = None
) -> Measured:
    briefing = await sessions.brief(step, call, workspace)
    command = Command(
        argv=task.command or sessions.shell(task.script),
        cwd=task.cwd,
        env=briefing.env,
        files=briefing.files,
        network=task.network,
        limits=sessions.limits(step, call.seconds),
    )
    if step.job.role == "fixer":
        command = replace(command, argv=task.fix)
    spec = task.report if step.job.role == "measure" else None
    if spec and spec.path:
        # An earlier run's report must never pass for this one's.
        with contextlib.suppress(UnsafePath):
            await workspace.remove(_report_path(task, spec.path))
    keep_stdout = bool(spec and not spec.path)
    ran = await sessions.run(step, workspace, call.session, command, keep_stdout=keep_stdout)
    measured = Measured(sessions.outcome_of(ran))
    if spec and ran.exit.ending == Ending.EXITED and not ran.exit.result_fault:
        context = ReportContext(
            task=call.path,
            tree=workspace.paths(call.session).tree,
            files=await step.mirror.paths(commit or step.job.commit),
            cwd=task.cwd,
            exited_nonzero=ran.exit.code != 0,
            severities=spec.severities,
        )
        measured = await _with_report(measured.outcome, ran, spec, task, workspace, context)
    outcome = await sessions.explained(
        measured.outcome, call.path, sessions.describe(command), ran.log
    )
    return replace(measured, outcome=outcome, code=ran.exit.code or 0)


def _report_path(task: SubprocessTask, path: str) -> str:
    return posixpath.normpath(posixpath.join(task.cwd, path))


async def _with_report(
    outcome: Outcome,
    ran: sessions.Ran,
    spec: ReportSpec,
    task: SubprocessTask,
    workspace: Workspace,
    context: ReportContext,
) -> Measured:
    code, wrote_result = ran.exit.code or 0, bool((ran.exit.result or b"").strip())
    if outcome.halts:
        return Measured(outcome)
    try:
        data: bytes | None = ran.stdout
        if spec.path:
            data = await workspace.read(_report_path(task, spec.path), _REPORT_LIMIT)
        if data is None:
            raise BadReport(f"there is no {spec.path}")
        report = await asyncio.to_thread(read_report, spec.format, data, context)
    except (BadReport, UnsafePath) as fault:
        why = f"exited with {code} and left no readable {spec.format} report ({fault})"
        return Measured(outcome.but(status="failed", why=why))
    result = outcome if wrote_result else None
    if not 0 <= code < _FIRST_CRASH_CODE:
        return Measured(_reported(report.findings, result) if result else outcome)
    if (code and stops.says_it_stopped(ran.log)) or report.cut_short:
        stopped = broken_off(context.task, f"stopped early, with {code}", report.findings)
        if result:
            stopped = _reported(stopped.findings, result).but(why=stopped.why, partial=True)
        return Measured(stopped)
    return Measured(_reported(report.findings, result), report, result=result)


def broken_off(path: str, why: str, findings: tuple[Finding, ...]) -> Outcome:
    """What it did not get to may be worse than what it reported, so the task has failed."""
    message = f"{path} {why}, so it may not have checked everything."
    failure = new_finding("critical", message, path, failure=True)
    return Outcome(status="failed", why=why, findings=(failure, *findings), partial=True)


def _reported(findings: tuple[Finding, ...], result: Outcome | None) -> Outcome:
    """A linter that found something has run well. A test run in which a test failed has not."""
    outcome = result or Outcome(status="done")
    outcome = outcome.but(findings=outcome.findings + findings)
    if failed := sum(finding.failure for finding in findings):
        return outcome.but(status="failed", why=f"had {failed} failing test(s)")
    if outcome.status == "failed" and not outcome.why:
        return outcome.but(why="says in its result file that it failed")
    return outcome
