"""Running a task again: on the same tree for flaky tests, and on the base for old findings."""

import hashlib
from dataclasses import replace
from itertools import takewhile

from kraftbot.chain.nodes import ExecNode
from kraftbot.chain.stages import measuring
from kraftbot.chain.tasks import SubprocessTask
from kraftbot.engine.effects import Call
from kraftbot.engine.inputs import SideRun
from kraftbot.sandbox.protocol import Workspace
from kraftbot.tasks import setup, subprocess
from kraftbot.tasks.step import Step
from kraftbot.tasks.subprocess import Measured
from kraftbot.values import Value

Sighting = tuple[str, int | None]
"""A finding's tag and line."""


class Baseline(Value):
    sightings: list[Sighting]
    code: int
    """How the task exited."""


async def with_retries(
    step: Step, call: Call, task: SubprocessTask, workspace: Workspace, commit: str
) -> Measured:
    """Run the task, and set aside the failed tests that pass when it runs again."""
    first = await subprocess.run(step, call, task, workspace, commit)
    if first.report is None:
        return first
    failing = first.report.failed
    for retry in range(1, task.retries + 1):
        if not failing:
            break
        again = call.but(session=f"{call.session}-retry{retry}")
        await step.announce(SideRun(call.path, "retry", again.session))
        if report := (await subprocess.run(step, again, task, workspace, commit)).report:
            failing -= report.passed
    if not (recovered := first.report.failed - failing):
        return first
    steady = tuple(finding for finding in first.report.findings if finding.tag not in recovered)
    flaky = tuple(finding for finding in first.report.findings if finding.tag in recovered)
    measured = first.counting(steady)
    return replace(measured, outcome=measured.outcome.but(flaky=flaky))


async def on_the_base(step: Step, call: Call, task: SubprocessTask) -> Baseline | None:
    """What the task reports on the merge base, or None if it cannot run there."""
    item, builds = step.item, _builds(step, call)
    facts = (item.pull.repo.key, item.merge_base, setup.recipe(step), builds, call.path, task)
    name = f"baselines/{hashlib.sha256(repr(facts).encode()).hexdigest()}.json"
    if cached := await step.blobs.get(name):
        return Baseline.model_validate_json(cached)
    async with setup.on_the_base(step) as base:
        # Another pull request may have measured it while this one waited for its turn.
        if cached := await step.blobs.get(name):
            return Baseline.model_validate_json(cached)
        if base is None or not await _build(step, call, builds, base):
            return None
        there = call.but(session=f"{call.session}-base")
        await step.announce(SideRun(call.path, "on the base", there.session))
        measured = await with_retries(step, there, task, base, item.merge_base)
        if measured.report is None:
            return None
        sightings = [(finding.tag, finding.line) for finding in measured.report.findings]
        baseline = Baseline(sightings=sightings, code=measured.code)
        await step.blobs.put(name, baseline.model_dump_json().encode())
        return baseline


def _builds(step: Step, call: Call) -> dict[str, SubprocessTask]:
    """The node's earlier tasks that may have left something which this one needs, by path.

    Without its build every test would fail on the base, and so excuse any failure of a change's.
    """
    node = step.item.node
    stages = measuring(node) if isinstance(node, ExecNode) else []
    earlier = takewhile(lambda stage: all(p.path != call.path for p in stage.tasks), stages)
    return {
        placed.path: placed.task
        for stage in earlier
        for placed in stage.tasks
        if isinstance(placed.task, SubprocessTask)
        and not (placed.task.report or placed.task.commits)
    }


async def _build(
    step: Step, call: Call, builds: dict[str, SubprocessTask], base: Workspace
) -> bool:
    for number, (path, task) in enumerate(builds.items(), 1):
        there = call.but(path=path, task=task, session=f"{call.session}-base{number}")
        await step.announce(SideRun(path, "on the base", there.session))
        measured = await subprocess.run(step, there, task, base, step.item.merge_base)
        if not measured.outcome.succeeded:
            return False
    return True
