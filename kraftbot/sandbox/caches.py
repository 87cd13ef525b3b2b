"""Download caches. Every workspace has a copy of its own, so none can spoil another's."""

import asyncio
import os
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import structlog

from kraftbot.git import nofollow
from kraftbot.git.blocking import in_thread
from kraftbot.sandbox.runner import slug

log = structlog.get_logger()

_FOLDER = ".downloads"
_VARIABLES = {
    "PIP_CACHE_DIR": "pip",
    "UV_CACHE_DIR": "uv",
    "POETRY_CACHE_DIR": "poetry",
    "npm_config_cache": "npm",
    "pnpm_config_store_dir": "pnpm",
    "YARN_GLOBAL_FOLDER": "yarn-berry",
    "GOMODCACHE": "go",
    # Go finds an entry by a hash of its inputs, and keeps no failed test.
    "GOCACHE": "go-build",
    "CARGO_HOME": "cargo",
}
# For pnpm up to 10 and Yarn 1. npm warns of them, so only tasks that can download get them.
# YARN_CACHE_FOLDER would do for Yarn 1, but makes later ones ignore a cache that is committed.
_BORROWED_FROM_NPM = {"npm_config_store_dir": "pnpm", "npm_config_cache_folder": "yarn"}


def cache_variables(home: str, *, network: bool) -> dict[str, str]:
    tools = _VARIABLES | _BORROWED_FROM_NPM if network else _VARIABLES
    return {
        **{name: f"{home}/{_FOLDER}/{tool}" for name, tool in tools.items()},
        # HOME and the tree are separate mounts, and uv warns each time that it cannot link.
        "UV_LINK_MODE": "copy",
        # Poetry would put environments in its cache, and they are no downloads.
        "POETRY_VIRTUALENVS_PATH": f"{home}/.cache/pypoetry/virtualenvs",
    }


def has_downloads(home: Path) -> bool:
    return os.path.lexists(home / _FOLDER)


class Caches:
    """Both methods are for a `home` in which no task is running."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def lend(self, name: str, home: Path) -> None:
        """Give `home` a copy of the shared cache, unless it has downloads already."""
        shared, own = self._root / slug(name), home / _FOLDER
        if shared.exists() and not has_downloads(home):
            async with self._locks[name]:
                await in_thread(_copy, shared, own, home.with_name("copying"))

    async def keep(self, name: str, home: Path, since_ns: int) -> None:
        """Make `home`'s downloads the shared cache, if it has downloaded anything of late."""
        shared, own = self._root / slug(name), home / _FOLDER
        if await in_thread(_has_news, own, since_ns):
            async with self._locks[name]:
                self._root.mkdir(exist_ok=True)
                await in_thread(_copy, own, shared, home.with_name("copying"))


def _has_news(folder: Path, since_ns: int) -> bool:
    try:
        entries = nofollow.walk(folder)
        return nofollow.is_folder(folder) and any(e.st_ctime_ns >= since_ns for *_, e in entries)
    except (OSError, nofollow.Unsafe):
        return False


def _copy(source: Path, target: Path, scratch: Path) -> None:
    """`target` is never seen half made. A cache only saves time, so failing is no error."""
    share_blocks = ["--reflink=auto"] if sys.platform == "linux" else []
    nofollow.remove(scratch)
    scratch.mkdir()
    try:
        copy = ["cp", "-a", *share_blocks, str(source), str(scratch / "new")]
        subprocess.run(copy, check=True, capture_output=True)
        if target.exists():
            target.rename(scratch / "old")
        (scratch / "new").rename(target)
    except (OSError, subprocess.CalledProcessError) as error:
        log.warning("cache_not_copied", source=str(source), error=str(error))
    nofollow.remove(scratch)
