"""The chain's `setup`: before the first task, and again when what it installs from has changed."""

import contextlib
import hashlib
from collections.abc import AsyncIterator

from kraftbot.chain.globs import matcher
from kraftbot.engine.excerpts import failure_finding
from kraftbot.engine.findings import Finding
from kraftbot.engine.inputs import SideRun
from kraftbot.engine.outcomes import Outcome
from kraftbot.git import diffs
from kraftbot.sandbox.protocol import Command, Workspace
from kraftbot.tasks import sessions
from kraftbot.tasks.step import Step
from kraftbot.tasks.workspaces import Installed

MANIFESTS = (
    *("pyproject.toml", "setup.py", "setup.cfg", "Pipfile", "pylock*.toml", "environment.y*ml"),
    *("*requirements*.txt", "*requirements*.in", "*constraints*.txt", "**/requirements/*.txt"),
    *("package.json", "package-lock.json", "npm-shrinkwrap.json", "pnpm-*.yaml", ".npmrc"),
    *("go.mod", "go.sum", "go.work", "Cargo.toml", "rust-toolchain*"),
    *("Gemfile", "composer.json", "pom.xml", "*.gradle", "*.gradle.kts", "*.lock"),
)


async def open_workspace(step: Step) -> tuple[Workspace, Outcome | None]:
    """The item's workspace at the step's commit, and the outcome if its tasks cannot run."""
    item, workspaces = step.item, step.workspaces
    if not await _is_due(step, item.key, step.job.commit):
        workspace = await workspaces.open(item, step.mirror)
        await workspace.checkout(step.job.commit)
        return workspace, None
    # The base goes first, because only it may fill the download cache.
    async with on_the_base(step) as base:
        base_works = base is not None
    workspace = await workspaces.open(item, step.mirror)
    failure = await _install(step, workspace, item.key, step.job.commit)
    if failure and base_works:
        # The base may have worked only before its registry went down.
        async with on_the_base(step, afresh=True) as base:
            base_works = base is not None
    if failure and not base_works:
        workspaces.note(item.key, None)
        why = f"setup fails on the base branch too: {failure.message}"
        return workspace, Outcome(status="failed", why=why, infrastructure=True)
    # A repair runs although setup failed: mending that may be its job.
    if failure and step.job.role == "measure":
        why = "could not be set up"
        return workspace, Outcome(status="failed", why=why, findings=(failure,), partial=True)
    return workspace, None


@contextlib.asynccontextmanager
async def on_the_base(step: Step, *, afresh: bool = False) -> AsyncIterator[Workspace | None]:
    """The base workspace, set up at the merge base; None if setup fails there."""
    item, workspaces = step.item, step.workspaces
    name = workspaces.base_name(item.pull.repo.key)
    async with workspaces.base_lock(item):
        workspace = await workspaces.open(item, step.mirror, base=True)
        if afresh or await _is_due(step, name, item.merge_base):
            await _install(step, workspace, name, item.merge_base, again=afresh)
        await workspace.checkout(item.merge_base)
        last = workspaces.installed(name)
        yield None if item.chain.setup and last and last.failed_in else workspace


def recipe(step: Step) -> str:
    """Stands for all that the chain says about the tasks' surroundings."""
    chain = step.item.chain
    return hashlib.sha256(repr((chain.setup, chain.image, chain.env)).encode()).hexdigest()


async def _is_due(step: Step, name: str, commit: str) -> bool:
    chain = step.item.chain
    if not chain.setup:
        return False
    last = step.workspaces.installed(name)
    if last is None or last.recipe != recipe(step) or not await step.mirror.has(last.commit):
        return True
    if last.failed_in:
        # Every measurement tries again, but on the base only once however many tasks ask.
        just_tried = name != step.item.key and last.failed_in == step.job.id
        return step.job.role == "measure" and not just_tried
    changed = await diffs.changed_paths(step.mirror, last.commit, commit)
    watched = matcher(MANIFESTS if chain.setup_paths is None else chain.setup_paths)
    return any(map(watched, changed))


async def _install(
    step: Step, workspace: Workspace, name: str, commit: str, *, again: bool = False
) -> Finding | None:
    chain = step.item.chain
    is_own = name == step.item.key
    session = f"{step.job.id}-setup{'' if is_own else '-base'}{'-again' if again else ''}"
    await step.announce(SideRun("setup", "setup" if is_own else "setup on the base", session))
    step.workspaces.note(name, None)
    await workspace.checkout(commit)
    limits = sessions.limits(step, None)
    command = Command(sessions.shell(chain.setup), env=chain.env, network=True, limits=limits)
    ran = await sessions.run(step, workspace, session, command)
    await workspace.undo_edits()
    outcome = sessions.outcome_of(ran)
    failure = None
    if not outcome.succeeded:
        failure = failure_finding("setup", "setup", outcome.why, ran.log)
    failed_in = step.job.id if failure else None
    step.workspaces.note(name, Installed(recipe=recipe(step), commit=commit, failed_in=failed_in))
    return failure
