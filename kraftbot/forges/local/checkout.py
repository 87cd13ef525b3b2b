"""The user's own repository. Its files, index and branches are read and never changed."""

import hashlib
import itertools
import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from kraftbot.engine.pulls import Repo
from kraftbot.errors import Misconfiguration

_USUAL_BASES = ("origin/HEAD", "origin/main", "origin/master", "main", "master", "trunk", "HEAD")


class NotUsable(Misconfiguration):
    """Says what is wrong with the checkout or the base."""


class Checkout:
    def __init__(self, inside: Path) -> None:
        self.root = inside
        top = self._ask("rev-parse", "--show-toplevel")
        if top is None:
            raise NotUsable(f"{inside} is not in a git checkout.")
        self.root = Path(top)

    @property
    def repo(self) -> Repo:
        id = int(hashlib.sha256(os.fsencode(self.root)).hexdigest()[:8], 16)
        return Repo(forge="local", id=id, name=f"local/{self.root.name}")

    @property
    def branch(self) -> str:
        return self._ask("symbolic-ref", "--short", "-q", "HEAD") or self.head()[:7]

    def head(self) -> str:
        if head := self._commit("HEAD"):
            return head
        raise NotUsable("This checkout has no commit yet. Make one first.")

    def subject(self) -> str:
        return self._git("log", "-1", "--format=%s")

    def base(self, ref: str | None) -> tuple[str, str]:
        """The base's name and commit."""
        for name in [ref] if ref else _USUAL_BASES:
            commit = self._commit(name)
            if commit and self._ask("merge-base", commit, "HEAD"):
                return name, commit
        raise NotUsable(f"--base {ref} names no commit that shares history with this one.")

    def edits(self) -> str | None:
        """A commit, on no branch, with the uncommitted edits to tracked files."""
        nobody = ("-c", "user.name=kraftbot", "-c", "user.email=kraftbot@localhost")
        return self._git(*nobody, "stash", "create") or None

    def untracked(self) -> list[str]:
        return self._git("ls-files", "-z", "--others", "--exclude-standard", "--directory").split(
            "\0"
        )[:-1]

    def copy_to(self, bare: Path, refs: Mapping[str, str]) -> None:
        receive = (
            "--receive-pack=git -c receive.shallowUpdate=true -c receive.autogc=false receive-pack"
        )
        refspecs = (f"+{commit}:{ref}" for ref, commit in refs.items())
        quiet = (
            "--quiet",
            "--no-verify",
            "--no-follow-tags",
            "--no-signed",
            "--no-recurse-submodules",
        )
        self._git("push", *quiet, receive, str(bare), *refspecs)

    def receive(self, bare: Path, commit: str) -> str:
        """Put a commit on a branch of its own, and name the branch."""
        self._git(
            "fetch",
            "--quiet",
            "--no-tags",
            "--no-write-fetch-head",
            "--no-recurse-submodules",
            str(bare),
            commit,
        )
        stem = f"kraftbot/{self.branch.replace('/', '-')}"
        names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
        name = next(n for n in names if self._commit(f"refs/heads/{n}") in (None, commit))
        self._git("update-ref", f"refs/heads/{name}", commit)
        return name

    def _commit(self, ref: str) -> str | None:
        return self._ask("rev-parse", "-q", "--verify", "--end-of-options", f"{ref}^{{commit}}")

    def _ask(self, *args: str) -> str | None:
        try:
            return self._git(*args)
        except NotUsable:
            return None

    def _git(self, *args: str) -> str:
        ran = subprocess.run(
            ["git", *args], cwd=self.root, capture_output=True, text=True, errors="replace"
        )
        if ran.returncode:
            raise NotUsable(f"git failed in {self.root}: {(ran.stderr or ran.stdout).strip()}")
        return ran.stdout.removesuffix("\n")
