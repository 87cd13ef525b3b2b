"""Reviews and their inline comments."""

from collections.abc import Sequence

from kraftbot.errors import Refused, Unavailable
from kraftbot.forges.gitea import wire
from kraftbot.forges.gitea.repository import REVIEW_STATES, RepoPart
from kraftbot.forges.protocol import Comment, Inline, Review
from kraftbot.forges.wire import Numbered, parse, parse_list


class GiteaReviews(RepoPart):
    async def reviews(self, number: int) -> Sequence[Review]:
        reviews = await self._read_reviews(number)
        return [_review(review) for review in reviews if review.state in REVIEW_STATES]

    async def review_comments(self, number: int, review: int) -> Sequence[Comment]:
        threads = await self._read_threads(number)
        sent = (await self._read_timeline(number)).submission(review)
        return [
            threads.view(comment, edited=not sent or comment.updated_at > sent.created_at)
            for comment in threads.written_in(review)
        ]

    async def review(self, number: int, commit: str, body: str, comments: Sequence[Inline]) -> int:
        await self._require_head(number, commit)
        await self._discard_drafts(number)
        review = {
            "commit_id": commit,
            "event": "COMMENT",
            "body": body,
            "comments": [
                {"path": one.path, "new_position": one.line, "body": one.body} for one in comments
            ],
        }
        made = await self._client.write("POST", f"/pulls/{number}/reviews", review)
        return parse(Numbered, made).id

    async def inline_comment(self, number: int, commit: str, comment: Inline) -> int:
        review = await self.review(number, commit, "", [comment])
        return (await self._read_threads(number)).written_in(review)[0].id

    async def open_threads(self, number: int) -> Sequence[Comment]:
        threads = await self._read_threads(number)
        return [threads.view(comment) for comment in threads.open()]

    async def set_resolved(self, number: int, threads: Sequence[int], resolved: bool) -> None:
        """The API cannot."""

    async def _require_head(self, number: int, commit: str) -> None:
        """Whichever commit a review names, Gitea puts its comments on the lines of this ref."""
        refs = parse_list(wire.Ref, await self._client.read(f"/git/refs/pull/{number}/head"))
        if any(ref.sha == commit for ref in refs):
            return
        if (await self._read_pull(number)).head.sha == commit:
            raise Unavailable(f"Gitea has not yet caught up with the push of {commit[:7]}")
        raise Refused(f"Gitea takes comments only on the head, and {commit[:7]} no longer is")

    async def _discard_drafts(self, number: int) -> None:
        """A review that failed halfway is left as a draft, and would be sent with the next."""
        login = await self._own_login()
        for review in await self._read_reviews(number):
            if review.state == "PENDING" and wire.person(review.user).login == login:
                await self._client.write("DELETE", f"/pulls/{number}/reviews/{review.id}")


def _review(review: wire.Review) -> Review:
    state = "dismissed" if review.dismissed else REVIEW_STATES[review.state]
    return Review(review.id, wire.person(review.user), state, review.body, review.commit_id)
