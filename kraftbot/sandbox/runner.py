"""What bubblewrap, Docker and the host each add to a local workspace: a way to start a process."""

import hashlib
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Protocol

from kraftbot.sandbox.protocol import Command, Ending, Exit, Paths

Stdio = tuple[int, int, int]


@dataclass(frozen=True)
class Folders:
    """One task's folders, on the host."""

    workspace: Path
    mirror: Path
    session: str
    slot: int | None = None
    """Numbers a set of folders that one task after another uses, and that a sandbox may keep."""

    @cached_property
    def tree(self) -> Path:
        return self.workspace / "tree"

    @cached_property
    def home(self) -> Path:
        return self.workspace / "home"

    @cached_property
    def run(self) -> Path:
        """Holds `inputs`, `result`, `tmp` and whatever else ends with the task."""
        return self.workspace / "runs" / slug(self.session if self.slot is None else str(self.slot))


@dataclass(frozen=True)
class View:
    """The same folders, as the task sees them."""

    paths: Paths
    objects: str
    tmp: str


@dataclass(frozen=True)
class Job:
    folders: Folders
    command: Command
    cwd: str
    env: Mapping[str, str]


@dataclass(frozen=True)
class Running:
    wait: Callable[[], Awaitable[Exit]]
    processes: Callable[[], Sequence[str]]
    """The folder in a /proc of each of the task's processes. Blocks."""


class Runner(Protocol):
    @property
    def env(self) -> Mapping[str, str]:
        """PATH, and what else the programs on it need."""

    def view(self, folders: Folders) -> View: ...

    def start(self, job: Job, stdio: Stdio) -> AbstractAsyncContextManager[Running]:
        """On leaving, every process of the job is gone."""


def not_started(program: str, cause: str) -> Exit:
    return Exit(Ending.NOT_STARTED, why=f"{program!r} could not be started: {cause}.")


def exited(status: int) -> Exit:
    """Death by signal N is code 128 + N, as in a shell."""
    return Exit(Ending.EXITED, code=status if status >= 0 else 128 - status)


def check_workspace_name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9_-]+", name):
        raise ValueError(f"{name!r} cannot name a workspace")


def digest(text: object) -> str:
    return hashlib.sha256(str(text).encode(errors="replace")).hexdigest()[:12]


def slug(name: str) -> str:
    """A name fit for a folder or a container, and as distinct as `name`."""
    plain = re.sub(r"[^A-Za-z0-9_-]", "-", name)[:64]
    return plain if name and plain == name else f"{plain}-{digest(name)}"
