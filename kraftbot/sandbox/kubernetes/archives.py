"""Folders as tar files. Each function blocks, and raises OSError."""

import os
import stat
import subprocess
from pathlib import Path

from kraftbot.sandbox.runner import digest


def archive(file: Path, parent: Path, name: str = ".") -> None:
    _tar("--create", "--file", file, "--directory", parent, "--", name)


def extract(file: Path, folder: Path) -> None:
    _tar("--extract", "--file", file, "--directory", folder)


def fingerprint(root: Path) -> str:
    """By its files' paths, sizes and times, which copies out of one image agree on."""
    found = {path: path.lstat() for path in (root, *root.rglob("*")) if os.path.lexists(path)}
    # A folder's size depends on the file system.
    files = {str(path): at for path, at in found.items() if not stat.S_ISDIR(at.st_mode)}
    return digest(sorted((path, at.st_size, at.st_mtime_ns) for path, at in files.items()))


def _tar(*args: str | Path) -> None:
    done = subprocess.run(["tar", *args], capture_output=True, check=False)
    if done.returncode:
        raise OSError(done.stderr.decode(errors="replace")[-500:])
