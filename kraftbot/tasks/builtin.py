"""Builtin tasks, which run on the host and execute nothing of the repository's."""

from kraftbot.engine.outcomes import Outcome
from kraftbot.engine.records import Commit
from kraftbot.git import diffs
from kraftbot.git.mirror import Conflict
from kraftbot.tasks import commits
from kraftbot.tasks.step import Step


async def update_branch(step: Step) -> tuple[Outcome, Commit | None]:
    pull, tip = step.item.pull, step.job.commit
    remote = await step.forge.pulls(pull.repo).remote(pull.clone_url)
    (base,) = await step.mirror.fetch(remote, [f"refs/heads/{pull.base_branch}"])
    if await step.mirror.is_ancestor(base, tip):
        return Outcome(status="done"), None
    try:
        tree = await step.mirror.merge(tip, base)
    except Conflict as conflict:
        why = f"could not merge {pull.base_branch}, which conflicts in {conflict}"
        return Outcome(status="failed", why=why), None
    paths = await diffs.changed_paths(step.mirror, tip, tree)
    message = f"Merge branch '{pull.base_branch}' into {pull.head_branch}"
    return Outcome(status="done"), await commits.make(step, tree, message, paths, merged=base)
