"""Threads. Gitea stores none: it shows together the comments that are on the same line."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from kraftbot.forges.gitea import wire
from kraftbot.forges.protocol import Comment

_Place = tuple[str, int, int, str]


class Threads:
    def __init__(
        self, reviews: Iterable[wire.Review], comments: Iterable[wire.InlineComment], own_login: str
    ) -> None:
        self.reviews = {review.id: review for review in reviews}
        self.comments = {one.id: one for one in sorted(comments, key=lambda one: one.id)}
        self._own_login = own_login
        self._thread_of: dict[int, int] = {}
        earlier: defaultdict[_Place, list[wire.InlineComment]] = defaultdict(list)
        for comment in self.comments.values():
            # With the line's commit, so that other code which comes to have its number is apart.
            place = comment.path, comment.position, comment.original_position, comment.commit_id
            self._thread_of[comment.id] = self._thread(comment, earlier[place])
            earlier[place].append(comment)

    def view(self, comment: wire.InlineComment, *, edited: bool = False) -> Comment:
        author, thread = wire.person(comment.user), self._thread_of[comment.id]
        line = comment.position or None
        return Comment(comment.id, author, comment.body, thread, comment.path, line, edited)

    def written_in(self, review: int) -> list[wire.InlineComment]:
        """Anyone's reply is filed under the review that it answers, as if it were a part of it."""
        if review not in self.reviews:
            return []
        reviewer = wire.person(self.reviews[review].user)
        filed = (comment for comment in self.comments.values() if comment.review == review)
        return [comment for comment in filed if wire.person(comment.user) == reviewer]

    def open(self) -> list[wire.InlineComment]:
        """The API does not say which are outdated, only that the diff has changed since."""
        firsts = (one for one in self.comments.values() if self._thread_of[one.id] == one.id)
        return [one for one in firsts if not (one.resolver or self.reviews[one.review].stale)]

    def _thread(self, comment: wire.InlineComment, earlier: Sequence[wire.InlineComment]) -> int:
        # The bot never replies inline, so each of its comments is a finding of its own.
        if self._is_ours(comment) or not earlier:
            return comment.id
        answered = min(
            earlier, key=lambda one: (one.review != comment.review, not self._is_ours(one))
        )
        return self._thread_of[answered.id]

    def _is_ours(self, comment: wire.InlineComment) -> bool:
        return wire.person(comment.user).login == self._own_login
