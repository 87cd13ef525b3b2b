"""A repository, and what people do to it."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping, Sequence
from typing import Any

from kraftbot.demo.github import shapes
from kraftbot.demo.github.actions import Ci
from kraftbot.demo.github.gitstore import NO_COMMIT, Commit, Files, GitStore
from kraftbot.demo.github.pull import PullRequest
from kraftbot.demo.github.records import MAINTAINER, Protection, invalid
from kraftbot.demo.github.site import Site


class Repository:
    def __init__(self, site: Site, name: str, default_branch: str, *, private: bool) -> None:
        self.site, self.name, self.default_branch = site, name, default_branch
        self.id = site.next_id()
        self.private = private
        self.parent: Repository | None = None
        self.installation: int | None = None
        self.former_names: set[str] = set()
        self.collaborators: dict[str, str] = {}
        """Each one's role: read, triage, write, maintain or admin."""
        self.branches: dict[str, str] = {}
        self.protections: dict[str, Protection] = {}
        self.pulls: dict[int, PullRequest] = {}
        self.ci = Ci(self)
        self.git = GitStore(site.root / f"{self.id}.git", site.root / "objects", default_branch)
        self.lock = asyncio.Lock()
        """Held from reading a branch to moving it."""
        self._numbering = asyncio.Lock()
        site.repos[self.id] = self

    def __repr__(self) -> str:
        return f"<Repository {self.name}>"

    @property
    def owner(self) -> str:
        return self.name.partition("/")[0]

    @property
    def clone_url(self) -> str:
        return f"{self.site.url}/{self.name}.git"

    @property
    def deleted(self) -> bool:
        return self.id not in self.site.repos

    def role(self, login: str) -> str:
        if login == self.owner:
            return "admin"
        return self.collaborators.get(login, "none" if self.private else "read")

    async def read(self, path: str, ref: str | None = None) -> bytes | None:
        """A file at a branch or commit, or None if it is not there."""
        return await self.git.read(self._commit_at(ref), path)

    async def commits(self, ref: str | None = None) -> list[Commit]:
        """Oldest first."""
        return await self.git.log(self._commit_at(ref))

    async def commit(
        self,
        files: Files,
        message: str = "Change files",
        *,
        branch: str | None = None,
        onto: str | None = None,
        by: str | None = None,
    ) -> str:
        """Commit and push. A new branch starts at the default one; `onto` forces another parent."""
        branch, by = branch or self.default_branch, by or self._usual_author
        async with self.lock:
            parent = self._commit_at(onto or (branch if branch in self.branches else None))
            author = self.site.account(by)
            sha = await self.git.commit(parent if self.branches else None, files, message, author)
            await self.move(branch, sha, by)
        return sha

    async def force_push(self, branch: str, to: str, *, by: str | None = None) -> None:
        """Point a branch at any commit or other branch."""
        async with self.lock:
            await self.move(branch, self._commit_at(to), by or self._usual_author)

    async def delete_branch(self, branch: str, *, by: str | None = None) -> None:
        await self.force_push(branch, NO_COMMIT, by=by)

    async def fork(self, owner: str, *, organisation: bool = False) -> Repository:
        self.site.account(owner, organisation=organisation)
        name = f"{owner}/{self.name.partition('/')[2]}"
        fork = Repository(self.site, name, self.default_branch, private=self.private)
        fork.parent = self
        await fork.force_push(self.default_branch, self.branches[self.default_branch])
        return fork

    async def open_pull(
        self,
        files: Files | None = None,
        *,
        title: str = "Change files",
        body: str | None = None,
        branch: str | None = None,
        base: str | None = None,
        fork: Repository | None = None,
        by: str | None = None,
        draft: bool = False,
        labels: Sequence[str] = (),
        maintainer_can_modify: bool = True,
    ) -> PullRequest:
        """Open a pull request from `branch`, after committing `files` to it if there are any."""
        source, base = fork or self, base or self.default_branch
        branch, by = branch or f"change-{self.site.next_id() % 10**6}", by or source._usual_author
        if files is not None:
            onto = None if branch in source.branches else self.branches[base]
            await source.commit(files, title, branch=branch, onto=onto, by=by)
        async with source.lock, self._numbering:
            if branch not in source.branches:
                raise invalid(f"{source.name} has no branch {branch}")
            pull = PullRequest(self, len(self.pulls) + 1, source, branch, base, by)
            pull.title, pull.body, pull.draft, pull.labels = title, body, draft, list(labels)
            pull.maintainer_can_modify = maintainer_can_modify and fork is not None
            await pull.track_branch()
            self.pulls[pull.number] = pull
        pull.announce("opened", by)
        return pull

    def protect(
        self,
        branch: str,
        *,
        pushes: bool = False,
        signatures: bool = False,
        checks: Sequence[str] = (),
        approvals: int = 0,
    ) -> None:
        """Bind the bot by these rules. It may not push at all unless `pushes` says so."""
        self.protections[branch] = Protection(pushes or signatures, signatures, checks, approvals)

    async def rename(self, name: str) -> None:
        """Give it a new `owner/name`. The old one redirects."""
        self.former_names.add(self.name)
        self.name = name
        self.site.changed()

    async def delete(self) -> None:
        """A fork's pull requests stay open, with no repository behind their heads."""
        del self.site.repos[self.id]
        self.site.changed()

    def pulls_from(self, branch: str | None = None) -> list[PullRequest]:
        """The open pull requests whose head is here, on `branch` or on any."""
        pulls = [*self.pulls.values(), *(self.parent.pulls.values() if self.parent else ())]
        ours = (pull for pull in pulls if pull.source is self and pull.state == "open")
        return [pull for pull in ours if branch in (None, pull.branch)]

    async def move(self, branch: str, sha: str, by: str) -> None:
        """Every push ends here, with `lock` held."""
        before = self.branches.get(branch, NO_COMMIT)
        if sha == before:
            return
        await self.git.set_ref(f"refs/heads/{branch}", sha)
        if sha == NO_COMMIT:
            del self.branches[branch]
        else:
            self.branches[branch] = sha
        self.emit("push", by, shapes.push(self, branch, before, sha, by))
        for pull in self.pulls_from(branch):
            if sha == NO_COMMIT:
                await pull.close(by=by)
            else:
                await pull.track_branch()
                pull.announce("synchronize", by, before=before, after=sha)

    def emit(self, event: str, by: str, payload: Mapping[str, Any]) -> None:
        if self.installation and self.site.subscribes_to(event):
            common = {
                "repository": shapes.repository(self),
                "sender": shapes.user(self.site, by),
                "installation": shapes.node("Installation", self.installation),
            }
            self.site.deliveries.send(event, {**payload, **common})
        self.site.changed()

    @property
    def _usual_author(self) -> str:
        is_personal = self.site.account(self.owner).type == "User"
        return self.owner if self.parent and is_personal else MAINTAINER

    def _commit_at(self, ref: str | None) -> str:
        ref = ref or self.default_branch
        return self.branches.get(ref, ref)
