"""A work item: all that the rules know about one pull request."""

from enum import StrEnum
from typing import Literal

from pydantic import Field

from kraftbot.chain.nodes import Chain, ExecNode, GateNode, Node
from kraftbot.chain.policy import Caps, Policy
from kraftbot.chain.stages import measuring
from kraftbot.chain.tasks import target_of
from kraftbot.engine.effects import Call, Job, Prepare
from kraftbot.engine.findings import Finding
from kraftbot.engine.outcomes import Outcome, Suggestion, Usage
from kraftbot.engine.pulls import Pull
from kraftbot.engine.records import (
    BrokenRun,
    Commit,
    End,
    Head,
    Note,
    Plan,
    Remark,
    Rerun,
    Round,
    Steer,
    Stop,
    TaskReport,
    Tracked,
    Wait,
)
from kraftbot.values import State

ItemStatus = Literal[
    "queued", "active", "waiting", "needs_human", "paused", "completed", "abandoned"
]


class Phase(StrEnum):
    MEASURE = "measuring"
    RECOVER = "recovering"
    DECIDE = "judging"
    REPAIR = "repairing"
    ESCALATE = "escalating"
    FINISH = "pushing"
    GATE = "at the gate"


class Loop(State):
    """What a person's retry, steer, rejection or push makes fresh."""

    attempts: int = 0
    seconds: float | None = None
    """The wall clock, which has not started while this is None."""
    repaired: list[tuple[str, ...]] = Field(default_factory=list)
    """The tags that each of the latest repairs set out to fix, for the stuck checks."""


class NodeRecord(State):
    """What lasts of a node from one entry into it to the next."""

    passed: Literal["passed", "downgraded", "skipped"] | None = None
    loop: Loop = Field(default_factory=Loop)
    rounds: list[Round] = Field(default_factory=list)
    tasks: dict[str, TaskReport] = Field(default_factory=dict)
    remarks: list[Remark] = Field(default_factory=list)
    escalations: int = 0
    auto_rejections: int = 0
    approved_head: str | None = None
    approved_by: str = ""


class NodeRun(State):
    """One entry into a node."""

    node: str
    phase: Phase
    measured: str
    """The commit that `outcomes` are about."""
    outcomes: dict[str, Outcome] = Field(default_factory=dict)
    aside: dict[str, Outcome] = Field(default_factory=dict)
    """The outcomes so far of the repair, judge, recovery, escalation or review under way."""
    aside_commits: list[Commit] = Field(default_factory=list)
    sessions: dict[str, str] = Field(default_factory=dict)
    """Each task's latest session."""
    waits: dict[str, Call] = Field(default_factory=dict)
    """Forge tasks that have started and have no answer yet."""
    recovered: list[str] = Field(default_factory=list)
    """Whose on_failure has been used, the one under way last."""
    fixers_tried: list[str] = Field(default_factory=list)
    cycles: int = 0
    cycle: int = 0
    """The number of the cycle under way."""
    carried_steers: list[int] = Field(default_factory=list)
    suggestion: Suggestion | None = None
    """From the last task that ran."""
    recovery_suggestion: Suggestion | None = None
    violation: str = ""
    """What a read_only step changed."""
    stuck_reason: str = ""
    downgraded: bool = False
    deadline: float | None = None


class Item(State):
    pull: Pull
    head: Head
    created_at: float
    updated_at: float
    read_at: float = 0
    """When `pull` was asked for, so that an older answer never replaces it."""
    last_push_at: float = 0
    decided_at: float = 0
    """When a person last passed a node."""
    switched_at: float = 0
    """When the latest pause or resume was written."""
    serial: int = 0

    dormant: bool = False
    """Older than the installation: it waits for a push or a `/kraft start`."""
    run_as_draft: bool = False
    admitted_at_serial: int = 0
    """The serial when a maintainer last admitted a head, or 0 if none ever has."""
    paused: bool = False
    stop: Stop | None = None
    wait: Wait | None = None
    end: End | None = None
    job: Job | None = None
    alarm: float | None = None
    news: bool = False
    """The forge told us something while the job was already looking at it."""
    rate_limit_waits: int = 0

    plan: Plan | None = None
    caps: Caps = Caps()
    nodes: dict[str, NodeRecord] = Field(default_factory=dict)
    run: NodeRun | None = None

    unpushed: list[Commit] = Field(default_factory=list)
    pushed: list[Commit] = Field(default_factory=list)
    reverted_paths: list[str] = Field(default_factory=list)
    """Files that a pushed repair changed and a force-push changed back."""
    push_allowed: str | None = None
    """The commit that a maintainer said to push."""

    findings: dict[str, Tracked] = Field(default_factory=dict)
    steers: list[Steer] = Field(default_factory=list)
    notes: list[Note] = Field(default_factory=list)
    spent: dict[str, Usage] = Field(default_factory=dict)
    """By task path."""
    reruns: list[Rerun] = Field(default_factory=list)
    broken_ci: list[BrokenRun] = Field(default_factory=list)
    """Runs on this head that get no further rerun unless a person asks."""
    heard: list[str] = Field(default_factory=list)
    turned_away: list[str] = Field(default_factory=list)

    @property
    def key(self) -> str:
        return self.pull.repo.item_key(self.pull.number)

    @property
    def name(self) -> str:
        return f"{self.pull.repo.name}#{self.pull.number}"

    @property
    def tip(self) -> str:
        """The commit that tasks run on."""
        return self.unpushed[-1].sha if self.unpushed else self.head.sha

    @property
    def held_as_draft(self) -> bool:
        """A node that has begun is finished first."""
        return self.pull.draft and not (self.run_as_draft or self.run)

    @property
    def status(self) -> ItemStatus:
        if self.end:
            return "completed" if self.end.how in ("completed", "excluded") else "abandoned"
        if self.paused:
            return "paused"
        if self.stop:
            return "needs_human"
        if self.wait:
            return "waiting"
        return "queued" if self.job is None or isinstance(self.job, Prepare) else "active"

    @property
    def reason(self) -> str | None:
        if self.end:
            return self.end.reason or None
        if self.paused:
            return "paused by a maintainer"
        if hold := self.stop or self.wait:
            return hold.reason
        if self.dormant:
            return "opened before kraftbot saw it; waits for a push or a start"
        return (
            "a draft; waits until it is ready"
            if self.status == "queued" and self.held_as_draft
            else None
        )

    @property
    def question(self) -> str | None:
        return (self.stop.question or None) if self.stop else None

    @property
    def fixed_plan(self) -> Plan:
        assert self.plan, "only an item that has started is asked for its plan"
        return self.plan

    @property
    def merge_base(self) -> str:
        """Of the tip, which an unpushed merge may have moved."""
        merged = [commit.merge_base for commit in self.unpushed if commit.merge_base]
        return merged[-1] if merged else self.fixed_plan.merge_base

    @property
    def chain(self) -> Chain:
        return self.fixed_plan.rules.chain

    @property
    def policy(self) -> Policy:
        return self.plan.rules.policy if self.plan else Policy()

    @property
    def node(self) -> Node | None:
        return self.chain.node(self.run.node) if self.run else None

    @property
    def waiting_gate(self) -> GateNode | None:
        node = self.node
        return node if isinstance(node, GateNode) and not self.end else None

    @property
    def total_spent(self) -> Usage:
        return sum(self.spent.values(), Usage())

    @property
    def pending_steers(self) -> list[Steer]:
        return [steer for steer in self.steers if steer.state == "pending"]

    @property
    def open_findings(self) -> list[Finding]:
        tracked = self.findings.values()
        return [finding for entry in tracked if entry.is_open for finding in entry.occurrences]

    @property
    def push_obstacle(self) -> str | None:
        """Why not even a maintainer's word would get commits pushed."""
        pull = self.pull
        if self.policy.push == "never":
            return "the policy says push: never"
        if pull.fork_owner is None and pull.head_branch == pull.default_branch:
            return "kraftbot never pushes to the default branch"
        return None if pull.push_url else pull.push_obstacle or "the forge does not allow it"

    def record(self, node_id: str) -> NodeRecord:
        return self.nodes.get(node_id) or NodeRecord()

    def on_branch(self, sha: str) -> bool:
        return all(commit.sha != sha for commit in self.unpushed)

    def only_merge_remains(self) -> bool:
        """Everything has passed for this head, but for a final mr.merge."""
        node, run = self.node, self.run
        if not (run and isinstance(node, ExecNode)) or self.unpushed or self.pending_steers:
            return False
        last = measuring(node)[-1].tasks[0]
        is_final = node.id == self.chain.nodes[-1].id and target_of(last.task) == "mr.merge"
        return is_final and last.path in run.sessions
