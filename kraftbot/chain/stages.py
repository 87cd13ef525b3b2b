"""A node's tasks in the order in which they run, each with its path."""

from collections.abc import Iterator
from dataclasses import dataclass

from kraftbot.chain.nodes import ExecNode, GateNode, Node
from kraftbot.chain.tasks import Group, Task
from kraftbot.values import Value


class Placed(Value):
    path: str
    task: Task


@dataclass(frozen=True)
class Stage:
    """Tasks that run side by side."""

    path: str
    tasks: tuple[Placed, ...]
    read_only: bool = False
    on_failure: Group | None = None


@dataclass(frozen=True)
class Recovery:
    owner: str
    """The path of the task, step or node that it belongs to."""
    group: Group
    read_only: bool

    def stages(self) -> list[Stage]:
        return _one_by_one(f"{self.owner}.on_failure", self.group, self.read_only)


def measuring(node: ExecNode) -> list[Stage]:
    if node.tasks:
        return [_stage(f"{node.id}.main", node.tasks, node.read_only)]
    return [
        _stage(
            f"{node.id}.{step.id}", step.tasks, node.read_only or step.read_only, step.on_failure
        )
        for step in node.steps
    ]


def repairing(node: ExecNode) -> list[Stage]:
    return _one_by_one(f"{node.id}.fix_loop", node.fix_loop) if node.fix_loop else []


def judging(node: ExecNode) -> list[Stage]:
    return _alone(f"{node.id}.fix_loop", node.fix_loop.judge if node.fix_loop else None)


def escalating(node: ExecNode) -> list[Stage]:
    return _alone(f"{node.id}.escalation", node.escalation, node.read_only)


def reviewing(gate: GateNode) -> list[Stage]:
    return _alone(f"{gate.id}.auto_review", gate.auto_review)


def nearest_recovery(node: ExecNode, stage: Stage, placed: Placed) -> Recovery | None:
    owners = (
        (placed.path, placed.task.on_failure, stage.read_only),
        (stage.path, stage.on_failure, stage.read_only),
        (node.id, node.on_failure, node.read_only),
    )
    return next((Recovery(owner, group, ro) for owner, group, ro in owners if group), None)


def every_task(node: Node) -> Iterator[Placed]:
    if isinstance(node, GateNode):
        stages = reviewing(node)
    else:
        stages = [*measuring(node), *repairing(node), *judging(node), *escalating(node)]
        for stage in measuring(node):
            for placed in stage.tasks:
                recovery = nearest_recovery(node, stage, placed)
                stages += recovery.stages() if recovery else []
    return (placed for stage in stages for placed in stage.tasks)


def _stage(
    path: str, tasks: tuple[Task, ...], read_only: bool = False, on_failure: Group | None = None
) -> Stage:
    placed = tuple(Placed(path=f"{path}.{task.id}", task=task) for task in tasks)
    return Stage(path, placed, read_only, on_failure)


def _one_by_one(path: str, group: Group, read_only: bool = False) -> list[Stage]:
    if group.tasks:
        return [_stage(f"{path}.main", (task,), read_only) for task in group.tasks]
    return [
        _stage(f"{path}.{step.id}", step.tasks, read_only or step.read_only) for step in group.steps
    ]


def _alone(path: str, task: Task | None, read_only: bool = False) -> list[Stage]:
    return [_stage(path, (task,), read_only)] if task else []
