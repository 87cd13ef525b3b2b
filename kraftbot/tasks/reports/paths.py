"""From the paths that tools print to paths in the repository."""

import posixpath
import re
from functools import cached_property
from urllib.parse import unquote

from kraftbot.tasks.reports.model import ReportContext

_FILE_URI = re.compile(r"file:(?://[^/]*)?(/.*)", re.IGNORECASE)
_ELSEWHERE = re.compile(r"[A-Za-z][\w+.-]*:/")  # Another scheme, or a Windows drive.
_CONTROL = re.compile(r"[\x00-\x1f]")
_LONGEST = 4096


class Paths:
    def __init__(self, context: ReportContext) -> None:
        self._root = posixpath.normpath(context.tree).rstrip("/") + "/"
        self._cwd = posixpath.join(self._root, context.cwd)
        self._files = frozenset(context.files)
        self._mention = re.compile(rf"(?<![\w./-])(?:file://)?{re.escape(self._root)}")

    def resolve(self, printed: str) -> str | None:
        """The repository path, whether or not it is tracked. None if it lies outside the tree."""
        path = _as_path(printed)
        if path is None:
            return None
        from_cwd = self._inside(self._cwd, path)
        if from_cwd in self._files or path.startswith(("/", "../")):
            return from_cwd
        # Some tools count from the project's root, and others from a source folder or a package.
        if path in self._files:
            return path
        return self._by_suffix.get(path) or from_cwd

    def tracked(self, printed: str) -> str | None:
        path = self.resolve(printed)
        return path if path in self._files else None

    def relative(self, text: str) -> str:
        """The text without the checkout's location, which differs between the base and a head."""
        return self._mention.sub("", text)

    def _inside(self, folder: str, path: str) -> str | None:
        absolute = posixpath.normpath(posixpath.join(folder, path))
        return absolute.removeprefix(self._root) if absolute.startswith(self._root) else None

    @cached_property
    def _by_suffix(self) -> dict[str, str | None]:
        """Each ending of a tracked path under `cwd`; None where several files share it."""
        folder = self._inside(self._cwd, ".")
        index: dict[str, str | None] = {}
        for file in self._files:
            if folder is None or file.startswith(f"{folder}/"):
                parts = file.split("/")
                for suffix in ("/".join(parts[at:]) for at in range(1, len(parts))):
                    index[suffix] = None if suffix in index else file
        return index


def _as_path(printed: str) -> str | None:
    uri = _FILE_URI.fullmatch(printed)
    path = (unquote(uri[1]) if uri else printed).strip().replace("\\", "/")
    if not 0 < len(path) <= _LONGEST or _ELSEWHERE.match(path) or _CONTROL.search(path):
        return None
    return posixpath.normpath(path)
