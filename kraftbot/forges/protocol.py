"""What kraftbot asks of a forge. Every call may raise `Unavailable`, `Refused` or `NotFound`."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from kraftbot.engine.pulls import Person, Pull, Repo, Writing
from kraftbot.git.command import Remote
from webhooks.events import Event


@dataclass(frozen=True)
class Identity:
    """The bot's own account."""

    login: str
    """As it stands on the bot's comments."""
    handle: str
    """What people write after an @ to mention it."""
    email: str


@dataclass(frozen=True)
class Traits:
    workflow_folders: tuple[str, ...]
    suggestions: bool
    """People can apply a suggestion block with a click."""
    body_limit: int = 65_000
    hosted: bool = True
    """False for a local checkout, which has `pulls` and nothing else."""


@dataclass(frozen=True)
class Comment:
    id: int
    author: Person
    body: str
    thread: int | None = None
    """For an inline comment, the id of its thread's first comment, which may be its own."""
    path: str | None = None
    line: int | None = None
    edited: bool = False
    """Known to have been changed since its review was submitted."""


@dataclass(frozen=True)
class Inline:
    """A comment to put on the new side of the diff."""

    path: str
    line: int
    body: str
    start_line: int | None = None


ReviewState = Literal["approved", "changes_requested", "commented", "dismissed"]


@dataclass(frozen=True)
class Review:
    id: int
    author: Person
    state: ReviewState
    body: str
    commit: str


@dataclass(frozen=True)
class Button:
    command: str
    label: str
    description: str


@dataclass(frozen=True)
class Check:
    state: Literal["queued", "running", "action_required", "success", "cancelled", "skipped"]
    title: str
    summary: str
    url: str | None = None
    buttons: tuple[Button, ...] = ()


Verdict = Literal["pending", "passed", "failed", "cancelled"]


@dataclass(frozen=True)
class Annotation:
    level: Literal["failure", "warning", "notice"]
    message: str
    title: str = ""
    path: str | None = None
    line: int | None = None


@dataclass(frozen=True)
class CiRun:
    """One thing that reports on a commit: a workflow run, another app's check, or a status."""

    kind: Literal["workflow", "check", "status"]
    id: int
    name: str
    lineage: str
    """The same for a run and for any that succeeds it, such as a workflow and its trigger."""
    verdict: Verdict
    conclusion: str = ""
    """The forge's own word, such as `timed_out` or `startup_failure`."""
    attempt: int = 1
    url: str = ""
    description: str = ""
    updated_at: float = 0


@dataclass(frozen=True)
class CiJob:
    """A part of a run that did not pass."""

    id: int
    name: str
    conclusion: str
    annotations: Sequence[Annotation] = ()
    failed_step: str | None = None
    step_times: tuple[float, float] | None = None
    """When the failed step began and ended, which locates it in the log."""
    url: str = ""


class Pulls(Protocol):
    async def pull(self, number: int) -> Pull:
        """Its `updated_at` is never earlier than the arrival of its head."""

    async def open_pulls(self) -> Sequence[Pull]: ...

    async def can_write(self, login: str) -> bool:
        """Raises `Refused`, naming the missing right, if the bot may not look that up."""

    async def remote(self, url: str) -> Remote:
        """Credentials that are good now for a pull's `clone_url` or `push_url`."""

    async def merge(self, number: int, head: str, method: str) -> None:
        """Merge exactly `head`. Harmless if it is merged already.

        Raises `NotYet` while branch protection waits for something, or if the head has moved.
        """


class Comments(Protocol):
    async def comments(self, number: int) -> Sequence[Comment]:
        """All of them, inline ones too, oldest first."""

    async def comment(self, number: int, body: str) -> int: ...

    async def edit_comment(self, comment: int, body: str, *, inline: bool = False) -> None: ...

    async def reply(self, number: int, thread: int, body: str) -> int:
        """In the thread, or where the forge cannot, in a comment that links to it."""

    async def react(self, number: int, to: Writing, id: int, *, accepted: bool) -> None: ...


class Reviews(Protocol):
    async def reviews(self, number: int) -> Sequence[Review]:
        """Submitted reviews, oldest first."""

    async def review_comments(self, number: int, review: int) -> Sequence[Comment]:
        """What the reviewer wrote in it, without anyone else's replies."""

    async def review(self, number: int, commit: str, body: str, comments: Sequence[Inline]) -> int:
        """Post one review. The forge may refuse all of it for one comment's sake."""

    async def inline_comment(self, number: int, commit: str, comment: Inline) -> int: ...

    async def open_threads(self, number: int) -> Sequence[Comment]:
        """The first comment of each thread that is neither resolved nor outdated."""

    async def set_resolved(self, number: int, threads: Sequence[int], resolved: bool) -> None:
        """Does nothing where the forge cannot, or for a thread that is gone."""


class Checks(Protocol):
    async def set_check(self, number: int, commit: str, check: Check) -> None:
        """Make the check named `kraftbot` on `commit` read so. Never leaves two pending."""


class Ci(Protocol):
    async def ci_runs(self, commit: str) -> Sequence[CiRun]:
        """The newest run of each lineage, without the bot's own check."""

    async def failed_jobs(self, run: CiRun) -> Sequence[CiJob]: ...

    def job_log(self, job: CiJob) -> AsyncIterator[bytes]:
        """The log in chunks of bounded size; nothing if there is none."""

    async def rerun(self, run_id: int, attempt: int) -> None:
        """Rerun a workflow's failed jobs, unless it is already past `attempt`."""


class Deliveries(Protocol):
    async def complete(self, event: Event) -> Sequence[Event]:
        """What a delivery stands for, with the facts that it lacked.

        That may be several events, or none. None of them holds text from a later edit.
        """

    async def missed(self, number: int, since: float) -> Sequence[Event]:
        """What can be read back of the time since then. Nothing, if the forge can redeliver."""


class RepoApi(Pulls, Comments, Reviews, Checks, Ci, Deliveries, Protocol):
    """One repository of one forge."""


class Forge(Protocol):
    @property
    def traits(self) -> Traits: ...

    async def identity(self) -> Identity: ...

    async def serves(self, repo: Repo) -> bool:
        """Whether the operator means to spend anything on this repository."""

    def pulls(self, repo: Repo) -> Pulls: ...

    def api(self, repo: Repo) -> RepoApi: ...

    async def redeliver(self, since: float) -> None:
        """Ask again for deliveries since then that never got a 2xx, oldest first."""

    async def close(self) -> None: ...
