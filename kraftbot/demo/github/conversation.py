"""A pull request's comments, threads and reviews. People and the bot meet the same rules."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from kraftbot.demo.github import lines, shapes
from kraftbot.demo.github.records import MAINTAINER, Comment, Note, Review, Thread, invalid

if TYPE_CHECKING:
    from kraftbot.demo.github.repository import Repository

_BODY_LIMIT = 65_536
_CONTEXT_LINES = 3


class Conversation:
    def __init__(self, repo: Repository, number: int, base: str) -> None:
        self.repo, self.site, self.number, self.base = repo, repo.site, number, base
        self.id = self.site.next_id()
        self.heads: list[str] = []
        """Every head that it has had, oldest first."""
        self.comments: list[Comment] = []
        """Those that are not inline."""
        self.threads: list[Thread] = []
        self.reviews: list[Review] = []
        """Each inline comment or reply that is posted alone makes one too, with no body."""

    @property
    def head(self) -> str:
        return self.heads[-1]

    @property
    def base_sha(self) -> str:
        return self.repo.branches[self.base]

    @property
    def bot_comments(self) -> list[Comment]:
        return [comment for comment in self.comments if comment.author == self.site.app.login]

    @property
    def suggestions(self) -> list[Thread]:
        """The threads whose suggestion can still be applied."""
        current = (thread for thread in self.threads if thread.line and not thread.resolved)
        return [thread for thread in current if lines.suggestion(thread.body) is not None]

    def thread_of(self, comment: Comment) -> Thread | None:
        return next((thread for thread in self.threads if comment in thread.comments), None)

    async def comment(self, body: str, *, by: str = MAINTAINER) -> Comment:
        comment = Comment(self.site.next_id(), by, _checked(body))
        self.comments.append(comment)
        self._announce_comment("created", comment, by)
        return comment

    async def edit_comment(self, comment: Comment, body: str, *, by: str | None = None) -> None:
        changes = {"body": {"from": comment.body}}
        comment.body = _checked(body)
        comment.edits += 1
        self._announce_comment("edited", comment, by or comment.author, changes=changes)

    async def delete_comment(self, comment: Comment, *, by: str = MAINTAINER) -> None:
        self._announce_comment("deleted", comment, by)
        thread = self.thread_of(comment)
        (thread.comments if thread else self.comments).remove(comment)
        if thread and not thread.comments:
            self.threads.remove(thread)

    async def review(
        self,
        event: str = "COMMENT",
        body: str = "",
        notes: Sequence[Note] = (),
        *,
        commit: str | None = None,
        by: str = MAINTAINER,
    ) -> Review:
        """Submit a review: APPROVE, REQUEST_CHANGES or COMMENT. One bad note refuses it all."""
        states = {"APPROVE": "APPROVED", "REQUEST_CHANGES": "CHANGES_REQUESTED"}
        commit = commit or self.head
        if body:
            _checked(body)
        threads = await self._place(notes, commit)
        review = self._add_review(states.get(event, "COMMENTED"), body, commit, by)
        review.threads = threads
        for thread in threads:
            self.threads.append(thread)
            self._add_inline(thread, thread.note.body, review)
        return review

    async def approve(self, body: str = "", *, by: str = MAINTAINER) -> Review:
        return await self.review("APPROVE", body, by=by)

    async def request_changes(
        self, body: str, notes: Sequence[Note] = (), *, by: str = MAINTAINER
    ) -> Review:
        return await self.review("REQUEST_CHANGES", body, notes, by=by)

    async def reply(self, thread: Thread, body: str, *, by: str = MAINTAINER) -> Comment:
        _checked(body)
        return self._add_inline(thread, body, self._add_review("COMMENTED", "", self.head, by))

    async def resolve(self, thread: Thread, resolved: bool = True, *, by: str = MAINTAINER) -> None:
        if thread.resolved != resolved:
            thread.resolved = resolved
            action = "resolved" if resolved else "unresolved"
            shape = shapes.thread(self, thread)
            self._announce("pull_request_review_thread", action, by, thread=shape)

    async def move_head(self, head: str) -> None:
        followed = [(thread, await self._follow(thread, head)) for thread in list(self.threads)]
        self.heads.append(head)
        for thread, line in followed:
            thread.line = line

    async def _place(self, notes: Sequence[Note], commit: str) -> list[Thread]:
        git = self.repo.git
        if commit not in self.heads and not (
            await git.has_commit(commit) and await git.is_ancestor(commit, self.head)
        ):
            raise invalid("commit_id is not part of the pull request")
        if not notes:
            return []
        start = await git.merge_base(self.base_sha, commit)
        changes = await git.changes(start, commit)
        hunks = {
            path: await git.hunks(start, commit, [changes[path], path], _CONTEXT_LINES)
            for path in {note.path for note in notes} & changes.keys()
        }
        for note in notes:
            _checked(note.body)
            if note.path not in hunks:
                raise invalid("pull_request_review_thread.path could not be resolved")
            lines.check_place(note, hunks[note.path])
        threads = [Thread(note, commit, note.line) for note in notes]
        for thread in threads:
            thread.line = await self._follow(thread, self.head)
        return threads

    async def _follow(self, thread: Thread, head: str) -> int | None:
        if thread.commit == head or thread.note.side == "LEFT":
            return thread.note.line
        return lines.follow(
            thread.note, await self.repo.git.hunks(thread.commit, head, [thread.path], 0)
        )

    def _add_review(self, state: str, body: str, commit: str, by: str) -> Review:
        review = Review(self.site.next_id(), by, state, body, commit)
        self.reviews.append(review)
        # Deliveries spell a review differently from the API.
        shape = shapes.review(self, review) | {"state": state.lower(), "body": body or None}
        self._announce("pull_request_review", "submitted", by, review=shape)
        return review

    def _add_inline(self, thread: Thread, body: str, review: Review) -> Comment:
        comment = Comment(self.site.next_id(), review.author, body, review.id)
        thread.comments.append(comment)
        self._announce_comment("created", comment, review.author)
        return comment

    def _announce_comment(self, action: str, comment: Comment, by: str, **details: Any) -> None:
        details["comment"] = shapes.comment(self, comment)
        if self.thread_of(comment):
            self._announce("pull_request_review_comment", action, by, **details)
        else:
            issue = shapes.issue(self.repo.pulls[self.number])
            self.repo.emit("issue_comment", by, {"action": action, "issue": issue, **details})

    def _announce(self, event: str, action: str, by: str, **details: Any) -> None:
        pull = shapes.listed_pull(self.repo.pulls[self.number])
        self.repo.emit(event, by, {"action": action, "pull_request": pull, **details})


def _checked(body: str) -> str:
    if not body.strip():
        raise invalid("Body cannot be blank")
    if len(body) > _BODY_LIMIT:
        raise invalid(f"Body is too long (maximum is {_BODY_LIMIT} characters)")
    return body
