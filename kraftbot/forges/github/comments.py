"""Comments and reviews."""

from collections.abc import Sequence

from kraftbot.engine.pulls import Writing
from kraftbot.forges.github import wire
from kraftbot.forges.github.repository import RepoPart
from kraftbot.forges.protocol import Comment, Inline, Review, ReviewState
from kraftbot.forges.wire import Numbered, parse

_REVIEW_STATES: dict[str, ReviewState] = {
    "APPROVED": "approved",
    "CHANGES_REQUESTED": "changes_requested",
    "COMMENTED": "commented",
    "DISMISSED": "dismissed",
}
# REST has no reactions to a review.
_REACT = """
mutation($subject: ID!, $content: ReactionContent!) {
  addReaction(input: {subjectId: $subject, content: $content}) { reaction { content } }
}
"""


class GitHubComments(RepoPart):
    async def comments(self, number: int) -> Sequence[Comment]:
        plain = await self._client.all(wire.Comment, f"/issues/{number}/comments")
        comments = plain + await self._inline_comments(number)
        comments.sort(key=lambda comment: (comment.created_at, comment.id))
        return [_comment(comment) for comment in comments]

    async def comment(self, number: int, body: str) -> int:
        return await self._create(f"/issues/{number}/comments", {"body": body})

    async def edit_comment(self, comment: int, body: str, *, inline: bool = False) -> None:
        await self._client.write("PATCH", _path(comment, inline), {"body": body}, content=True)

    async def reply(self, number: int, thread: int, body: str) -> int:
        return await self._create(f"/pulls/{number}/comments/{thread}/replies", {"body": body})

    async def react(self, number: int, to: Writing, id: int, *, accepted: bool) -> None:
        if to != "review":
            reaction = {"content": "+1" if accepted else "confused"}
            await self._create(f"{_path(id, to == 'inline')}/reactions", reaction)
            return
        reviews = await self._client.all(wire.Review, f"/pulls/{number}/reviews")
        for node in (review.node_id for review in reviews if review.id == id):
            content = "THUMBS_UP" if accepted else "CONFUSED"
            await self._client.mutate(_REACT, subject=node, content=content)

    async def reviews(self, number: int) -> Sequence[Review]:
        reviews = await self._client.all(wire.Review, f"/pulls/{number}/reviews")
        return [
            Review(one.id, wire.person(one.user), state, one.body or "", one.commit_id or "")
            for one in reviews
            if (state := _REVIEW_STATES.get(one.state))
        ]

    async def review_comments(self, number: int, review: int) -> Sequence[Comment]:
        # A review's own list of comments need not say which lines they are on.
        comments = await self._inline_comments(number)
        return [_comment(one) for one in comments if one.pull_request_review_id == review]

    async def review(self, number: int, commit: str, body: str, comments: Sequence[Inline]) -> int:
        review = {
            "commit_id": commit,
            # Without an event the review would stay pending, and block the next one.
            "event": "COMMENT",
            "body": body,
            "comments": [_placed(comment) for comment in comments],
        }
        return await self._create(f"/pulls/{number}/reviews", review)

    async def inline_comment(self, number: int, commit: str, comment: Inline) -> int:
        body = {"commit_id": commit, **_placed(comment)}
        return await self._create(f"/pulls/{number}/comments", body)

    async def _inline_comments(self, number: int) -> list[wire.Comment]:
        return await self._client.all(wire.Comment, f"/pulls/{number}/comments")

    async def _create(self, path: str, body: object) -> int:
        return parse(Numbered, await self._client.write("POST", path, body, content=True)).id


def _path(comment: int, inline: bool) -> str:
    return f"/{'pulls' if inline else 'issues'}/comments/{comment}"


def _comment(comment: wire.Comment) -> Comment:
    thread = (comment.in_reply_to_id or comment.id) if comment.path else None
    author = wire.person(comment.user)
    return Comment(comment.id, author, comment.body or "", thread, comment.path, comment.line)


def _placed(comment: Inline) -> dict[str, object]:
    place = {"path": comment.path, "body": comment.body, "line": comment.line, "side": "RIGHT"}
    # GitHub refuses a range of one line.
    if comment.start_line in (None, comment.line):
        return place
    return place | {"start_line": comment.start_line, "start_side": "RIGHT"}
