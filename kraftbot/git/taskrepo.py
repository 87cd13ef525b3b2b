"""The `.git` that tasks use. The host writes it, and never runs git on it."""

import contextlib
import itertools
import re
import shutil
import zlib
from pathlib import Path

from kraftbot.git import nofollow
from kraftbot.git.layout import lay_out

# The index is the host's, and inside a sandbox owners and devices have other numbers.
_CONFIG = "[core]\ncheckStat = minimal\n[gc]\nauto = 0\n[maintenance]\nauto = false\n"
_OBJECT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_MOST_COMMITS = 20
_MOST_BYTES = 64 * 1024
_MOST_ENTRIES = 32


class TaskRepository:
    def __init__(self, tree: Path, mirror: Path, index: Path) -> None:
        self._tree, self._mirror, self._index = tree, mirror, index
        self._path = tree / ".git"
        self._made: tuple[str, str, object] | None = None

    def is_sound(self, commit: str, objects: str) -> bool:
        """Whether it is still just as `renew` left it."""
        return self._made == (commit, objects, self._fingerprint())

    def renew(self, commit: str, objects: str) -> None:
        """Start it afresh at `commit`. `objects` is where a task sees the mirror's objects."""
        nofollow.remove(self._path)
        lay_out(self._path, commit, _CONFIG)
        (self._path / "hooks").mkdir()
        (self._path / "objects/info/alternates").write_text(f"{objects}\n")
        shutil.copy2(self._index, self._path / "index")
        with contextlib.suppress(FileNotFoundError):
            shutil.copyfile(self._mirror / "shallow", self._path / "shallow")
        self._made = (commit, objects, self._fingerprint())

    def forget_commits(self) -> None:
        """Keep what earlier tasks committed from passing for the next one's message."""
        if self._made is None or self._made[2] != self._fingerprint():
            self._tree.chmod(0o755)
            nofollow.remove(self._path)

    def messages(self, base: str) -> list[str]:
        """What tasks wrote in their commits on top of `base`, oldest first."""
        found: list[str] = []
        with contextlib.suppress(nofollow.Unsafe, zlib.error):
            commit = self._head()
            while commit != base and _OBJECT_ID.fullmatch(commit) and len(found) < _MOST_COMMITS:
                # Only a task's own objects are here, and they are loose because gc is off.
                packed = self._read(f"objects/{commit[:2]}/{commit[2:]}")
                text = zlib.decompressobj().decompress(packed, _MOST_BYTES)
                headers, _, message = text.decode(errors="replace").partition("\n\n")
                if not headers.startswith("commit "):
                    break
                found.append(message.replace("\0", "").strip())
                commit = headers.partition("\nparent ")[2].partition("\n")[0]
        return found[::-1]

    def _head(self) -> str:
        head = self._read("HEAD").decode(errors="replace").strip()
        if head.startswith("ref: "):
            return self._read(head.removeprefix("ref: ")).decode(errors="replace").strip()
        return head

    def _read(self, path: str) -> bytes:
        return nofollow.read(self._tree, f".git/{path}", _MOST_BYTES) or b""

    def _fingerprint(self) -> object:
        if not nofollow.is_folder(self._path):
            return None
        try:
            entries = itertools.islice(nofollow.walk(self._path), _MOST_ENTRIES)
            return [(name, at.st_ino, at.st_size, at.st_ctime_ns) for _, name, at in entries]
        except OSError:
            return None
