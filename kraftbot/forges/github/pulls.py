"""Pull requests, who may write, and git's credentials."""

import re
from collections.abc import Sequence
from urllib.parse import quote

from kraftbot.engine.pulls import Pull, Repo
from kraftbot.errors import NotFound, NotYet, Refused, Unavailable
from kraftbot.forges.github import wire
from kraftbot.forges.github.repository import RepoPart
from kraftbot.forges.transport import git_credentials
from kraftbot.git.command import Remote

_MERGE_MUST_WAIT = re.compile("status check|approv|review|conversation|was modified", re.IGNORECASE)


class GitHubPulls(RepoPart):
    async def pull(self, number: int) -> Pull:
        return _pull(self._repo, await self._read_pull(number))

    async def open_pulls(self) -> Sequence[Pull]:
        """A list does not say whether a fork allows edits, so only `pull` knows that obstacle."""
        # Oldest first, so that one opened meanwhile does not shift the pages.
        pulls = await self._client.all(wire.Pull, "/pulls", state="open", direction="asc")
        return [_pull(self._repo, pull) for pull in pulls]

    async def can_write(self, login: str) -> bool:
        return await self._shared.writers.includes(self._repo.id, login, self._is_writer)

    async def remote(self, url: str) -> Remote:
        if not self._client.addresses.is_web(url):
            return Remote(url)
        return Remote(url, f"Basic {git_credentials(await self._token.secret())}")

    async def merge(self, number: int, head: str, method: str) -> None:
        body = {"sha": head, "merge_method": method}
        try:
            await self._client.write("PUT", f"/pulls/{number}/merge", body)
        except Refused as refusal:
            if (await self._read_pull(number)).merged_at:
                return
            # Another merge got in between, and GitHub asks us to try again.
            if "Base branch was modified" in str(refusal):
                raise Unavailable(str(refusal)) from refusal
            if _MERGE_MUST_WAIT.search(str(refusal)):
                raise NotYet(str(refusal)) from refusal
            raise

    async def _is_writer(self, login: str) -> bool:
        path = f"/collaborators/{quote(login, safe='')}/permission"
        try:
            return (await self._client.get(wire.Permission, path)).permission in ("admin", "write")
        except NotFound:
            return False


def _pull(repo: Repo, pull: wire.Pull) -> Pull:
    base, source = pull.base.repo, pull.head.repo
    is_fork = source is None or source.id != base.id
    obstacle = _fork_obstacle(pull) if is_fork else ""
    return Pull(
        repo=repo.but(name=base.full_name),
        number=pull.number,
        url=pull.html_url,
        title=pull.title,
        body=pull.body or "",
        author=wire.person(pull.user),
        state="merged" if pull.merged_at else "open" if pull.state == "open" else "closed",
        draft=pull.draft,
        labels=tuple(label.name for label in pull.labels),
        created_at=pull.created_at,
        updated_at=pull.updated_at,
        clone_url=base.clone_url,
        default_branch=base.default_branch,
        base_branch=pull.base.ref,
        fetch_ref=f"refs/pull/{pull.number}/head",
        head_sha=pull.head.sha,
        head_branch=pull.head.ref,
        fork_owner=(source.owner.login if source else "") if is_fork else None,
        push_url=source.clone_url if source and not obstacle else None,
        push_obstacle=obstacle,
    )


def _fork_obstacle(pull: wire.Pull) -> str:
    if pull.head.repo is None:
        return "the fork was deleted"
    if pull.head.repo.owner.type == "Organization":
        return "the fork belongs to an organisation"
    if pull.maintainer_can_modify is False:
        return "the pull request does not allow edits by maintainers"
    return ""
