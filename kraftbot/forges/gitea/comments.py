"""Comments and reactions."""

from collections.abc import Sequence

from kraftbot.engine.pulls import Writing
from kraftbot.errors import NotFound
from kraftbot.forges.gitea import wire
from kraftbot.forges.gitea.repository import RepoPart
from kraftbot.forges.protocol import Comment
from kraftbot.forges.wire import Numbered, parse


class GiteaComments(RepoPart):
    async def comments(self, number: int) -> Sequence[Comment]:
        plain, threads = await self._read_comments(number), await self._read_threads(number)
        comments = [Comment(one.id, wire.person(one.user), one.body) for one in plain]
        comments += map(threads.view, threads.comments.values())
        # Both kinds are numbered from one sequence.
        return sorted(comments, key=lambda comment: comment.id)

    async def comment(self, number: int, body: str) -> int:
        path = f"/issues/{number}/comments"
        return parse(Numbered, await self._client.write("POST", path, {"body": body})).id

    async def edit_comment(self, comment: int, body: str, *, inline: bool = False) -> None:
        await self._client.write("PATCH", f"/issues/comments/{comment}", {"body": body})

    async def reply(self, number: int, thread: int, body: str) -> int:
        """The API cannot write in a thread."""
        first = (await self._read_threads(number)).comments.get(thread)
        if first is None:
            raise NotFound("the thread was deleted")
        return await self.comment(number, f"{body}\n\nIn reply to [this thread]({first.html_url}).")

    async def react(self, number: int, to: Writing, id: int, *, accepted: bool) -> None:
        if to == "review":
            entry = (await self._read_timeline(number)).submission(id)
            if entry is None:
                raise NotFound("the review was deleted")
            id = entry.id
        reaction = {"content": "+1" if accepted else "confused"}
        await self._client.write("POST", f"/issues/comments/{id}/reactions", reaction)
