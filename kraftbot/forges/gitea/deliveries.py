"""Filling in what Gitea's deliveries leave out, and reading back those that never came."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from kraftbot.engine.pulls import Person
from kraftbot.errors import NotFound
from kraftbot.forges.gitea import wire
from kraftbot.forges.gitea.repository import REVIEW_STATES, RepoPart
from kraftbot.forges.gitea.threads import Threads
from kraftbot.forges.gitea.timeline import Push
from webhooks.events import Commented, Event, PullChanged, Reviewed, Sender, Source

# A review's delivery is dated by the pull request's last change, which may be a little later.
_REVIEW_SLACK_SECONDS = 5
_NOBODY = Person(login="", is_bot=True)


class GiteaDeliveries(RepoPart):
    async def complete(self, event: Event) -> Sequence[Event]:
        match event:
            case PullChanged(action="opened" | "pushed"):
                return [await self._confirm_push(event)]
            case Commented() | Reviewed() if event.sender.login == await self._own_login():
                return []
            case Commented():
                return await self._place_comment(event)
            case Reviewed():
                return await self._identify_review(event)
        return [event]

    async def missed(self, number: int, since: float) -> Sequence[Event]:
        push = (await self._read_timeline(number)).last_push
        found: list[Event] = []
        if push and push.at > since:
            # Only its date: changing the base also leaves such an entry, without being a push.
            found.append(self._pushed(number, replace(push, by=_NOBODY)))
        return found + [
            self._commented(number, comment).model_copy(update={"recovered": True})
            for comment in await self._read_comments(number)
            if since <= comment.created_at == comment.updated_at
        ]

    async def _confirm_push(self, event: PullChanged) -> PullChanged:
        """If an outsider pushes just after a maintainer, both deliveries name the later head."""
        push = (await self._read_timeline(event.number)).push_of(event.head_sha)
        if push is None or push.by.login != event.sender.login:
            # Still a reason to look, but no word on who pushed.
            return event.model_copy(update={"action": "ready"})
        return self._pushed(event.number, push)

    async def _place_comment(self, event: Commented) -> list[Event]:
        """A reply in a thread is delivered as if it were a plain comment."""
        try:
            # This answers without content for any but a plain comment.
            if await self._client.read(f"/issues/comments/{event.comment_id}"):
                return [event]
        except NotFound:
            return []
        threads = await self._read_threads(event.number)
        reply = threads.comments.get(event.comment_id)
        return [event.model_copy(update={"thread": threads.view(reply).thread})] if reply else []

    async def _identify_review(self, event: Reviewed) -> list[Event]:
        """With no id to go by, take each recent review that reads the same.

        Every one of them is the sender's own, and the rules obey an id only once.
        """
        threads = await self._read_threads(event.number)
        timeline = await self._read_timeline(event.number)
        found: list[Event] = []
        for review in threads.reviews.values():
            sent = timeline.submission(review.id)
            is_recent = sent and sent.created_at >= event.written_at - _REVIEW_SLACK_SECONDS
            if sent and is_recent and _reads_as(review, event):
                found += self._inline(event.number, threads, review.id, sent.created_at)
                facts = {"review_id": review.id, "commit": review.commit_id}
                found.append(event.model_copy(update=facts | {"written_at": sent.created_at}))
        return found

    def _inline(self, number: int, threads: Threads, review: int, sent: float) -> Iterator[Event]:
        """A review's inline comments get no deliveries of their own."""
        for comment in threads.written_in(review):
            if comment.updated_at <= sent:
                yield self._commented(number, comment, threads.view(comment).thread)

    def _pushed(self, number: int, push: Push) -> PullChanged:
        return PullChanged(
            **self._origin(number, push.by),
            action="opened" if push.opened else "pushed",
            head_sha=push.head,
            at=push.at,
            before=push.before,
        )

    def _commented(self, number: int, comment: wire.Comment, thread: int | None = None) -> Event:
        return Commented(
            **self._origin(number, wire.person(comment.user)),
            comment_id=comment.id,
            body=comment.body,
            written_at=comment.created_at,
            thread=thread,
        )

    def _origin(self, number: int, by: Person) -> dict[str, Any]:
        repo, sender = Source(**self._repo.model_dump()), Sender(**by.model_dump())
        return {"repo": repo, "sender": sender, "number": number}


def _reads_as(review: wire.Review, event: Reviewed) -> bool:
    said = wire.person(review.user).login, REVIEW_STATES[review.state], review.body
    return not review.dismissed and said == (event.sender.login, event.state, event.body)
