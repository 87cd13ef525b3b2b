"""A folder of files that tasks work on, and the host's knowledge of what they did to it.

The index never forgets a file before that file is gone from disk, so after a crash at any point
a checkout can start over from whatever the index says.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from kraftbot.git import listing
from kraftbot.git.blocking import in_thread
from kraftbot.git.index import Index
from kraftbot.git.layout import lay_out
from kraftbot.git.taskrepo import TaskRepository

# As many as there are cores, which git uses only for a large checkout.
_CONFIG = "[checkout]\nworkers = 0\n"


@dataclass(frozen=True)
class Taken:
    tree: str
    paths: list[str]
    dropped: list[str]
    message: str


class Worktree:
    """One caller at a time, and none while a task runs."""

    def __init__(self, git_dir: Path, tree: Path, mirror: Path) -> None:
        self._git_dir, self._tree = git_dir, tree
        self._index = Index(git_dir, tree, mirror)
        self._repository = TaskRepository(tree, mirror, git_dir / "index")
        self._listing = git_dir / "listing"
        self._changing = git_dir / "changing"
        self._messages: list[str] = []
        # What spares work. A restart forgets it, and so assumes the worst.
        self._indexed: str | None = None
        self._indexed_tree: str | None = None
        self._touched = True

    @property
    def commit(self) -> str | None:
        try:
            return self._indexed or (self._git_dir / "HEAD").read_text().strip() or None
        except FileNotFoundError:
            return None

    async def checkout(self, commit: str) -> None:
        if self._indexed is None:
            await in_thread(self._lay_out, commit)
        if self._changing.exists():
            await self._abandon_change()
        await self._match(commit)

    def touch(self) -> None:
        """Say that the files may no longer match the commit."""
        self._touched = True

    def before_task(self, objects: str) -> None:
        """Give the next task a sound repository. Blocks."""
        self.touch()
        self._tree.chmod(0o755)
        commit = self._checked_out()
        if not self._repository.is_sound(commit, objects):
            if self._changing.exists():
                self._messages += self._repository.messages(commit)
            self._repository.renew(commit, objects)

    async def undo_edits(self) -> list[str]:
        self._changing.unlink(missing_ok=True)
        return await self._match(self._checked_out())

    async def begin_change(self) -> None:
        if self._changing.exists():
            return
        await self._match(self._checked_out())
        await in_thread(self._open_change)

    async def changed_paths(self) -> list[str]:
        """Those that `take_changes` would choose among."""
        edited, added = await self._edited_and_added()
        return sorted({*edited, *added})

    async def take_changes(self, refuse: Callable[[str], bool]) -> Taken:
        commit = self._checked_out()
        edited, added = await self._edited_and_added()
        message = await in_thread(self._message, commit)
        changed = {*edited, *added}
        dropped = {path for path in changed if refuse(path)}
        await self._index.clear(dropped)
        await self._index.write_files(dropped.intersection(edited))
        if kept := changed - dropped:
            self._indexed = None
            await self._index.stage(kept)
        tree, paths = await self._staged(commit)
        self._changing.unlink(missing_ok=True)
        self._touched = bool(changed)
        return Taken(tree, paths, sorted(dropped), message)

    def _checked_out(self) -> str:
        if commit := self.commit:
            return commit
        raise RuntimeError(f"nothing is checked out in {self._tree}")

    def _lay_out(self, commit: str) -> None:
        self._tree.mkdir(parents=True, exist_ok=True)
        lay_out(self._git_dir, commit, _CONFIG)

    async def _match(self, commit: str) -> list[str]:
        """Make the index and the tracked files match `commit`, and name what did not."""
        changed: list[str] = []
        if self._indexed != commit:
            empty = not (self._git_dir / "index").exists()
            changed = await self._move(commit, empty=empty)
            self._touched &= not empty
        if self._touched:
            edited = await self._index.edited()
            await self._index.clear(edited)
            await self._index.write_files(edited)
            changed += edited
        self._touched = False
        return sorted(changed)

    async def _move(self, commit: str, *, empty: bool) -> list[str]:
        differences = {} if empty else await self._index.differences(commit)
        touched, self._touched = self._touched, True
        self._indexed = self._indexed_tree = None
        await self._index.clear(differences)
        await self._index.load(commit)
        if empty:
            await self._index.write_all_files()
        await self._index.write_files([path for path, kept in differences.items() if kept])
        await in_thread((self._git_dir / "HEAD").write_text, f"{commit}\n")
        self._indexed, self._touched = commit, touched
        return list(differences)

    def _open_change(self) -> None:
        listing.update(self._tree, self._listing)
        self._messages = []
        self._repository.forget_commits()
        self._changing.touch()

    async def _abandon_change(self) -> None:
        self.touch()
        await self._index.clear(await in_thread(self._added))
        self._changing.unlink()

    async def _edited_and_added(self) -> tuple[list[str], list[str]]:
        edited = await self._index.edited()
        return edited, await self._index.addable(await in_thread(self._added))

    def _added(self) -> list[str]:
        # With no listing to compare with, every leftover would pass for new.
        before = listing.load(self._listing) if self._changing.exists() else {}
        return listing.added(self._tree, before) if before else []

    def _message(self, commit: str) -> str:
        return "\n\n".join(filter(None, [*self._messages, *self._repository.messages(commit)]))

    async def _staged(self, commit: str) -> tuple[str, list[str]]:
        if self._indexed != commit:
            return await self._index.write_tree(), sorted(await self._index.differences(commit))
        self._indexed_tree = self._indexed_tree or await self._index.write_tree()
        return self._indexed_tree, []
