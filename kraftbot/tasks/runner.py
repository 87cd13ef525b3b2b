"""Running one step: its workspace, its tasks side by side, and what becomes of their changes."""

import asyncio
import time
from collections.abc import Coroutine
from typing import Any, Protocol

from kraftbot.chain.tasks import AgentTask, BuiltinTask, ForgeTask, SubprocessTask, runs_in_sandbox
from kraftbot.engine.effects import Call
from kraftbot.engine.inputs import StepFinished
from kraftbot.engine.outcomes import Outcome
from kraftbot.git.mirror import printable
from kraftbot.sandbox.protocol import SandboxMissing, Workspace
from kraftbot.tasks import attribution, builtin, commits, forge, sessions, setup, subprocess
from kraftbot.tasks.step import Step

# Work that was broken off is no repair, and is not kept.
_KEEPS_CHANGES = ("done", "done_with_concerns", "failed", "needs_context")


class Agents(Protocol):
    @property
    def available(self) -> bool:
        """Some harness has a key."""

    async def run(self, step: Step, call: Call, task: AgentTask, workspace: Workspace) -> Outcome:
        """Keeps `step.metered` up to date while it runs."""


async def run_step(step: Step, agents: Agents) -> StepFinished:
    job = step.job
    if any(runs_in_sandbox(call.task) for call in job.calls):
        try:
            return await _run_in_workspace(step, agents)
        except SandboxMissing as missing:
            return _same_for_all(
                step, Outcome(status="config_error", why=f"has no sandbox: {missing}")
            )
    if isinstance(job.calls[0].task, BuiltinTask):
        outcome, commit = await builtin.update_branch(step)
        return StepFinished(job.id, {job.calls[0].path: outcome}, commit)
    return StepFinished(job.id, await _run_all(step, agents, None))


def interrupted(step: Step) -> StepFinished:
    """Tells the rules only what the step has cost, since it answers no job."""
    outcomes = {path: Outcome(status="paused", usage=used) for path, used in step.metered.items()}
    return StepFinished("", outcomes, billed_usd=step.uncounted_usd)


async def _run_in_workspace(step: Step, agents: Agents) -> StepFinished:
    job = step.job
    workspace, setup_failure = await setup.open_workspace(step)
    if setup_failure:
        return _same_for_all(step, setup_failure)
    if job.commits:
        await workspace.begin_change()
    outcomes = await _run_all(step, agents, workspace)
    billed = step.uncounted_usd
    first = outcomes[job.calls[0].path]
    if not job.commits:
        edited = await workspace.undo_edits()
        return StepFinished(job.id, outcomes, edited=printable(edited), billed_usd=billed)
    if first.status not in _KEEPS_CHANGES:
        return StepFinished(job.id, outcomes, billed_usd=billed)
    commit, protected = await commits.take(step, workspace, first)
    return StepFinished(job.id, outcomes, commit, protected=printable(protected), billed_usd=billed)


def _same_for_all(step: Step, outcome: Outcome) -> StepFinished:
    return StepFinished(step.job.id, {call.path: outcome for call in step.job.calls})


async def _run_all(step: Step, agents: Agents, workspace: Workspace | None) -> dict[str, Outcome]:
    calls = step.job.calls
    outcomes = await _side_by_side([_run_task(step, agents, call, workspace) for call in calls])
    return {call.path: outcome for call, outcome in zip(calls, outcomes, strict=True)}


async def _side_by_side(work: list[Coroutine[Any, Any, Outcome]]) -> list[Outcome]:
    try:
        async with asyncio.TaskGroup() as group:
            running = [group.create_task(each) for each in work]
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
    return [each.result() for each in running]


async def _run_task(step: Step, agents: Agents, call: Call, workspace: Workspace | None) -> Outcome:
    match call.task, workspace:
        case ForgeTask() as task, _:
            return await forge.run(step, call, task)
        case AgentTask() as task, workspace if workspace:
            outcome = await agents.run(step, call, task, workspace)
        case SubprocessTask() as task, workspace if workspace and step.job.role == "measure":
            outcome = await attribution.measure(step, call, task, workspace)
        case SubprocessTask() as task, workspace if workspace:
            outcome = (await subprocess.run(step, call, task, workspace)).outcome
        case _:
            raise AssertionError("a builtin task is alone in its step, and needs no workspace")
    outcome = sessions.with_repository_paths(outcome, workspace.paths(call.session).tree)
    outcome = await sessions.keep_summary(step, workspace, call.session, outcome)
    return outcome.but(ended_at=time.time())
