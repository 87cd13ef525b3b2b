"""What the world tells the rules."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from kraftbot.engine.outcomes import Outcome
from kraftbot.engine.pulls import Person, Pull
from kraftbot.engine.records import BrokenRun, Commit, Plan


@dataclass(frozen=True)
class World:
    """The facts that are no one item's own."""

    now: float
    usd_left_today: float = float("inf")


@dataclass(frozen=True)
class Arrival:
    """A delivery's word on who put a commit on the branch."""

    sha: str
    by: Person
    can_write: bool
    at: float
    before: str | None = None
    opened: bool = False


@dataclass(frozen=True)
class PullSeen:
    pull: Pull
    read_at: float
    arrival: Arrival | None = None
    invited: bool = True
    """Something happened that should start a pull request that we did not know."""


@dataclass(frozen=True)
class Prepared:
    job: str
    plan: Plan
    removed: tuple[str, ...] = ()
    """Commits that we pushed, and that a force-push took away."""


@dataclass(frozen=True)
class Misconfigured:
    job: str
    problem: str


@dataclass(frozen=True)
class RulesChanged:
    """The default branch moved."""


@dataclass(frozen=True)
class SideRun:
    """A run that a step needed besides its tasks, and that has a log of its own."""

    task: str
    purpose: Literal["setup", "setup on the base", "retry", "on the base"]
    session_id: str


@dataclass(frozen=True)
class StepFinished:
    job: str
    outcomes: Mapping[str, Outcome]
    commit: Commit | None = None
    edited: tuple[str, ...] = ()
    """Tracked files that a step which does not commit changed. They were put back."""
    protected: tuple[str, ...] = ()
    """Protected paths whose changes were dropped."""
    held_up: float = 0
    """Seconds before the step could begin: waiting for room, or for an outage to end."""
    billed_usd: float = 0
    """The part of the agents' cost that has yet to be counted against the daily budget."""


@dataclass(frozen=True)
class Pushed:
    job: str


@dataclass(frozen=True)
class PushRefused:
    job: str
    why: str


@dataclass(frozen=True)
class Tick:
    """An alarm rang."""


@dataclass(frozen=True)
class ForgeNews:
    """CI, a review or an approval changed, so a task that waits should look again."""

    failed_head: str | None = None
    """A workflow failed on this commit."""


@dataclass(frozen=True)
class CiBroke:
    head: str
    runs: tuple[BrokenRun, ...]


@dataclass(frozen=True)
class RerunRefused:
    run_id: int
    attempt: int
    why: str


@dataclass(frozen=True)
class Command:
    verb: str
    text: str = ""
    finding: str | None = None
    """The tag of the finding in whose thread it was written."""
    implied: bool = False
    """Read from what someone did rather than typed, so it is let pass if it cannot apply."""


@dataclass(frozen=True)
class Origin:
    """Where on the pull request something was said."""

    id: str = ""
    """The same each time that it is delivered."""
    comment: int | None = None
    thread: int | None = None
    review: int | None = None
    written_at: float | None = None
    head: str | None = None
    """The commit that it was said about, where the forge records that."""
    after_note: int | None = None
    """A note of ours that was certainly posted before it."""


@dataclass(frozen=True)
class Commands:
    by: str
    commands: tuple[Command, ...]
    origin: Origin | None = None
    """None for the operator's command line."""
    barred: str = ""
    """Why the writer may not command, if they may not."""


@dataclass(frozen=True)
class Broke:
    """kraftbot itself keeps failing on this job."""

    job: str
    why: str


Input = (
    PullSeen
    | Prepared
    | Misconfigured
    | RulesChanged
    | SideRun
    | StepFinished
    | Pushed
    | PushRefused
    | Tick
    | ForgeNews
    | CiBroke
    | RerunRefused
    | Commands
    | Broke
)
