"""What we know to be on the pull request. It can all be found again from the comments' markers."""

import hashlib
from collections.abc import Iterable

from pydantic import Field

from kraftbot.conversation import markers
from kraftbot.forges.protocol import Comment
from kraftbot.values import State

EVERY_HEAD = "*"
REFUSED = 0


def digest(body: str) -> str:
    return hashlib.sha256(body.strip().encode()).hexdigest()[:16]


class Shown(State):
    id: int
    digest: str = ""
    resolved: bool | None = False


class Display(State):
    comments: dict[str, Shown] = Field(default_factory=dict)
    """By marker."""
    unplaced: dict[str, str] = Field(default_factory=dict)
    """By tag, the head on which a finding could get no thread."""
    check: str = ""
    """The digest of the check as last written."""
    pending_on: str | None = None
    """The commit on which the check may still be pending."""
    unsure: bool = False
    """Something may have been written without our hearing back."""

    def learn(self, comments: Iterable[Comment], own_login: str) -> None:
        for comment in comments:
            marker = markers.read(comment.body)
            if marker and comment.author.login == own_login:
                shown = self.comments.setdefault(marker, Shown(id=comment.id))
                shown.id, shown.digest = comment.id, digest(comment.body)

    def suggestions_of(self, note: str) -> list[int]:
        return [
            shown.id for marker, shown in self.comments.items() if marker.startswith(f"{note}:")
        ]

    def finding_in(self, thread: int) -> str | None:
        """The tag of the finding whose thread this is."""
        found = (marker for marker, shown in self.comments.items() if shown.id == thread)
        return next(filter(None, map(markers.tag_in, found)), None)
