"""The fields that we read from GitHub's REST answers."""

from pydantic import Field

from kraftbot.engine.pulls import Person
from kraftbot.forges.wire import Numbered, Time
from kraftbot.values import Value


class User(Value):
    login: str = ""
    """Empty for an enterprise, which may own an App."""
    type: str = "User"


def person(user: User | None) -> Person:
    """A deleted account comes as null."""
    return Person(login=user.login, is_bot=user.type == "Bot") if user else Person(login="ghost")


class App(Numbered):
    slug: str = ""
    owner: User | None = None


class Installation(Numbered):
    suspended_at: Time | None = None


class Token(Value):
    token: str = Field(repr=False)
    expires_at: Time


class Delivery(Numbered):
    guid: str
    event: str
    action: str | None = None
    delivered_at: Time
    status_code: int


class Permission(Value):
    permission: str


class Repository(Numbered):
    full_name: str
    owner: User
    clone_url: str
    default_branch: str


class Head(Value):
    ref: str
    sha: str
    repo: Repository | None


class Base(Value):
    ref: str
    repo: Repository


class Label(Value):
    name: str


class Pull(Value):
    number: int
    html_url: str
    title: str
    body: str | None
    user: User | None
    state: str
    draft: bool = False
    labels: tuple[Label, ...]
    created_at: Time
    updated_at: Time
    merged_at: Time | None
    head: Head
    base: Base
    maintainer_can_modify: bool | None = None
    """Lists leave it out."""


class Comment(Numbered):
    user: User | None
    body: str | None = None
    created_at: Time
    path: str | None = None
    line: int | None = None
    in_reply_to_id: int | None = None
    pull_request_review_id: int | None = None


class Review(Numbered):
    node_id: str
    user: User | None
    state: str
    body: str | None
    commit_id: str | None


class Output(Value):
    title: str | None = None
    summary: str | None = None


class CheckRun(Numbered):
    name: str
    status: str
    conclusion: str | None
    external_id: str | None
    html_url: str | None
    details_url: str | None
    started_at: Time | None
    completed_at: Time | None
    output: Output
    app: App | None


class Annotation(Value):
    path: str
    start_line: int | None
    annotation_level: str | None
    title: str | None
    message: str | None


class Status(Numbered):
    context: str
    state: str
    description: str | None
    target_url: str | None
    updated_at: Time


class WorkflowRun(Numbered):
    name: str | None = None
    path: str
    workflow_id: int
    event: str
    status: str | None
    conclusion: str | None
    run_attempt: int = 1
    html_url: str
    updated_at: Time


class Step(Value):
    name: str
    conclusion: str | None
    started_at: Time | None = None
    completed_at: Time | None = None


class Job(Numbered):
    name: str
    conclusion: str | None
    html_url: str | None
    check_run_url: str
    completed_at: Time | None
    steps: tuple[Step, ...] = ()
