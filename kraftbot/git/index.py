"""The host's own index of a tree that tasks write to.

Only plumbing that looks at the paths it is given is used here. `status`, `add`, `diff-files`
and `read-tree -u` would all open a repository that a task left inside the tree.
"""

import asyncio
import contextlib
import os
import stat
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from kraftbot.git import nofollow
from kraftbot.git.blocking import in_thread
from kraftbot.git.command import GitError, git

_PATIENCE_SECONDS = 2.0


class Index:
    def __init__(self, git_dir: Path, tree: Path, mirror: Path) -> None:
        self._git_dir, self._tree = git_dir, tree
        self._env = {
            # git starts in the tree, where a relative entry would find a task's own `git`.
            "PATH": ":".join(folder for folder in os.get_exec_path() if folder.startswith("/")),
            "GIT_WORK_TREE": str(tree),
            "GIT_OBJECT_DIRECTORY": str(mirror / "objects"),
            # check-ignore refuses this setting, and nothing else here takes a pathspec.
            "GIT_LITERAL_PATHSPECS": "0",
        }

    async def edited(self) -> list[str]:
        """Tracked paths whose files differ from the index."""
        said = await self._git("update-index", "--ignore-submodules", "--refresh", ok=(0, 1))
        return _paths(said, ": needs update\n")

    async def differences(self, commit: str) -> dict[str, bool]:
        """Paths at which the index and `commit` differ, and whether `commit` has each."""
        said = await self._git(
            "diff-index", "--cached", "--name-status", "--ignore-submodules=none", "-z", commit
        )
        fields = _paths(said)
        return {path: how != "A" for how, path in zip(fields[::2], fields[1::2], strict=True)}

    async def load(self, commit: str) -> None:
        await self._git("read-tree", "-i", "--reset", commit)

    async def clear(self, paths: Collection[str]) -> None:
        if not paths:
            return
        try:
            await in_thread(nofollow.clear, self._tree, paths)
        except PermissionError:
            await in_thread(_remove_obstacles, self._tree)
            await in_thread(nofollow.clear, self._tree, paths)

    async def write_files(self, paths: Collection[str]) -> None:
        """Write cleared paths from the index."""
        if paths:
            await self._git("checkout-index", "-f", "-u", "-z", "--stdin", stdin=_lines(paths))

    async def write_all_files(self) -> None:
        await self._git("checkout-index", "-f", "-u", "--all")

    async def addable(self, paths: Sequence[str]) -> list[str]:
        """Those of `paths` that are neither ignored nor inside a submodule."""
        if not paths:
            return []
        asked = _lines(f"./{path}" for path in paths)
        said = await self._git(
            "check-ignore", "--no-index", "-z", "--stdin", stdin=asked, ok=(0, 1)
        )
        ignored = set(_paths(said))
        wanted = [path for path in paths if f"./{path}" not in ignored]
        submodules = await self._submodules() if wanted else ()
        return [path for path in wanted if not f"{path}/".startswith(submodules)]

    async def stage(self, paths: Collection[str]) -> None:
        present = await in_thread(lambda: {p for p in paths if nofollow.is_content(self._tree, p)})
        if gone := set(paths) - present:
            await self._git("update-index", "--force-remove", "-z", "--stdin", stdin=_lines(gone))
        if present:
            await self._git(
                "update-index", "--add", "--replace", "-z", "--stdin", stdin=_lines(present)
            )

    async def write_tree(self) -> str:
        return (await self._git("write-tree")).decode().strip()

    async def _submodules(self) -> tuple[str, ...]:
        entries = (b"\0" + await self._git("ls-files", "--stage", "-z")).split(b"\x00160000 ")[1:]
        return tuple(os.fsdecode(e.partition(b"\0")[0].partition(b"\t")[2]) + "/" for e in entries)

    async def _git(self, *args: str, stdin: bytes | None = None, ok: Sequence[int] = (0,)) -> bytes:
        """Run git, and run it again if something that a task left made it fail or hang."""

        async def attempt() -> bytes:
            # We are this index's only user, so a lock is what a crash left.
            (self._git_dir / "index.lock").unlink(missing_ok=True)
            return await git(
                self._git_dir, *args, cwd=self._tree, stdin=stdin, env=self._env, ok=ok
            )

        first = asyncio.create_task(attempt())
        try:
            await asyncio.wait([first], timeout=_PATIENCE_SECONDS)
            if first.done() or not await in_thread(_remove_obstacles, self._tree):
                with contextlib.suppress(GitError, PermissionError):
                    return await first
                await in_thread(_remove_obstacles, self._tree)
        finally:
            if first.cancel():
                await asyncio.wait([first])
        return await attempt()


def _remove_obstacles(tree: Path) -> bool:
    """Unlock everything, and delete pipes: git would wait for ever on one named .gitignore."""
    tree.chmod(0o755)
    had_pipes = False
    with contextlib.suppress(nofollow.Unsafe):
        for folder, name, found in nofollow.walk(tree):
            if stat.S_ISFIFO(found.st_mode):
                os.unlink(name, dir_fd=folder)
                had_pipes = True
            else:
                nofollow.unlock(
                    folder, name, found, 0o700 if stat.S_ISDIR(found.st_mode) else 0o400
                )
    return had_pipes


def _lines(paths: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{path}\0" for path in sorted(paths)))


def _paths(said: bytes, end: str = "\0") -> list[str]:
    return os.fsdecode(said).split(end)[:-1]
