"""The unchanging things that an item holds."""

from typing import Literal

from kraftbot.chain.loading import Rules
from kraftbot.engine.findings import Finding
from kraftbot.engine.outcomes import Status, Suggestion
from kraftbot.values import Value


class Head(Value):
    """The commit that the pull request's branch is on."""

    sha: str
    arrived_at: float
    """By the forge's clock, and no earlier than it really did."""
    trusted: bool
    """Someone with write access put it there. Otherwise it is an outsider's."""
    pusher: str | None = None
    admitted: bool = False
    """A maintainer let it run."""
    first: bool = False
    """The pull request is known never to have had another."""
    replaces: tuple[str, ...] = ()
    """Heads that our own pushes moved past, which the forge may still report for a while."""


class Plan(Value):
    """What an item fixes when it starts on a head."""

    rules: Rules
    rules_sha: str
    """The default branch's commit that the rules came from."""
    merge_base: str
    unmatched: tuple[str, ...] = ()
    """Tasks whose `paths` match no changed file."""


class Commit(Value):
    sha: str
    subject: str
    paths: tuple[str, ...]
    merge_base: str | None = None
    """For a merge of the base branch, the base's commit."""


StopKind = Literal[
    "admission", "config", "task_config", "question", "gate", "stuck", "budget", "apply", "other"
]


class Stop(Value):
    """Why the item waits for a person."""

    kind: StopKind
    reason: str
    suggestion: Suggestion | None = None
    question: str = ""
    """What a task asked. The next steer is its answer."""
    note: int = 0
    """The note that announced it."""


class Wait(Value):
    """Why the item waits for something other than a person's command."""

    on: Literal["rate_limit", "forge", "approval"]
    reason: str
    until: float


class End(Value):
    how: Literal["completed", "excluded", "abandoned", "closed"]
    reason: str = ""


class Steer(Value):
    id: int
    author: str
    text: str
    finding: str | None = None
    """The tag of the finding that it is about."""
    question: str | None = None
    """What it answers."""
    state: Literal["pending", "delivered", "set_aside"] = "pending"


class Remark(Value):
    """Something that a maintainer should know, though it holds nothing up."""

    kind: Literal["concerns", "downgrade", "question", "notice"]
    source: str
    text: str


class Offer(Value):
    """Commits that are not on the branch."""

    head: str
    merge_base: str
    commits: tuple[Commit, ...]
    standing: Literal["held", "untested", "unproven"]
    """They passed the node; nothing that runs code has tried them; or the node did not pass."""
    pushable: bool
    """`/kraft push` stands a chance."""


class Note(Value):
    """Something that needs a person, and so gets a comment of its own."""

    id: int
    kind: Literal["stop", "downgrade", "reply", "help"]
    text: str = ""
    node: str | None = None
    head: str = ""
    stop: Stop | None = None
    remarks: tuple[Remark, ...] = ()
    findings: tuple[str, ...] = ()
    """The tags that it concerns."""
    offer: Offer | None = None
    thread: int | None = None
    """Where a reply goes, if not at the end of the conversation."""


class Tracked(Value):
    """A finding across rounds, pushes and rebases."""

    occurrences: tuple[Finding, ...]
    node: str
    measured: str
    """The commit whose lines the occurrences name."""
    head: str
    """The branch's head then, and the next field its merge base."""
    merge_base: str
    gone_at: str | None = None
    """The first commit on which its task finished without reporting it."""
    came_back: bool = False
    dismissed_by: str | None = None

    @property
    def finding(self) -> Finding:
        return self.occurrences[0]

    @property
    def is_open(self) -> bool:
        return self.gone_at is None and self.dismissed_by is None


class TaskReport(Value):
    """What stays of a measuring task's last outcome."""

    status: Status
    session: str = ""
    dropped: int = 0
    omitted: int = 0
    """Findings past the most that one task may report."""
    inherited: int = 0
    flaky: int = 0
    examples: tuple[tuple[Literal["inherited", "flaky"], Finding], ...] = ()


class Attempt(Value):
    """A repair that was paid for."""

    session: str
    status: Status
    concerns: str = ""
    commits: tuple[Commit, ...] = ()
    steered: bool = False


class Round(Value):
    """One measurement, and what was done about it."""

    sha: str
    tags: tuple[str, ...]
    """Of the findings that hold the node up."""
    failed_tasks: tuple[str, ...] = ()
    fixed: tuple[str, ...] = ()
    came_back: tuple[str, ...] = ()
    verdict: str | None = None
    reasoning: str = ""
    attempt: Attempt | None = None
    autofix: Commit | None = None


class BrokenRun(Value):
    """A CI run that failed through no fault of the code."""

    run_id: int
    attempt: int
    lineage: str
    name: str
    url: str = ""
    evidence: str
    most_reruns: int = 2
    """How many reruns this kind of failure is worth."""
    rate_limited: bool = False


class Rerun(Value):
    run: BrokenRun
    head: str
    at: float
    asked_by: str | None = None
    refusal: str = ""
