"""What the parts of a repository's API stand on."""

import asyncio

from kraftbot.engine.pulls import Repo
from kraftbot.errors import NotFound
from kraftbot.forges.gitea import wire
from kraftbot.forges.gitea.account import Account
from kraftbot.forges.gitea.client import Client
from kraftbot.forges.gitea.threads import Threads
from kraftbot.forges.gitea.timeline import Timeline
from kraftbot.forges.memory import Writers
from kraftbot.forges.protocol import ReviewState
from kraftbot.forges.wire import parse_list

REVIEW_STATES: dict[str, ReviewState] = {
    "APPROVED": "approved",
    "REQUEST_CHANGES": "changes_requested",
    "COMMENT": "commented",
}
"""The list of reviews also holds unsent drafts, and requests for a review."""


class RepoPart:
    def __init__(self, repo: Repo, client: Client, account: Account, writers: Writers) -> None:
        self._repo, self._client, self._account, self._writers = repo, client, account, writers

    async def _own_login(self) -> str:
        return (await self._account.identity()).login

    async def _read_pull(self, number: int) -> wire.Pull:
        pull = await self._client.get(wire.Pull, f"/pulls/{number}")
        if pull.base.repo.id != self._repo.id:
            raise NotFound(f"{self._repo.name} is now the name of another repository")
        return pull

    async def _read_comments(self, number: int) -> list[wire.Comment]:
        return await self._client.all(wire.Comment, f"/issues/{number}/comments")

    async def _read_timeline(self, number: int) -> Timeline:
        return Timeline(await self._client.all(wire.TimelineEntry, f"/issues/{number}/timeline"))

    async def _read_reviews(self, number: int) -> list[wire.Review]:
        return await self._client.all(wire.Review, f"/pulls/{number}/reviews")

    async def _read_threads(self, number: int) -> Threads:
        """Inline comments can only be listed a review at a time."""
        reviews = [one for one in await self._read_reviews(number) if one.state in REVIEW_STATES]
        paths = (f"/pulls/{number}/reviews/{r.id}/comments" for r in reviews if r.comments_count)
        lists = await asyncio.gather(*map(self._client.read, paths))
        comments = [one for data in lists for one in parse_list(wire.InlineComment, data)]
        return Threads(reviews, comments, await self._own_login())
