"""What a delivery means, in the same words for every forge.

An event is a hint. It may come late, twice or out of order, so it carries only what cannot be
read back from the forge: who did it, and what they wrote at the time.
"""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

PullAction = Literal["opened", "pushed", "reopened", "ready", "other"]
ReviewState = Literal["approved", "changes_requested", "commented"]


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class Source(_Frozen):
    forge: str
    id: int
    name: str
    installation: int | None = None


class Sender(_Frozen):
    login: str
    is_bot: bool = False


class _RepoEvent(_Frozen):
    repo: Source
    sender: Sender


class PullEvent(_RepoEvent):
    number: int


class PullChanged(PullEvent):
    type: Literal["pull_changed"] = "pull_changed"
    action: PullAction
    head_sha: str
    """Empty if there was no delivery, and the server noticed a change by itself."""
    at: float = 0
    """When it happened, by the forge's clock. Left out for `other`, so that those are alike."""
    before: str | None = None
    """The head that a push replaced, where the forge says."""


class Commented(PullEvent):
    """A new comment, never an edit."""

    type: Literal["commented"] = "commented"
    comment_id: int
    body: str
    written_at: float
    thread: int | None = None
    """For an inline comment, the id of its thread's first comment, which may be its own."""
    recovered: bool = False
    """Read back from the forge in case its delivery was lost, so it may have been read before."""


class Reviewed(PullEvent):
    """A submitted review, never an edit."""

    type: Literal["reviewed"] = "reviewed"
    review_id: int
    state: ReviewState
    body: str
    commit: str
    written_at: float


class ThreadResolved(PullEvent):
    type: Literal["thread_resolved"] = "thread_resolved"
    thread: int
    resolved: bool


class ButtonPressed(_RepoEvent):
    """A button on the bot's check. Re-run is the command `retry`."""

    type: Literal["button_pressed"] = "button_pressed"
    head_sha: str
    command: str
    number: int | None = None


class CiChanged(_RepoEvent):
    """A workflow run, check or status on a commit has finished."""

    type: Literal["ci_changed"] = "ci_changed"
    head_sha: str
    workflow_failed: bool = False
    """A workflow run ended without passing, so it may be worth a rerun."""


class DefaultBranchPushed(_RepoEvent):
    type: Literal["default_branch_pushed"] = "default_branch_pushed"


Event = Annotated[
    PullChanged
    | Commented
    | Reviewed
    | ThreadResolved
    | ButtonPressed
    | CiChanged
    | DefaultBranchPushed,
    Field(discriminator="type"),
]


class Delivery(_Frozen):
    id: str
    event: Event | None
    """None for an event that kraftbot does not use."""


class BadSignature(Exception):
    """The signature is missing or wrong."""


class Malformed(Exception):
    """The delivery is signed, but is not what the forge sends."""
