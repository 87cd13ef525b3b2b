"""One bare copy of each repository, which only the host ever writes to."""

import asyncio
import contextlib
import hashlib
import os
import shutil
from collections import OrderedDict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kraftbot.errors import Unavailable
from kraftbot.git.command import GitError, Remote, git

_STALL_SECONDS = "60"
_ANSWERS_KEPT = 256
_LARGEST_ANSWER_KEPT = 256 * 1024
_EXISTS = ("cat-file", "-e")

Answers = OrderedDict[tuple[str, ...], bytes]


def as_text(data: bytes) -> str:
    return data.decode(errors="replace")


def printable(paths: Sequence[str]) -> tuple[str, ...]:
    """A file's name need not be UTF-8, but all that we store must be."""
    return tuple(as_text(os.fsencode(path)) for path in paths)


def remote_config(remote: Remote) -> dict[str, str]:
    config = {"http.lowSpeedLimit": "1", "http.lowSpeedTime": _STALL_SECONDS}
    if remote.authorization:
        config[f"http.{remote.url}.extraHeader"] = f"Authorization: {remote.authorization}"
    return config


def _local_name(ref: str) -> str:
    """A name of our own, since `a` and `a/b` cannot both be refs."""
    return f"refs/fetched/{hashlib.sha256(ref.encode()).hexdigest()[:24]}"


@dataclass(frozen=True)
class Author:
    name: str
    email: str


@dataclass(frozen=True)
class TreeEntry:
    path: str
    mode: str
    blob: str


@dataclass(eq=False)
class _Order:
    refs: Sequence[str]
    commits: list[str] = field(default_factory=list)
    """Of each ref, once they are fetched."""


class Conflict(Exception):
    def __init__(self, paths: Sequence[str]) -> None:
        super().__init__(", ".join(paths))


class Mirror:
    def __init__(self, path: Path, answers: Answers | None = None) -> None:
        self.path = path
        self._answers = OrderedDict() if answers is None else answers
        self._writing = asyncio.Lock()
        self._orders: list[_Order] = []
        self._is_sound = False

    async def git(self, *args: str, **options: Any) -> bytes:
        return await git(self.path, *args, **options)

    async def recall(self, *args: str) -> bytes:
        """For a command about commit ids, whose answer never changes."""
        answer = self._answers.get((str(self.path), *args))
        return self._keep(await self.git(*args) if answer is None else answer, *args)

    def _keep(self, answer: bytes, *args: str) -> bytes:
        question = (str(self.path), *args)
        self._answers.pop(question, None)
        if len(answer) < _LARGEST_ANSWER_KEPT:
            self._answers[question] = answer
        if len(self._answers) > _ANSWERS_KEPT:
            self._answers.popitem(last=False)
        return answer

    async def _line(self, *args: str, **options: Any) -> str:
        return as_text(await self.git(*args, **options)).strip()

    async def fetch(self, remote: Remote, refs: Sequence[str]) -> list[str]:
        """Bring these refs up to date, and return the commit of each."""
        order = _Order(refs)
        self._orders.append(order)
        try:
            async with self._writing:
                # Callers who wait share one fetch. If it fails, each tries with their own refs.
                waiting = [each for each in self._orders if not each.commits]
                if not order.commits and len(waiting) > 1:
                    with contextlib.suppress(Unavailable):
                        await self._fetch(remote, waiting)
                if not order.commits:
                    await self._fetch(remote, [order])
                return order.commits
        finally:
            self._orders.remove(order)

    async def _fetch(self, remote: Remote, orders: Sequence[_Order]) -> None:
        names = {ref: _local_name(ref) for order in orders for ref in order.refs}
        refspecs = (f"+{ref}:{name}" for ref, name in names.items())
        quiet = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-auto-maintenance")
        await self.make_sound()
        try:
            await self.git(
                "fetch", *quiet, "--", remote.url, *refspecs, config=remote_config(remote)
            )
        except GitError as error:
            self._is_sound = False
            raise Unavailable(f"the repository could not be fetched: {error.stderr}") from None
        found = (await self._line("rev-parse", *names.values())).split()
        commits = dict(zip(names, found, strict=True))
        for commit in found:
            self._keep(b"", *_EXISTS, commit)
        for order in orders:
            order.commits = [commits[ref] for ref in order.refs]

    async def make_sound(self) -> None:
        if not self._is_sound:
            await asyncio.to_thread(self._clear_locks)
            await self.git("init", "--quiet", "--bare", "--template=")
            self._is_sound = True

    def _clear_locks(self) -> None:
        """A crash leaves git's locks behind, and nobody else writes refs here."""
        self.path.mkdir(parents=True, exist_ok=True)
        for lock in (*self.path.glob("*.lock"), *self.path.glob("refs/**/*.lock")):
            lock.unlink(missing_ok=True)

    async def has(self, commit: str) -> bool:
        try:
            await self.recall(*_EXISTS, commit)
        except GitError:
            return False
        return True

    async def merge_base(self, one: str, other: str) -> str | None:
        return await self._line("merge-base", one, other, ok=(0, 1)) or None

    async def is_ancestor(self, earlier: str, later: str) -> bool:
        return await self.merge_base(earlier, later) == earlier

    async def lost_from(self, head: str, commits: Collection[str]) -> list[str]:
        """Those of which `head` has neither the commit itself nor a rebased copy."""
        if not commits:
            return []
        outside = await self._line("rev-list", "--ignore-missing", *commits, f"^{head}")
        return [
            commit
            for commit in commits
            if commit in outside
            and (await self._line("cherry", head, commit, f"{commit}^")).startswith("+")
        ]

    async def entries(self, commit: str, *within: str) -> list[TreeEntry]:
        listing = as_text(await self.git("ls-tree", "-r", "-z", commit, "--", *within))
        rows = (row.partition("\t") for row in listing.split("\0")[:-1])
        return [TreeEntry(path, facts[:6], facts.rpartition(" ")[2]) for facts, _, path in rows]

    async def paths(self, commit: str) -> list[str]:
        listing = await self.recall("ls-tree", "-r", "-z", "--name-only", commit)
        return as_text(listing).split("\0")[:-1]

    async def blobs(self, ids: Collection[str]) -> dict[str, bytes]:
        if not ids:
            return {}
        batch = await self.git("cat-file", "--batch", stdin="\n".join(ids).encode() + b"\n")
        contents, position = {}, 0
        while position < len(batch):
            start = batch.index(b"\n", position) + 1
            id, _, size = batch[position:start].decode().split()
            contents[id] = batch[start : start + int(size)]
            position = start + int(size) + 1
        return contents

    async def files(
        self, commit: str, *within: str, suffixes: tuple[str, ...]
    ) -> Mapping[str, bytes]:
        """The contents of regular files, by path."""
        entries = await self.entries(commit, *within)
        wanted = [e for e in entries if e.mode.startswith("100") and e.path.endswith(suffixes)]
        contents = await self.blobs({entry.blob for entry in wanted})
        return {entry.path: contents[entry.blob] for entry in wanted}

    async def commit(self, tree: str, parents: Sequence[str], message: str, author: Author) -> str:
        options = [option for parent in parents for option in ("-p", parent)]
        identity = {"user.name": author.name, "user.email": author.email}
        return await self._line(
            "commit-tree", tree, *options, stdin=message.encode(), config=identity
        )

    async def merge(self, ours: str, theirs: str) -> str:
        """The merged tree. Raises `Conflict`."""
        options = ("--write-tree", "--name-only", "--no-messages", "-z")
        try:
            return as_text(await self.git("merge-tree", *options, ours, theirs)).split("\0")[0]
        except GitError as error:
            if error.code != 1 or not error.stdout:
                raise
            raise Conflict(list(filter(None, as_text(error.stdout).split("\0")[1:]))) from None

    async def pack(self, commit: str, parents: Sequence[str]) -> bytes:
        """All that a copy which has the parents lacks of this commit."""
        wanted = "".join([f"{commit}\n", *(f"^{parent}\n" for parent in parents)])
        return await self.git("pack-objects", "--revs", "--stdout", "-q", stdin=wanted.encode())

    async def unpack(self, pack: bytes) -> None:
        await self.git("unpack-objects", "-q", stdin=pack)

    async def tidy(self) -> None:
        async with self._writing:
            await self.git(
                "gc", "--auto", "--quiet", config={"gc.auto": "2000", "gc.autoDetach": "false"}
            )

    async def delete(self) -> None:
        async with self._writing:
            self._is_sound = False
            self._answers.clear()
            await asyncio.to_thread(shutil.rmtree, self.path)


class Mirrors:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._open: dict[str, Mirror] = {}
        self._answers: Answers = OrderedDict()

    def of(self, repo_key: str) -> Mirror:
        if repo_key not in self._open:
            self._open[repo_key] = Mirror(self._root / f"{repo_key}.git", self._answers)
        return self._open[repo_key]

    def on_disk(self) -> list[str]:
        return [path.stem for path in self._root.glob("*.git")]
