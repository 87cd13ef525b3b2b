"""A chain and its nodes."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from kraftbot.chain.errors import Invalid, hint
from kraftbot.chain.fields import Count, Duration, Env, Globs, Id, OneOrMore, Section
from kraftbot.chain.policy import Caps
from kraftbot.chain.tasks import (
    AgentTask,
    Entry,
    Group,
    Sequenced,
    Task,
    check_aside,
    check_read_only,
    check_side_by_side,
    check_unique,
)

READS_THE_BRANCH = frozenset({"mr.ci", "mr.automated_review"})


class FixLoop(Group):
    judge: Task | None = None
    """Rules before each cycle but the first on whether the loop still pays."""
    max_attempts: Count | None = None

    def _label(self) -> str:
        return "fix_loop"

    @model_validator(mode="after")
    def _judge_only_rules(self) -> Self:
        check_aside(self.judge, "fix_loop", "judge")
        if self.judge and self.judge.commits:
            raise Invalid("A judge cannot commit. Delete 'commits'.", "judge", "commits")
        return self


class ExecNode(Entry, Sequenced):
    kind: Literal["exec"]
    fix_loop: FixLoop | None = None
    on_failure: Group | None = None
    escalation: Task | None = None
    """Runs when the node is stuck, before a person is asked."""
    read_only: bool = False
    policy: Caps = Caps()

    def syncs(self) -> bool:
        return any(group and "mr.sync" in group.targets() for group in (self, self.fix_loop))

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        self.exactly_one("tasks", "steps", f"Node '{self.id}'")
        check_unique(self.steps, "steps")
        check_side_by_side(self.tasks, read_only=False)
        check_aside(self.escalation, "escalation", "escalation")
        if self.read_only and self.fix_loop:
            raise Invalid("A node with a fix_loop cannot be read_only. Delete one.", "read_only")
        for keys, task in self.written_tasks():
            if self.read_only:
                check_read_only(task, *keys)
            if isinstance(task, AgentTask) and not (task.prompt or task.skill):
                raise Invalid(f"Task '{task.id}' needs a 'prompt' or a 'skill'.", *keys)
        if self.fix_loop and self.targets() & READS_THE_BRANCH and not self.syncs():
            raise Invalid(
                "This loop measures what is on the forge, but never pushes its repairs. "
                "End the fix_loop with {id: sync, kind: forge, target: mr.sync}.",
                "fix_loop",
            )
        return self


class GateNode(Entry):
    kind: Literal["gate"]
    message: str = ""
    reject_to: Id | None = None
    """The earlier node that a rejection goes back to."""
    auto_review: Task | None = None
    """Reviews before a person is asked."""
    timeout: Duration | None = None

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        check_aside(self.auto_review, "auto_review", "auto_review")
        return self


Node = Annotated[ExecNode | GateNode, Field(discriminator="kind")]


class Filter(Section):
    authors: OneOrMore[str] = ()
    labels: OneOrMore[str] = ()
    base: OneOrMore[str] = ()
    """Base branches; * matches any text."""


class Chain(Section):
    id: Id = "pull-request"
    description: str = ""
    nodes: tuple[Node, ...]
    image: str | None = None
    """The container image that tasks run in."""
    setup: str = ""
    """A shell script that runs, with network, before the first task."""
    setup_paths: Globs | None = None
    """The files whose change runs setup again. By default, manifests and lock files."""
    env: Env = Field(default_factory=dict)
    policy: Caps = Caps()
    when: Filter = Filter()
    """Run only on pull requests that match every key."""
    unless: Filter = Filter()
    """Skip pull requests that match any key."""

    def position(self, node_id: str) -> int:
        return next(index for index, node in enumerate(self.nodes) if node.id == node_id)

    def node(self, node_id: str) -> Node:
        return self.nodes[self.position(node_id)]

    def exec_nodes(self, before: str | None = None) -> list[ExecNode]:
        nodes = self.nodes[: self.position(before)] if before else self.nodes
        return [node for node in nodes if isinstance(node, ExecNode)]

    def last_loop(self, before: str | None = None) -> ExecNode | None:
        return next((node for node in reversed(self.exec_nodes(before)) if node.fix_loop), None)

    def reject_target(self, gate: GateNode) -> str | None:
        earlier = self.exec_nodes(gate.id)
        if gate.reject_to or not earlier:
            return gate.reject_to
        return (self.last_loop(gate.id) or earlier[-1]).id

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        check_unique(self.nodes, "nodes")
        for index, node in enumerate(self.nodes):
            if not isinstance(node, GateNode) or not node.reject_to:
                continue
            earlier = [other.id for other in self.exec_nodes(node.id)]
            if node.reject_to not in earlier:
                message = (
                    f"reject_to must name an earlier exec node. {hint(node.reject_to, earlier)}"
                )
                raise Invalid(message, "nodes", index, "reject_to")
        return self
