"""What every sandbox offers. Callers never touch a workspace's disk: it may be elsewhere."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from aiohttp import web

MIB = 2**20
RESULT_LIMIT = 8 * MIB

Handler = Callable[["web.BaseRequest"], Awaitable["web.StreamResponse"]]


@dataclass(frozen=True)
class Limits:
    seconds: float = 3600
    memory_bytes: int = 4096 * MIB
    processes: int = 1024
    disk_bytes: int = 20480 * MIB
    log_bytes: int = 64 * MIB


@dataclass(frozen=True)
class Paths:
    """Where a task finds things, as the task sees them."""

    tree: str
    home: str
    inputs: str
    """A read-only folder that holds the command's `files`."""
    result: str
    """The task's result file, which it may write in place or by rename."""
    tools: str = ""
    """Holds each of the command's `tools` under its name."""
    endpoint: str = ""
    """The URL at which the command's `endpoint` answers, with no final slash."""


@dataclass(frozen=True)
class Command:
    argv: Sequence[str]
    """`argv[0]` is looked up on the task's PATH."""
    cwd: str = "."
    """Relative to the tree."""
    env: Mapping[str, str] = field(default_factory=dict)
    """Laid over what the sandbox sets: PATH, HOME, CI, a git identity and KRAFT_RESULT_PATH."""
    files: Mapping[str, bytes] = field(default_factory=dict)
    stdin: bytes = b""
    network: bool = False
    """Public addresses, through the gateway."""
    limits: Limits = Limits()
    endpoint: Handler | None = None
    """Answers, in the server, what this task alone sends to `Paths.endpoint` while it runs."""
    tools: Mapping[str, Path] = field(default_factory=dict)
    """Files and folders of the host, by name, that the task may read and run."""


class Ending(StrEnum):
    EXITED = "exited"
    NOT_STARTED = "not_started"
    TIMED_OUT = "timed_out"
    OVER_LIMIT = "over_limit"


@dataclass(frozen=True)
class Exit:
    ending: Ending
    code: int | None = None
    why: str = ""
    """For any ending but EXITED, a sentence that names the cause."""
    result: bytes | None = None
    result_fault: str = ""
    """Why a result file that exists was not read: a link, a pipe, or past RESULT_LIMIT."""
    refused: tuple[str, ...] = ()
    """The first few hosts that the gateway kept it from."""


class Output(Protocol):
    def __call__(self, chunk: bytes, *, stdout: bool) -> None:
        """Take what a task printed, as it prints it."""


@dataclass(frozen=True)
class Changes:
    tree: str
    """The changed tree. Its objects are in the mirror."""
    paths: Sequence[str]
    """What differs from the checked-out commit; empty if nothing does."""
    dropped: Sequence[str] = ()
    """Changed paths that were refused, and put back as they were."""
    message: str = ""
    """What the task wrote in its own commits, if it made any."""


class UnsafePath(Exception):
    """A path is a link, is no regular file, is too large or leads out of the workspace."""


class Workspace(Protocol):
    def paths(self, session: str) -> Paths: ...

    async def checkout(self, commit: str) -> None:
        """Make the tracked files and the task's git repository match `commit`.

        Untracked files stay, except those of a change that was begun and never taken.
        Costs next to nothing when the workspace is already there and nothing ran since.
        """

    async def run(self, session: str, command: Command, output: Output) -> Exit:
        """Run one task; several may run at once. No process outlives it, cancelled or not.

        A `session` that a crash left running is ended first. Raises `Unavailable` when the
        sandbox, and not the task, is at fault.
        """

    async def undo_edits(self) -> Sequence[str]:
        """Put tracked files back, and name those that had changed.

        Untracked files stay, and from now on never count as changes.
        """

    async def begin_change(self) -> None:
        """Say that what the next tasks do is meant for `take_changes`."""

    async def take_changes(self, refuse: Callable[[str], bool]) -> Changes:
        """Collect all that changed since `begin_change`, whether the task committed it or not."""

    async def read(self, path: str, limit: int) -> bytes | None:
        """A file of the tree, or None if there is none. Raises `UnsafePath`."""

    async def remove(self, path: str) -> None:
        """Delete a file of the tree, if it is there. Raises `UnsafePath`."""


@dataclass(frozen=True)
class WorkspaceSpec:
    name: str
    """Letters, digits and dashes. The same name opens the same files, across restarts too."""
    mirror: Path
    """The bare repository on the host that holds the commits."""
    image: str | None = None
    cache: str | None = None
    """Names a set of download caches, of which this workspace gets a private view."""
    fills_cache: bool = False
    """What it downloads is kept for later workspaces. Only for trusted commits."""


class SandboxMissing(Exception):
    """The sandbox that is needed cannot be used here. The message says how to get it."""


class Sandbox(Protocol):
    async def open(self, spec: WorkspaceSpec) -> Workspace:
        """Cheap when repeated. An open workspace holds no process or thread between tasks.

        Raises `SandboxMissing` if this sandbox can never serve `spec`, as for an unknown image.
        """

    async def discard(self, name: str) -> None:
        """End a workspace's tasks and free its disk. Harmless if there is none."""

    async def workspaces(self) -> Sequence[str]: ...

    async def close(self) -> None: ...
