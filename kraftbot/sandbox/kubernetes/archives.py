"""Folders as tar files. Both functions block, and raise OSError."""

import subprocess
from pathlib import Path


def archive(file: Path, parent: Path, name: str = ".") -> None:
    _tar("--create", "--file", file, "--directory", parent, "--", name)


def extract(file: Path, folder: Path) -> None:
    _tar("--extract", "--file", file, "--directory", folder)


def _tar(*args: str | Path) -> None:
    done = subprocess.run(["tar", *args], capture_output=True, check=False)
    if done.returncode:
        raise OSError(done.stderr.decode(errors="replace")[-500:])
