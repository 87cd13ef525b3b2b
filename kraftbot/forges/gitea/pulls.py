"""Pull requests, who may write, and git's credentials."""

import asyncio
import re
from collections.abc import Sequence

from kraftbot.engine.pulls import Pull
from kraftbot.errors import NotYet, Refused
from kraftbot.forges.gitea import wire
from kraftbot.forges.gitea.permissions import Permissions
from kraftbot.forges.gitea.repository import RepoPart
from kraftbot.forges.transport import git_credentials
from kraftbot.git.command import Remote

_UNDECIDED = "try again later"
_MERGE_PAUSES = (0.5, 1, 2, 4)
_MERGE_MUST_WAIT = re.compile("status check|approv|review|requested changes|out of date", re.I)


class GiteaPulls(RepoPart):
    async def pull(self, number: int) -> Pull:
        pull = self._pull(await self._read_pull(number))
        push = (await self._read_timeline(number)).last_push
        # Gitea shows a new head at once, and only some time later records the push and its date.
        arrived_by = push.at if push and push.head == pull.head_sha else await self._client.now()
        return pull.but(updated_at=max(pull.updated_at, arrived_by))

    async def open_pulls(self) -> Sequence[Pull]:
        # Oldest first, so that one opened meanwhile does not shift the pages.
        pulls = await self._client.all(wire.Pull, "/pulls", state="open", sort="oldest")
        return [self._pull(pull) for pull in pulls]

    async def can_write(self, login: str) -> bool:
        permissions = Permissions(self._client, self._repo.name, await self._own_login())
        return await self._writers.includes(self._repo.id, login, permissions.can_write)

    async def remote(self, url: str) -> Remote:
        if not self._client.is_ours(url):
            return Remote(url)
        return Remote(url, f"Basic {git_credentials(self._client.token)}")

    async def merge(self, number: int, head: str, method: str) -> None:
        refusal = await self._try_merge(number, head, method)
        # After each push to either branch, Gitea refuses for a moment while it looks for conflicts.
        for pause in _MERGE_PAUSES:
            if _UNDECIDED not in refusal:
                break
            await asyncio.sleep(pause)
            refusal = await self._try_merge(number, head, method)
        if _UNDECIDED in refusal:
            raise NotYet("it has conflicts, or is still being checked for them")
        if refusal:
            raise NotYet(refusal) if _MERGE_MUST_WAIT.search(refusal) else Refused(refusal)

    async def _try_merge(self, number: int, head: str, method: str) -> str:
        """Why it is not merged, if it is not."""
        body = {"Do": method, "head_commit_id": head}
        try:
            await self._client.write("POST", f"/pulls/{number}/merge", body)
        except Refused as refusal:
            return "" if (await self._read_pull(number)).merged else str(refusal)
        return ""

    def _pull(self, pull: wire.Pull) -> Pull:
        base, source, obstacle = pull.base.repo, pull.head.repo, _push_obstacle(pull)
        return Pull(
            repo=self._repo.but(name=base.full_name),
            number=pull.number,
            url=pull.html_url,
            title=pull.title,
            body=pull.body or "",
            author=wire.person(pull.user),
            state="merged" if pull.merged else "open" if pull.state == "open" else "closed",
            draft=pull.draft,
            labels=tuple(label.name for label in pull.labels or ()),
            created_at=pull.created_at,
            updated_at=pull.updated_at,
            clone_url=self._clone_url(base),
            default_branch=base.default_branch,
            base_branch=pull.base.ref,
            fetch_ref=f"refs/pull/{pull.number}/head",
            head_sha=pull.head.sha,
            head_branch=pull.head.label or pull.head.ref,
            fork_owner=_fork_owner(pull),
            push_url=self._clone_url(source) if source and not obstacle else None,
            push_obstacle=obstacle,
        )

    def _clone_url(self, repo: wire.Repository) -> str:
        # The API names the public address, and the bot may have been given one inside the network.
        return f"{self._client.site}/{repo.full_name}.git"


def _has_branch(pull: wire.Pull) -> bool:
    return pull.head.ref != f"refs/pull/{pull.number}/head"


def _fork_owner(pull: wire.Pull) -> str | None:
    source = pull.head.repo
    if source is None:
        return ""
    if source.id != pull.base.repo.id:
        return source.owner.login
    # With AGit, anyone who can read a repository opens a pull request by pushing to refs/for/main.
    # Its head is reported as the repository's own, but deserves no more trust than a fork's.
    return None if _has_branch(pull) else wire.person(pull.user).login


def _push_obstacle(pull: wire.Pull) -> str:
    source = pull.head.repo
    if source is None:
        return "the fork was deleted"
    if not _has_branch(pull):
        return "the pull request has no branch"
    if source.id != pull.base.repo.id and not (pull.allow_maintainer_edit or source.can_push):
        return "the pull request does not allow edits by maintainers"
    return ""
