"""Rerunning CI that the infrastructure broke. It spends no fix attempt."""

from kraftbot.engine.effects import RerunCi
from kraftbot.engine.inputs import CiBroke, RerunRefused
from kraftbot.engine.item import Item
from kraftbot.engine.records import BrokenRun, Rerun
from kraftbot.engine.turn import Turn, keep_last

_RERUNS_KEPT = 100


def _asked_for(item: Item, run_id: int, attempt: int) -> Rerun | None:
    matching = (
        r for r in reversed(item.reruns) if (r.run.run_id, r.run.attempt) == (run_id, attempt)
    )
    return next(matching, None)


def _automatic_reruns(item: Item, run: BrokenRun) -> int:
    same = (r for r in item.reruns if r.head == item.head.sha and r.run.lineage == run.lineage)
    return sum(rerun.asked_by is None for rerun in same)


def is_under_way(item: Item, run_id: int, attempt: int) -> bool:
    asked = _asked_for(item, run_id, attempt)
    return bool(asked and not asked.refusal)


def will_rerun(item: Item, run: BrokenRun) -> bool:
    if asked := _asked_for(item, run.run_id, run.attempt):
        return not asked.refusal
    return _automatic_reruns(item, run) < min(item.policy.ci.reruns, run.most_reruns)


def on_ci_broke(turn: Turn, broke: CiBroke) -> None:
    item = turn.item
    if broke.head != item.head.sha or item.status == "abandoned" or item.pull.state != "open":
        return
    for run in broke.runs:
        item.broken_ci = [other for other in item.broken_ci if other.lineage != run.lineage]
        if not will_rerun(item, run):
            item.broken_ci.append(run)
        elif not _asked_for(item, run.run_id, run.attempt):
            at_once = not (run.rate_limited or _automatic_reruns(item, run))
            _schedule(turn, run, turn.now + (0 if at_once else item.policy.ci.backoff))


def rerun_on_request(turn: Turn, by: str) -> bool:
    """Rerun what got no further rerun by itself, and say whether there was any."""
    broken, turn.item.broken_ci = turn.item.broken_ci, []
    for run in broken:
        _schedule(turn, run, turn.now, by)
    return bool(broken)


def _schedule(turn: Turn, run: BrokenRun, at: float, by: str | None = None) -> None:
    head = turn.item.head.sha
    keep_last(turn.item.reruns, Rerun(run=run, head=head, at=at, asked_by=by), _RERUNS_KEPT)
    turn.effects.append(RerunCi(head=head, run_id=run.run_id, attempt=run.attempt, at=at))
    turn.emit(
        "ci_rerun",
        workflow=run.name,
        run_id=run.run_id,
        attempt=run.attempt,
        evidence=run.evidence,
        by=by,
    )


def on_refused(turn: Turn, refused: RerunRefused) -> None:
    reruns = turn.item.reruns
    if rerun := _asked_for(turn.item, refused.run_id, refused.attempt):
        reruns[reruns.index(rerun)] = rerun.but(refusal=refused.why)
        turn.emit("ci_rerun_refused", workflow=rerun.run.name, why=refused.why)
