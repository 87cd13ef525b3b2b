"""The four kinds of task, and the steps and groups that they form."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from kraftbot.chain.errors import Invalid
from kraftbot.chain.fields import Argv, Count, Env, Globs, Id, RepoPath, Section
from kraftbot.chain.policy import Caps
from kraftbot.chain.severity import Severity

# These name the other parts of a node in a task's path.
_RESERVED_STEP_IDS = ("fix_loop", "on_failure", "escalation", "auto_review")


class Entry(Section):
    """What a library can hold."""

    id: Id
    extends: str | None = None
    """A library entry of the same kind to start from. Mappings merge and lists replace."""
    description: str = ""


class _Task(Entry):
    on_failure: "Group | None" = None
    """A recovery, which runs once when this task fails."""
    policy: Caps = Caps()
    env: Env = Field(default_factory=dict)
    cwd: RepoPath = "."
    network: bool = False
    """Let the task reach public addresses."""
    paths: Globs = ()
    """Run only if a changed file matches."""
    commits: bool = False
    """Commit what the task changes."""


class Report(Section):
    format: Literal["sarif", "junit", "checkstyle", "rdjson", "text", "files"]
    path: RepoPath | None = None
    """Relative to the task's cwd. Without it, the report is the standard output."""
    severities: dict[Literal["error", "warning", "note"], Severity] = Field(default_factory=dict)


class SubprocessTask(_Task):
    kind: Literal["subprocess"]
    command: Argv = ()
    """A program and its arguments, run without a shell."""
    script: str = ""
    """A shell script, which ends at its first failing command."""
    report: Report | None = None
    fix: Argv = ()
    """An auto-fixer, tried before any repair when this task finds something."""
    baseline: bool = True
    """Leave out reported findings that the base has too."""
    retries: int = Field(default=1, ge=0, le=5)
    """How often reported test failures run again, to tell the flaky ones."""

    @model_validator(mode="after")
    def _one_thing_to_run(self) -> Self:
        self.exactly_one("command", "script", f"Task '{self.id}'")
        return self


class AgentTask(_Task):
    kind: Literal["agent"]
    harness: str | None = None
    """claude, codex, gemini or the operator's own. By default, the one that has a key."""
    prompt: str = ""
    skill: str | None = None
    """A file in .kraft/skills/, or a shipped skill."""
    profile: str | None = None
    """fast, strong or deep."""
    model: str | None = None
    effort: str | None = None

    @model_validator(mode="after")
    def _one_model(self) -> Self:
        if self.profile and self.model:
            self.exactly_one("profile", "model", f"Task '{self.id}'")
        return self


class BuiltinTask(_Task):
    kind: Literal["builtin"]
    ref: Literal["kraft.update_branch"]


class ForgeTask(_Task):
    kind: Literal["forge"]
    target: Literal["mr.sync", "mr.ci", "mr.automated_review", "mr.external_approval", "mr.merge"]
    reviewer: str | None = None
    """For mr.automated_review, the review bot's login."""
    approvals: Count = 1
    """For mr.external_approval, how many maintainers must approve."""
    method: Literal["merge", "squash", "rebase"] = "merge"
    """For mr.merge."""

    @model_validator(mode="after")
    def _reviewer_is_named(self) -> Self:
        if self.target == "mr.automated_review" and not self.reviewer:
            raise Invalid("mr.automated_review needs 'reviewer', the review bot's login.")
        return self


Task = Annotated[SubprocessTask | AgentTask | BuiltinTask | ForgeTask, Field(discriminator="kind")]


def target_of(task: Task) -> str | None:
    return task.target if isinstance(task, ForgeTask) else None


def runs_in_sandbox(task: Task) -> bool:
    return isinstance(task, SubprocessTask | AgentTask)


def always_commits(task: Task) -> bool:
    return task.commits or isinstance(task, BuiltinTask)


class Step(Entry):
    tasks: tuple[Task, ...]
    """They run side by side."""
    on_failure: "Group | None" = None
    read_only: bool = False
    """Stop the item if a task changes a tracked file."""

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if self.id in _RESERVED_STEP_IDS:
            raise Invalid(f"'{self.id}' cannot be a step's id. Choose another.", "id")
        if not self.tasks:
            raise Invalid(f"Step '{self.id}' has no tasks. Add one.", "tasks")
        check_side_by_side(self.tasks, read_only=self.read_only)
        return self


class Sequenced(Section):
    """Anything that takes `tasks` or `steps`."""

    tasks: tuple[Task, ...] = ()
    steps: tuple[Step, ...] = ()

    def written_tasks(self) -> Iterator[tuple[tuple[str | int, ...], Task]]:
        """Each task, with the keys that lead to it."""
        for index, task in enumerate(self.tasks):
            yield ("tasks", index), task
        for number, step in enumerate(self.steps):
            for index, task in enumerate(step.tasks):
                yield ("steps", number, "tasks", index), task

    def targets(self) -> set[str | None]:
        return {target_of(task) for _, task in self.written_tasks()}


class Group(Sequenced):
    """Tasks that change the tree, and so run one after another."""

    def _label(self) -> str:
        return "on_failure"

    @model_validator(mode="after")
    def _one_at_a_time(self) -> Self:
        label = self._label()
        self.exactly_one("tasks", "steps", label)
        check_unique(self.tasks, "tasks")
        check_unique(self.steps, "steps")
        for keys, task in self.written_tasks():
            check_aside(task, label, *keys)
        for number, step in enumerate(self.steps):
            if step.on_failure:
                message = f"A step in {label} cannot take an on_failure. Delete it."
                raise Invalid(message, "steps", number, "on_failure")
            if len(step.tasks) > 1:
                message = f"Tasks in {label} may commit, so each needs a step of its own."
                raise Invalid(message, "steps", number, "tasks", 1)
        return self


def check_aside(task: Task | None, label: str, *keys: str | int) -> None:
    """The rules for a task that does not measure."""
    if task and task.on_failure:
        message = f"A task in {label} cannot take an on_failure. Delete it."
        raise Invalid(message, *keys, "on_failure")
    if task and target_of(task) == "mr.merge":
        raise Invalid(f"mr.merge cannot be part of {label}. Give it a node.", *keys)


def check_unique(entries: Iterable[Entry], key: str) -> None:
    seen = set()
    for index, entry in enumerate(entries):
        if entry.id in seen:
            raise Invalid(f"Two {key} have the id '{entry.id}'. Rename one.", key, index, "id")
        seen.add(entry.id)


def check_side_by_side(tasks: Sequence[Task], *, read_only: bool) -> None:
    check_unique(tasks, "tasks")
    for index, task in enumerate(tasks):
        changes_branch = always_commits(task) or target_of(task) in ("mr.sync", "mr.merge")
        if changes_branch and len(tasks) > 1:
            message = f"Task '{task.id}' changes the branch, so it needs a step of its own."
            raise Invalid(message, "tasks", index)
        if read_only:
            check_read_only(task, "tasks", index)


def check_read_only(task: Task, *keys: str | int) -> None:
    if always_commits(task) or (isinstance(task, SubprocessTask) and task.fix):
        message = f"Task '{task.id}' commits, which read_only forbids. Delete one of the two."
        raise Invalid(message, *keys)
