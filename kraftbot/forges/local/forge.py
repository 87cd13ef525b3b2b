"""A checkout's branch as a pull request. The mirror is its own remote, so pushes end there."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from kraftbot.chain.loading import FOLDER
from kraftbot.engine.pulls import Person, Pull, Repo
from kraftbot.errors import Refused
from kraftbot.forges.local.checkout import Checkout
from kraftbot.forges.protocol import Identity, Pulls, RepoApi, Traits
from kraftbot.git.command import Remote
from kraftbot.git.mirror import Mirror, as_text

_IDENTITY = Identity("kraftbot", "kraftbot", "kraftbot@localhost")
# The same files then make the same commit, which is how a run knows that it may go on.
_TIMELESS = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "kraftbot"), ("EMAIL", _IDENTITY.email), ("DATE", "@0 +0000"))
}
_SOURCE, _RULES, _BASE, _RUN = (f"refs/heads/{name}" for name in ("source", "rules", "base", "run"))


class LocalForge:
    traits = Traits((".github/workflows/", ".gitea/workflows/"), suggestions=False, hosted=False)

    def __init__(self, checkout: Checkout, mirror: Mirror) -> None:
        self._checkout, self._mirror = checkout, mirror

    async def stage(self, base: str, edits: str | None, rule_files: Mapping[str, bytes]) -> bool:
        """Copy what is to be run into the mirror, and say whether the last run had the same."""
        await self._mirror.make_sound()
        before = await self._line("for-each-ref", _SOURCE, _RULES, _BASE)
        head = self._checkout.head()
        self._checkout.copy_to(self._mirror.path, {_SOURCE: edits or head, _BASE: base})
        if edits:
            head = await self._commit(f"{edits}^{{tree}}", head, "Uncommitted changes")
            await self._mirror.git("update-ref", _SOURCE, head)
        rules = await self._commit(await self._tree_with(head, rule_files), head, "Rules")
        await self._mirror.git("update-ref", _RULES, rules)
        return before == await self._line("for-each-ref", _SOURCE, _RULES, _BASE)

    async def rewind(self) -> None:
        await self._mirror.git("update-ref", _RUN, _SOURCE)

    async def repaired(self) -> str | None:
        """The last of the repairs that held, if any did."""
        source, run = (await self._line("rev-parse", _SOURCE, _RUN)).split()
        return None if run == source else run

    async def identity(self) -> Identity:
        return _IDENTITY

    async def serves(self, repo: Repo) -> bool:
        return True

    def pulls(self, repo: Repo) -> Pulls:
        return self

    def api(self, repo: Repo) -> RepoApi:
        raise Refused("a local checkout has no conversation and no CI")

    async def redeliver(self, since: float) -> None:
        """Nothing is ever delivered."""

    async def close(self) -> None:
        """Nothing is held open."""

    async def pull(self, number: int) -> Pull:
        url = str(self._mirror.path)
        return Pull(
            repo=self._checkout.repo,
            number=number,
            title=self._checkout.subject(),
            author=Person(login="you"),
            clone_url=url,
            default_branch="rules",
            base_branch="base",
            fetch_ref=_RUN,
            head_sha=await self._line("rev-parse", _RUN),
            head_branch="run",
            push_url=url,
        )

    async def open_pulls(self) -> Sequence[Pull]:
        return []

    async def can_write(self, login: str) -> bool:
        return True

    async def remote(self, url: str) -> Remote:
        return Remote(url)

    async def merge(self, number: int, head: str, method: str) -> None:
        raise Refused("a local run merges nothing")

    async def _line(
        self, *args: str, env: Mapping[str, str] | None = None, stdin: bytes | None = None
    ) -> str:
        return as_text(await self._mirror.git(*args, env=env, stdin=stdin)).strip()

    async def _commit(self, tree: str, parent: str, message: str) -> str:
        return await self._line("commit-tree", tree, "-p", parent, "-m", message, env=_TIMELESS)

    async def _tree_with(self, commit: str, rule_files: Mapping[str, bytes]) -> str:
        """The commit's tree, with these files as its .kraft/."""
        nothing = "0" * len(commit)
        entries = [
            f"0 {nothing}\t{old.path}\0" for old in await self._mirror.entries(commit, FOLDER)
        ]
        for path, data in rule_files.items():
            blob = await self._line("hash-object", "-w", "--stdin", stdin=data)
            entries.append(f"100644 {blob}\t{path}\0")
        with tempfile.TemporaryDirectory() as scratch:
            index = {"GIT_INDEX_FILE": str(Path(scratch, "index"))}
            await self._line("read-tree", commit, env=index)
            await self._line(
                "update-index", "-z", "--index-info", env=index, stdin="".join(entries).encode()
            )
            return await self._line("write-tree", env=index)
