"""The timeline: the only record of who pushed which head, and of when a review was sent."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import ValidationError

from kraftbot.engine.pulls import Person
from kraftbot.forges.gitea import wire
from kraftbot.values import Value


class _PushBody(Value):
    is_force_push: bool
    commit_ids: tuple[str, ...] | None
    """The new commits, oldest first. For a force-push, the old head and the new."""


@dataclass(frozen=True)
class Push:
    head: str
    by: Person
    at: float
    before: str | None
    opened: bool
    """The entry that opening a pull request leaves, in the name of whoever opened it."""


class Timeline:
    def __init__(self, entries: Sequence[wire.TimelineEntry]) -> None:
        pushes = (entry for entry in entries if entry.type == "pull_push")
        self._pushes = [_push(entry, is_first=n == 0) for n, entry in enumerate(pushes)]
        self._reviews = {entry.review_id: entry for entry in entries if entry.type == "review"}

    @property
    def last_push(self) -> Push | None:
        return self._pushes[-1] if self._pushes else None

    def push_of(self, head: str) -> Push | None:
        return next((push for push in reversed(self._pushes) if push and push.head == head), None)

    def submission(self, review: int) -> wire.TimelineEntry | None:
        """A review's own date is that of its first draft."""
        return self._reviews.get(review)


def _push(entry: wire.TimelineEntry, *, is_first: bool) -> Push | None:
    try:
        body = _PushBody.model_validate_json(entry.body)
    except ValidationError:
        return None
    if not body.commit_ids:
        return None
    before = body.commit_ids[0] if body.is_force_push else None
    opened = is_first and not body.is_force_push
    return Push(body.commit_ids[-1], wire.person(entry.user), entry.created_at, before, opened)
