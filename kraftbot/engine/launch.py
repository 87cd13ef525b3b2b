"""Starting tasks, once nothing stands in their way."""

from collections.abc import Sequence

from kraftbot.chain.nodes import READS_THE_BRANCH, ExecNode
from kraftbot.chain.stages import Placed, Stage
from kraftbot.chain.tasks import AgentTask, always_commits, target_of
from kraftbot.engine import cycles, entries, limits, pushes
from kraftbot.engine.effects import Call, RunStep
from kraftbot.engine.outcomes import Outcome, Role, Suggestion
from kraftbot.engine.turn import Turn

Ended = tuple[Placed, Outcome]


def launch(turn: Turn, role: Role, stage: Stage, tasks: Sequence[Placed]) -> None:
    item = turn.item
    targets = {target_of(placed.task) for placed in tasks}
    if item.unpushed and _needs_the_branch(turn, targets):
        pushes.request(turn)
        return
    if "mr.merge" in targets and (
        entries.return_for_steers(turn) or entries.return_to_stale_gates(turn)
    ):
        return
    for placed in tasks:
        if isinstance(placed.task, AgentTask) and (reason := limits.spent_budget(turn, placed)):
            cycles.refund(turn, "budget")
            turn.stop("budget", reason)
            return
    item.news = False
    may_commit = always_commits(tasks[0].task) if role == "measure" else role != "judge"
    turn.start(
        RunStep(
            id=turn.new_id(),
            role=role,
            calls=tuple(turn.run.waits.get(p.path) or _call(turn, role, p) for p in tasks),
            commit=item.tip,
            commits=may_commit and not stage.read_only,
            read_only=stage.read_only,
        )
    )


def _needs_the_branch(turn: Turn, targets: set[str | None]) -> bool:
    if targets & {"mr.sync", "mr.merge"}:
        return True
    # A repair that failed never got to its mr.sync, and CI must not be read for another tree.
    node = turn.item.node
    return bool(targets & READS_THE_BRANCH) and isinstance(node, ExecNode) and node.syncs()


def _call(turn: Turn, role: Role, placed: Placed) -> Call:
    session = turn.run.sessions[placed.path] = turn.new_id()
    turn.emit("task_started", task=placed.path, role=role, session_id=session)
    return Call(
        path=placed.path,
        task=placed.task,
        session=session,
        started_at=turn.now,
        seconds=limits.time_cap_seconds(turn.item, placed),
        allowance=limits.allowance(turn, placed),
    )


def applicable(turn: Turn, stages: Sequence[Stage]) -> list[Stage]:
    """A task whose `paths` match nothing is as good as not there."""
    return [stage for stage in stages if stage.tasks[0].path not in turn.item.fixed_plan.unmatched]


def run_in_order(turn: Turn, role: Role, stages: Sequence[Stage]) -> Ended | None:
    """Start the group's next task. Once it has ended, return the task that speaks for it."""
    ended: list[Ended] = []
    for stage in applicable(turn, stages):
        (placed,) = stage.tasks
        outcome = turn.run.aside.get(placed.path)
        if outcome is None:
            launch(turn, role, stage, [placed])
            return None
        if not outcome.succeeded:
            # Forgetting only this one lets the group take up again where it broke off.
            del turn.run.aside[placed.path]
            return placed, outcome
        ended.append((placed, outcome))
    for placed, _ in ended:
        turn.run.aside.pop(placed.path, None)
    return max(reversed(ended), key=_weight)


def _weight(ended: Ended) -> tuple[bool, bool]:
    placed, outcome = ended
    return outcome.status == "done_with_concerns", target_of(placed.task) is None


def halt(turn: Turn, path: str, outcome: Outcome) -> None:
    """Stop for an outcome that only a person can get past."""
    if outcome.status == "needs_context":
        question = outcome.question or "it did not say what"
        turn.stop("question", f"needs_context: {question}", question=question)
    elif outcome.status == "config_error":
        turn.stop("task_config", f"config_error: {path} {outcome.why}")
    elif outcome.infrastructure:
        retry = Suggestion(action="retry", reason=outcome.why)
        turn.stop("other", f"infrastructure: {path}: {outcome.why}", retry)
    else:
        turn.stop("other", f"{outcome.status}: {path} {outcome.why}")
