"""What differs between two commits, file by file and line by line."""

import re
import tempfile
from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate

from kraftbot.git.mirror import Mirror, as_text

# Hunks are matched to files by their blobs' ids, so no quoted path ever has to be parsed.
_HEADERS = re.compile(
    rb"^(?:index (\w+)\.\.(\w+)|@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@)", re.MULTILINE
)
_MOST_PATHS_AS_ARGUMENTS = 1_000
_DIFF = ("diff-tree", "-r", "--find-renames")


@dataclass(frozen=True)
class Hunk:
    old: range
    new: range
    """Line numbers. An empty range starts at the line that follows the gap."""


@dataclass(frozen=True)
class FileChange:
    old_path: str
    path: str
    old_mode: str
    mode: str
    old_blob: str
    blob: str
    hunks: Sequence[Hunk] = ()

    def hunk_at(self, line: int) -> Hunk | None:
        """The hunk that holds this line of the new side."""
        index = self._hunks_up_to(line)
        return self.hunks[index - 1] if index and line in self.hunks[index - 1].new else None

    def old_line(self, line: int) -> int | None:
        """Where a line of the new side was, if it was there at all. Needs no context lines."""
        return None if self.hunk_at(line) else line - self._growth[self._hunks_up_to(line)]

    def _hunks_up_to(self, line: int) -> int:
        return bisect_right(self.hunks, line, key=lambda hunk: hunk.new.start)

    @cached_property
    def _growth(self) -> list[int]:
        return [0, *accumulate(len(hunk.new) - len(hunk.old) for hunk in self.hunks)]


async def changes(mirror: Mirror, old: str, new: str) -> dict[str, FileChange]:
    """The changed files by their new path, without hunks."""
    raw = await mirror.recall(*_DIFF, "--raw", "-z", old, new)
    return {change.path: change for change in _read_raw(as_text(raw))}


async def changed_paths(mirror: Mirror, old: str, new: str) -> list[str]:
    """Both names of a renamed file."""
    names = await mirror.recall("diff-tree", "-r", "--name-only", "-z", old, new)
    return as_text(names).split("\0")[:-1]


async def line_changes(
    mirror: Mirror, old: str, new: str, paths: Collection[str] | None = None, *, context: int = 0
) -> dict[str, FileChange]:
    """The changed files among `paths`, with their hunks."""
    everything = await changes(mirror, old, new)
    wanted = [change for change in everything.values() if paths is None or change.path in paths]
    if not wanted:
        return {}
    options = ("--patch", "--full-index", f"--unified={context}")
    hunks = _read_hunks(await mirror.git(*_DIFF, *options, old, new, *_pathspec(wanted)))
    return {c.path: replace(c, hunks=hunks.get((c.old_blob, c.blob), ())) for c in wanted}


async def patch(mirror: Mirror, old: str, new: str, only: Sequence[FileChange] = ()) -> str:
    """A patch for `git apply` that survives being copied out of a web page."""
    command = (*_DIFF, "--patch", "--binary", old, new, *_pathspec(only))
    data = await mirror.git(*command)
    if re.search("[\r\0\ufffd]", as_text(data)):
        with tempfile.NamedTemporaryFile(buffering=0) as all_binary:
            all_binary.write(b"* -diff\n")
            data = await mirror.git(*command, config={"core.attributesFile": all_binary.name})
    return as_text(data)


def _pathspec(files: Sequence[FileChange]) -> list[str]:
    names = {name for change in files for name in (change.old_path, change.path)}
    return ["--", *names] if len(names) <= _MOST_PATHS_AS_ARGUMENTS else []


def _read_raw(raw: str) -> Iterator[FileChange]:
    fields = iter(raw.split("\0")[:-1])
    for summary in fields:
        old_mode, mode, old_blob, blob, status = summary.removeprefix(":").split()
        old_path = next(fields)
        path = next(fields) if status.startswith("R") else old_path
        yield FileChange(old_path, path, old_mode, mode, old_blob, blob)


def _read_hunks(text: bytes) -> dict[tuple[str, str], list[Hunk]]:
    by_blobs: dict[tuple[str, str], list[Hunk]] = {}
    hunks: list[Hunk] = []
    for old_blob, blob, old_start, old_count, start, count in _HEADERS.findall(text):
        if blob:
            hunks = by_blobs[old_blob.decode(), blob.decode()] = []
        else:
            hunks.append(Hunk(_lines(old_start, old_count), _lines(start, count)))
    return by_blobs


def _lines(start: bytes, count: bytes) -> range:
    length = int(count or 1)
    first = int(start) + (length == 0)
    return range(first, first + length)
