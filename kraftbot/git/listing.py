"""Finding the files that a change added, by listing the tree before and after.

`git status` could do this, but it reads any `.git` that it meets, through whatever links.
"""

import contextlib
import marshal
import os
import time
from collections.abc import Iterator
from pathlib import Path

CACHE_FOLDERS = frozenset(
    {
        *("__pycache__", ".venv", ".tox", ".nox", ".eggs", ".hypothesis"),
        *(".pytest_cache", ".mypy_cache", ".ruff_cache", ".import_linter_cache"),
        *("node_modules", ".nyc_output", ".turbo", ".parcel-cache", ".gradle"),
    }
)
CACHE_FILES = (
    *("*.py[co]", "*.egg-info/", ".coverage", ".coverage.*", "htmlcov/"),
    *(".eslintcache", "*.tsbuildinfo"),
)
# A folder that holds one of these is a repository, a virtual environment or a cache.
_FOREIGN = frozenset({".git", "pyvenv.cfg", "CACHEDIR.TAG"})
# File systems stamp coarsely: a folder that changed this recently may change again unnoticed.
_SETTLED_NS = 1_100_000_000

Folder = tuple[int, str, list[str]]
"""When it last changed (0 if too lately to tell), its files joined by "/", and its folders."""
Listing = dict[str, Folder | None]
"""By path, with a final "/". A foreign folder is None."""


def load(file: Path) -> Listing:
    try:
        listing: Listing = marshal.loads(file.read_bytes())
    except (FileNotFoundError, EOFError, ValueError):
        return {}
    return listing


def update(tree: Path, file: Path) -> None:
    before = load(file)
    now = dict(_scan(tree, before))
    if now != before:
        file.unlink(missing_ok=True)
        file.write_bytes(marshal.dumps(now))


def added(tree: Path, before: Listing) -> list[str]:
    foreign = tuple(path for path, folder in before.items() if folder is None)
    paths: list[str] = []
    for path, folder in _scan(tree, before):
        old = before.get(path)
        if folder is None or folder is old or path.startswith(foreign):
            continue
        names = set(folder[1].split("/")) - set(old[1].split("/") if old else ())
        paths += (path + name for name in names if name)
    return sorted(paths)


def _scan(tree: Path, before: Listing) -> Iterator[tuple[str, Folder | None]]:
    pending, root = [""], str(tree)
    while pending:
        path = pending.pop()
        try:
            folder = _list(f"{root}/{path}", before.get(path), top=not path)
        except OSError:
            folder = None
        yield path, folder
        if folder:
            pending += (f"{path}{name}/" for name in folder[2])


def _list(path: str, old: Folder | None, *, top: bool) -> Folder | None:
    changed = os.lstat(path).st_ctime_ns
    if old and old[0] == changed:
        return old
    settled = time.time_ns() - changed > _SETTLED_NS
    files: list[str] = []
    folders: list[str] = []
    with os.scandir(path) as entries:
        for entry in entries:
            if entry.name in _FOREIGN and not top:
                return None
            with contextlib.suppress(OSError):
                if entry.name != ".git" and entry.name not in CACHE_FOLDERS:
                    (folders if entry.is_dir(follow_symlinks=False) else files).append(entry.name)
    return changed if settled else 0, "/".join(files), folders
