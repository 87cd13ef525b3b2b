"""The plain things that the stand-in remembers."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]

MAINTAINER = "maya"
"""Who acts when nobody is named. She may write to every repository but forks."""


class Rejected(Exception):
    """What GitHub would answer to something that it does not allow."""

    def __init__(
        self, status: int, message: str, *errors: str, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(": ".join([message, *errors]))
        self.status, self.message, self.errors = status, message, errors
        self.headers = dict(headers or {})


def not_found() -> Rejected:
    return Rejected(404, "Not Found")


def invalid(error: str) -> Rejected:
    return Rejected(422, "Validation Failed", error)


@dataclass
class Account:
    id: int
    login: str
    type: str

    @property
    def email(self) -> str:
        return f"{self.id}+{self.login}@users.noreply.github.com"


@dataclass
class App:
    id: int
    slug: str
    owner: str
    permissions: dict[str, str] = field(default_factory=dict)
    events: list[str] = field(default_factory=list)

    @property
    def login(self) -> str:
        return f"{self.slug}[bot]"


@dataclass
class Token:
    installation: int
    repositories: Sequence[int] | None
    """None for all of the installation's."""
    permissions: Mapping[str, str]
    expires_at: float


@dataclass
class Protection:
    """The rules of one branch."""

    pushes: bool = False
    signatures: bool = False
    checks: Sequence[str] = ()
    approvals: int = 0


@dataclass(frozen=True)
class Note:
    """An inline comment that is yet to be posted."""

    path: str
    line: int
    body: str
    start_line: int | None = None
    side: str = "RIGHT"


@dataclass(eq=False)
class Comment:
    id: int
    author: str
    body: str
    review: int | None = None
    reactions: list[str] = field(default_factory=list)
    """The bot's, such as `+1`."""
    edits: int = 0
    created_at: float = field(default_factory=time.time)


@dataclass(eq=False)
class Thread:
    note: Note
    commit: str
    line: int | None
    """Where its last line is at the head, or None once it is outdated."""
    comments: list[Comment] = field(default_factory=list)
    resolved: bool = False

    @property
    def id(self) -> int:
        return self.comments[0].id

    @property
    def body(self) -> str:
        return self.comments[0].body

    @property
    def path(self) -> str:
        return self.note.path

    @property
    def start_line(self) -> int | None:
        if self.line is None or self.note.start_line is None:
            return None
        return self.line - (self.note.line - self.note.start_line)


@dataclass(eq=False)
class Review:
    id: int
    author: str
    state: str
    body: str
    commit: str
    threads: list[Thread] = field(default_factory=list)
    reactions: list[str] = field(default_factory=list)
    created_at: float = field(default_factory=time.time)


@dataclass(frozen=True)
class Annotation:
    message: str
    path: str = ".github"
    """GitHub's placeholder for an annotation about no file."""
    line: int = 1
    level: str = "failure"
    title: str = ""


@dataclass(eq=False)
class CheckRun:
    id: int
    app: App
    name: str
    head_sha: str
    status: str = "queued"
    conclusion: str | None = None
    external_id: str = ""
    details_url: str = ""
    title: str | None = None
    summary: str | None = None
    actions: list[Json] = field(default_factory=list)
    annotations: Sequence[Annotation] = ()
    updated_at: float = field(default_factory=time.time)

    @property
    def state(self) -> str:
        """Its conclusion, or its status until it has one."""
        return self.conclusion or self.status

    @property
    def buttons(self) -> list[str]:
        """The identifiers of those that show, which none does before the run completes."""
        return [action["identifier"] for action in self.actions] if self.conclusion else []


@dataclass
class Status:
    id: int
    sha: str
    context: str
    state: str
    description: str | None
    url: str | None
    created_at: float = field(default_factory=time.time)


@dataclass
class Exchange:
    """One request to the API or to git, and its answer."""

    method: str
    path: str
    """Without Enterprise Server's prefix."""
    query: Mapping[str, str]
    headers: Mapping[str, str] = field(repr=False)
    is_git: bool = False
    body: Any = None
    status: int = 0
    """0 if it was cut off."""
    answer: Any = field(default=None, repr=False)
    injected: bool = False
    """A fault answered in the handler's place."""
    at: float = field(default_factory=time.time)

    def __str__(self) -> str:
        return f"{self.method} {self.path}"

    @property
    def is_write(self) -> bool:
        """Whether it asks to change something that people see."""
        if self.path == "/graphql":
            return isinstance(self.body, dict) and "mutation" in self.body.get("query", "")
        return self.method != "GET" and not self.path.endswith(("access_tokens", "upload-pack"))
