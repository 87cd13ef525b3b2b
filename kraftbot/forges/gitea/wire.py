"""The fields that we read from Gitea's answers."""

from pydantic import AliasPath, Field

from kraftbot.engine.pulls import Person
from kraftbot.forges.wire import Numbered, Time
from kraftbot.values import Value


class User(Numbered):
    login: str
    email: str = ""


def person(user: User | None) -> Person:
    """Built-in accounts, such as the one that Actions run as, have negative ids."""
    return Person(login=user.login, is_bot=user.id < 0) if user else Person(login="ghost")


class Permission(Value):
    permission: str


class Team(Numbered):
    name: str
    permission: str
    code: str = Field("none", validation_alias=AliasPath("units_map", "repo.code"))


class Repository(Numbered):
    full_name: str
    owner: User
    default_branch: str
    archived: bool = False
    is_admin: bool = Field(False, validation_alias=AliasPath("permissions", "admin"))
    can_push: bool = Field(False, validation_alias=AliasPath("permissions", "push"))


class Head(Value):
    label: str
    ref: str
    """A branch's name, or the pull request's own ref if it has no branch."""
    sha: str
    repo: Repository | None


class Base(Value):
    ref: str
    repo: Repository


class Label(Value):
    name: str


class Pull(Numbered):
    number: int
    html_url: str
    title: str
    body: str | None
    user: User | None
    state: str
    draft: bool = False
    merged: bool
    labels: tuple[Label, ...] | None
    created_at: Time
    updated_at: Time
    head: Head
    base: Base
    allow_maintainer_edit: bool


class Ref(Value):
    ref: str
    sha: str = Field(validation_alias=AliasPath("object", "sha"))


class Comment(Numbered):
    user: User | None
    body: str
    created_at: Time
    updated_at: Time


class InlineComment(Comment):
    review: int = Field(validation_alias="pull_request_review_id")
    path: str
    position: int
    """The line on the new side, or 0."""
    original_position: int
    commit_id: str
    """The commit that last changed the line."""
    resolver: User | None
    html_url: str


class TimelineEntry(Comment):
    type: str
    review_id: int = 0


class Review(Numbered):
    user: User | None
    state: str
    body: str
    commit_id: str
    stale: bool
    dismissed: bool
    comments_count: int


class Status(Numbered):
    context: str
    status: str
    description: str
    target_url: str
    updated_at: Time
