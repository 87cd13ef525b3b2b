"""Commits: keeping them, pushing them, offering them and setting them aside."""

from kraftbot.chain.globs import matcher
from kraftbot.chain.stages import every_task
from kraftbot.engine import cycles, ledger
from kraftbot.engine.effects import Push
from kraftbot.engine.inputs import Pushed, PushRefused
from kraftbot.engine.item import Item
from kraftbot.engine.records import Commit
from kraftbot.engine.turn import Turn, keep_last

_PUSHED_KEPT = 50
_PATHS_KEPT = 200


def keep(turn: Turn, commit: Commit) -> Commit:
    item, plan = turn.item, turn.item.fixed_plan
    # What a merge brings in from the base is no part of the pull request's change.
    if plan.unmatched and not commit.merge_base:
        tasks = (placed for node in item.chain.nodes for placed in every_task(node))
        matched = {p.path for p in tasks if any(map(matcher(p.task.paths), commit.paths))}
        item.plan = plan.but(unmatched=tuple(p for p in plan.unmatched if p not in matched))
    commit = commit.but(paths=commit.paths[:_PATHS_KEPT])
    item.unpushed.append(commit)
    turn.emit("committed", sha=commit.sha, subject=commit.subject)
    return commit


def set_aside(turn: Turn) -> None:
    item = turn.item
    if item.unpushed:
        turn.emit("commits_set_aside", commits=[commit.sha for commit in item.unpushed])
        ledger.reopen_unpushed(item)
        item.unpushed = []


def _hesitation(item: Item) -> str | None:
    if item.push_allowed == item.tip:
        return None
    if item.policy.push == "ask":
        return "the policy says to ask before pushing"
    if any(path in item.reverted_paths for commit in item.unpushed for path in commit.paths):
        return "a force-push removed an earlier repair of the same files"
    return None


def request(turn: Turn) -> None:
    """A push is due: make it, or offer the commits instead."""
    item = turn.item
    if why := item.push_obstacle or _hesitation(item):
        _offer(turn, why, pushable=True)
    else:
        turn.start(Push(id=turn.new_id(), commit=item.tip, lease=item.head.sha))


def _offer(turn: Turn, why: str, *, pushable: bool) -> None:
    cycles.refund(turn, "failed")
    turn.stop("apply", f"apply: the repair was not pushed, because {why}", pushable=pushable)


def on_pushed(turn: Turn, pushed: Pushed) -> None:
    if isinstance(job := turn.claim(pushed.job), Push):
        landed(turn, job.commit)


def on_refused(turn: Turn, refused: PushRefused) -> None:
    item = turn.item
    if not turn.claim(refused.job):
        return
    item.push_allowed = None
    turn.emit("push_refused", why=refused.why)
    if item.stop or item.paused or not item.run:
        turn.note(kind="reply", text=f"The push failed, because {refused.why}.")
    else:
        _offer(turn, refused.why, pushable=False)


def landed(turn: Turn, sha: str) -> None:
    """The branch is now on this commit of ours. It inherits the old head's standing."""
    item = turn.item
    shas = [commit.sha for commit in item.unpushed]
    count = shas.index(sha) + 1 if sha in shas else 0
    arrived, item.unpushed = item.unpushed[:count], item.unpushed[count:]
    for commit in arrived:
        keep_last(item.pushed, commit, _PUSHED_KEPT)
        if commit.merge_base and item.plan:
            item.plan = item.plan.but(merge_base=commit.merge_base)
    if item.push_allowed == sha:
        item.reverted_paths = []
    turn.emit("pushed", before=item.head.sha, head_sha=sha, commits=shas[:count])
    replaces = (*item.head.replaces[-10:], item.head.sha)
    item.head = item.head.but(sha=sha, arrived_at=int(turn.now), first=False, replaces=replaces)
    item.broken_ci = []
    if item.stop and item.stop.kind == "apply" and not item.unpushed:
        item.stop = None
