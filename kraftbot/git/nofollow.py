"""Files in folders that tasks can write. Nothing here follows a link or waits on a pipe."""

import contextlib
import os
import shutil
import stat
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_FILE = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
_DEEPEST = 200


class Unsafe(Exception):
    """A path is a link, is no regular file, is too large or leads out of its folder."""


def split(path: str) -> list[str]:
    parts = os.path.normpath(path).split("/")
    if parts[0] in ("", "..") or "\0" in path:
        raise Unsafe(f"{path!r} leads out of the workspace")
    return parts


def read(root: Path, path: str, limit: int) -> bytes | None:
    with _entry(root, path) as (folder, name, found):
        if found is None:
            return None
        _require_file(path, found, limit)
        try:
            with _unlocked(folder, name, found, _FILE) as fd, open(fd, "rb", closefd=False) as file:
                # A running task may have swapped it since.
                _require_file(path, os.fstat(fd), limit)
                return file.read(limit)
        except OSError as error:
            raise Unsafe(f"{path!r} cannot be read: {error.strerror}") from error


def unlink(root: Path, path: str) -> None:
    with _entry(root, path) as (folder, name, found):
        if found is not None:
            _require_file(path, found, found.st_size)
            with contextlib.suppress(FileNotFoundError):
                os.unlink(name, dir_fd=folder)


def is_content(root: Path, path: str) -> bool:
    """Whether git could store what is at `path`: a file or a link, with no link on the way."""
    with contextlib.suppress(Unsafe), _entry(root, path) as (_, _, found):
        return found is not None and (stat.S_ISREG(found.st_mode) or stat.S_ISLNK(found.st_mode))
    return False


def walk(root: Path) -> Iterator[tuple[int, str, os.stat_result]]:
    """Every entry under `root`, with its folder's descriptor. Safe while tasks run."""
    with contextlib.suppress(FileNotFoundError), _opened(os.open(root, _FOLDER)) as folder:
        yield from _walk(folder, _DEEPEST)


def clear(root: Path, paths: Iterable[str]) -> None:
    """Remove whatever is at each path or in its way, and the folders that this leaves empty.

    Only for a tree in which no task is running.
    """
    for path in paths:
        here = root
        for name in split(path):
            if not is_folder(here):
                break
            here /= name
        remove(here)
        with contextlib.suppress(OSError):
            while (here := here.parent) != root:
                here.rmdir()


def is_folder(path: Path) -> bool:
    try:
        return stat.S_ISDIR(path.lstat().st_mode)
    except FileNotFoundError:
        return False


def remove(path: Path) -> None:
    """Remove a file, link or folder that no running task can reach."""
    if not is_folder(path):
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except (OSError, RecursionError):
        # Folders that are read-only, as in Go's module cache, or nested beyond Python's stack.
        subprocess.run(["chmod", "-R", "u+rwX", path], check=False, capture_output=True)
        subprocess.run(["rm", "-rf", path], check=False, capture_output=True)
        if path.exists():
            raise


def empty(folder: Path) -> None:
    """Remove all that is in a folder of ours, if it exists. No running task may reach it."""
    with contextlib.suppress(FileNotFoundError):
        if stat.S_IMODE(folder.stat().st_mode) != 0o755:
            folder.chmod(0o755)
        for name in os.listdir(folder):  # noqa: PTH208
            remove(folder / name)


def _require_file(path: str, found: os.stat_result, limit: int) -> None:
    if stat.S_ISLNK(found.st_mode):
        raise Unsafe(f"{path!r} is a link")
    if not stat.S_ISREG(found.st_mode):
        raise Unsafe(f"{path!r} is not a regular file")
    if found.st_size > limit:
        raise Unsafe(f"{path!r} is larger than {limit} bytes")


@contextlib.contextmanager
def _entry(root: Path, path: str) -> Iterator[tuple[int, str, os.stat_result | None]]:
    """Go down to `path` one descriptor at a time, so that no rename can redirect us."""
    *parents, name = split(path)
    with contextlib.ExitStack() as stack:
        try:
            folder = stack.enter_context(_unlocked(None, str(root), root.lstat(), _FOLDER))
            for parent in parents:
                above = os.lstat(parent, dir_fd=folder)
                if stat.S_ISLNK(above.st_mode):
                    raise Unsafe(f"{path!r} leads through a link")
                folder = stack.enter_context(_unlocked(folder, parent, above, _FOLDER))
            found = os.lstat(name, dir_fd=folder)
        except (FileNotFoundError, NotADirectoryError):
            folder, found = -1, None
        except OSError as error:
            raise Unsafe(f"{path!r} cannot be reached: {error.strerror}") from error
        yield folder, name, found


def _walk(folder: int, depth: int) -> Iterator[tuple[int, str, os.stat_result]]:
    if not depth:
        raise Unsafe(f"folders are nested more than {_DEEPEST} deep")
    for name in os.listdir(folder):
        # Entries come and go under a running task.
        with contextlib.suppress(OSError):
            found = os.lstat(name, dir_fd=folder)
            yield folder, name, found
            if stat.S_ISDIR(found.st_mode):
                # Looked at again, because the caller may have changed its mode.
                with _unlocked(folder, name, os.lstat(name, dir_fd=folder), _FOLDER) as inner:
                    yield from _walk(inner, depth - 1)


def unlock(folder: int | None, name: str, found: os.stat_result, needs: int) -> None:
    """Give back permissions that a task took away. Its files are ours, so we may."""
    if found.st_mode & needs != needs:
        # Python raises these two if the entry has become a link.
        with contextlib.suppress(NotImplementedError, ValueError):
            os.chmod(name, found.st_mode & 0o777 | needs, dir_fd=folder, follow_symlinks=False)


def _unlocked(
    folder: int | None, name: str, found: os.stat_result, flags: int
) -> contextlib.AbstractContextManager[int]:
    unlock(folder, name, found, 0o500 if stat.S_ISDIR(found.st_mode) else 0o400)
    return _opened(os.open(name, flags, dir_fd=folder))


@contextlib.contextmanager
def _opened(fd: int) -> Iterator[int]:
    try:
        yield fd
    finally:
        os.close(fd)
