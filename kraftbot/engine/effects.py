"""What the rules ask the world to do. Each may run more than once, so each is idempotent."""

from typing import Annotated, Literal

from pydantic import Field

from kraftbot.chain.tasks import Task
from kraftbot.engine.outcomes import Role
from kraftbot.engine.pulls import Writing
from kraftbot.values import Value


class Prepare(Value):
    """Fetch the head and read the rules. Answered by `Prepared` or `Misconfigured`."""

    type: Literal["prepare"] = "prepare"
    id: str


class Allowance(Value):
    """What is left of the tightest budget that a task is under."""

    tokens: int
    usd: float


class Call(Value):
    path: str
    task: Task
    session: str
    started_at: float
    """For a task that waits on the forge, when it first began to."""
    seconds: float | None
    """Its time cap. Only a wait may have none."""
    allowance: Allowance


class RunStep(Value):
    """Run tasks side by side. Answered by `StepFinished`."""

    type: Literal["run_step"] = "run_step"
    id: str
    role: Role
    calls: tuple[Call, ...]
    commit: str
    commits: bool
    """What the step changes is kept."""
    read_only: bool = False


class Push(Value):
    """Move the branch from `lease` to `commit`. Answered by `Pushed` or `PushRefused`."""

    type: Literal["push"] = "push"
    id: str
    commit: str
    lease: str


Job = Annotated[Prepare | RunStep | Push, Field(discriminator="type")]
"""An item has at most one at a time, and drops the answer to any other."""


class Cancel(Value):
    type: Literal["cancel"] = "cancel"
    job: str


class Release(Value):
    """Free the item's workspace."""

    type: Literal["release"] = "release"


class Publish(Value):
    """Make the pull request show the item as it is."""

    type: Literal["publish"] = "publish"
    at: float = 0


class React(Value):
    type: Literal["react"] = "react"
    to: Writing
    id: int
    accepted: bool


class Alarm(Value):
    """Answered by `Tick`. It replaces any earlier one."""

    type: Literal["alarm"] = "alarm"
    at: float


class Reread(Value):
    """Answered by `PullSeen`."""

    type: Literal["reread"] = "reread"
    at: float


class SurveyCi(Value):
    """Find out why CI failed. Answered by `CiBroke` if it was the infrastructure."""

    type: Literal["survey_ci"] = "survey_ci"
    head: str


class RerunCi(Value):
    """Answered by `RerunRefused` if the forge will not."""

    type: Literal["rerun_ci"] = "rerun_ci"
    head: str
    run_id: int
    attempt: int
    at: float


Effect = Annotated[
    Prepare
    | RunStep
    | Push
    | Cancel
    | Release
    | Publish
    | React
    | Alarm
    | Reread
    | SurveyCi
    | RerunCi,
    Field(discriminator="type"),
]
