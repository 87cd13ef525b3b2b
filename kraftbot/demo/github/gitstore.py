"""A repository's git data."""

import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from kraftbot.demo.github.records import Account, Rejected
from kraftbot.git.command import GitError, git

NO_COMMIT = "0" * 40
_HUNK = re.compile(rb"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)


@dataclass(frozen=True)
class Entry:
    """A file that is not a plain one: mode 100755, a link (120000) or a submodule (160000)."""

    mode: str
    content: str | bytes


Files = Mapping[str, str | bytes | Entry | None]
"""What a commit changes, by path. None deletes."""


@dataclass(frozen=True)
class Commit:
    sha: str
    parents: tuple[str, ...]
    author: str
    email: str
    message: str


@dataclass(frozen=True)
class Hunk:
    old: range
    new: range


class GitStore:
    """A bare repository. All share one folder of objects, as a network of forks does."""

    def __init__(self, path: Path, objects: Path, default_branch: str) -> None:
        self.path = path
        (path / "refs").mkdir(parents=True)
        (objects / "pack").mkdir(parents=True, exist_ok=True)
        (path / "objects").symlink_to(objects)
        (path / "HEAD").write_text(f"ref: refs/heads/{default_branch}\n")
        (path / "config").write_text(
            "[core]\nbare = true\n[uploadpack]\nallowAnySHA1InWant = true\nallowFilter = true\n"
        )

    async def _text(self, *args: str, env: Mapping[str, str] | None = None) -> str:
        return (await git(self.path, *args, env=env)).decode(errors="surrogateescape")

    async def set_ref(self, ref: str, sha: str) -> None:
        await git(self.path, "update-ref", ref, sha)

    async def commit(self, parent: str | None, files: Files, message: str, by: Account) -> str:
        """Make a commit that no branch holds yet."""
        script = [
            b"commit refs/scratch\nmark :1\n",
            f"committer {by.login} <{by.email}> {int(time.time())} +0000\n".encode(),
            _data(message),
            f"from {parent}\n".encode() if parent else b"",
            *(_change(path, content) for path, content in files.items()),
            b"\nget-mark :1\nreset refs/scratch\n",
        ]
        sha = await git(self.path, "fast-import", "--quiet", stdin=b"".join(script))
        return sha.decode().strip()

    async def merge(self, base: str, head: str, message: str, by: Account, *, squash: bool) -> str:
        try:
            tree = (await self._text("merge-tree", "--write-tree", base, head)).strip()
        except GitError:
            raise Rejected(405, "Pull Request is not mergeable") from None
        parents = ["-p", base] if squash else ["-p", base, "-p", head]
        env = {"GIT_AUTHOR_NAME": by.login, "GIT_COMMITTER_NAME": "GitHub", "EMAIL": by.email}
        return (await self._text("commit-tree", tree, *parents, "-m", message, env=env)).strip()

    async def read(self, commit: str, path: str) -> bytes | None:
        try:
            return await git(self.path, "cat-file", "blob", f"{commit}:{path}")
        except GitError:
            return None

    async def log(self, *revisions: str) -> list[Commit]:
        """Oldest first."""
        fields = "--format=%H%n%P%n%an%n%ae%n%B"
        text = await self._text("log", "-z", "--reverse", "--topo-order", fields, *revisions, "--")
        rows = (record.split("\n", 4) for record in text.split("\0")[:-1])
        return [Commit(s, tuple(p.split()), a, e, m.rstrip("\n")) for s, p, a, e, m in rows]

    async def has_commit(self, sha: str) -> bool:
        found = await git(self.path, "cat-file", "--batch-check", stdin=f"{sha}\n".encode())
        return found.startswith(f"{sha} commit ".encode())

    async def merge_base(self, one: str, other: str) -> str:
        return (await git(self.path, "merge-base", one, other, ok=(0, 1))).decode().strip()

    async def is_ancestor(self, ancestor: str, commit: str) -> bool:
        return await self.merge_base(ancestor, commit) == ancestor

    async def changes(self, old: str, new: str) -> dict[str, str]:
        """Each changed path, with the path that it had before."""
        fields = iter((await self._text("diff", "--name-status", "-z", "-M", old, new)).split("\0"))
        changed = {}
        for status in filter(None, fields):
            before = next(fields)
            changed[next(fields) if status.startswith("R") else before] = before
        return changed

    async def hunks(self, old: str, new: str, paths: Sequence[str], context: int) -> list[Hunk]:
        diff = await git(self.path, "diff", "-M", f"-U{context}", old, new, "--", *paths)
        return [Hunk(_lines(*hunk[:2]), _lines(*hunk[2:])) for hunk in _HUNK.findall(diff)]


def _lines(start: bytes, count: bytes) -> range:
    # An empty side is numbered by the line before it.
    first = int(start) + (count == b"0")
    return range(first, first + int(count or 1))


def _bytes(content: str | bytes) -> bytes:
    return content.encode(errors="surrogateescape") if isinstance(content, str) else content


def _data(content: str | bytes) -> bytes:
    return b"data %d\n%s\n" % (len(_bytes(content)), _bytes(content))


def _change(path: str, content: str | bytes | Entry | None) -> bytes:
    quoted = b'"%s"' % b"".join(b"\\%03o" % byte for byte in _bytes(path))
    if content is None:
        return b"D %s\n" % quoted
    entry = content if isinstance(content, Entry) else Entry("100644", content)
    if entry.mode == "160000":
        return b"M 160000 %s %s\n" % (_bytes(entry.content), quoted)
    return b"M %s inline %s\n%s" % (entry.mode.encode(), quoted, _data(entry.content))
