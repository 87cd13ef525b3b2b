"""Gitea's deliveries. Forgejo sends the same ones, with the same headers.

They say less than GitHub's: a review has no id, a reply has no thread, and a push names the
branch's tip when the delivery was made. The forge completes each event before it is believed.
"""

from pydantic import AliasPath, Field

from webhooks import events, payloads

_PULL_ACTIONS: dict[str, events.PullAction] = {
    "opened": "opened",
    "synchronized": "pushed",
    "reopened": "reopened",
}
_REVIEW_STATES: dict[str, events.ReviewState] = {
    "pull_request_review_approved": "approved",
    "pull_request_review_rejected": "changes_requested",
    "pull_request_review_comment": "commented",
}
_DRAFT_PREFIXES = ("WIP:", "[WIP]")


class _PullPayload(payloads.PullPayload):
    old_title: str = Field("", validation_alias=AliasPath("changes", "title", "from"))

    def event(self, forge: str) -> events.Event:
        # A draft is only a title with a prefix, so it becomes ready by an edit.
        if self.old_title.upper().startswith(_DRAFT_PREFIXES) and not self.pull_request.draft:
            return self.changed(forge, "ready")
        return self.changed(forge, _PULL_ACTIONS.get(self.action, "other"))


class _Review(payloads.Model):
    type: str
    content: str


class _ReviewPayload(payloads.PullPayload):
    review: _Review

    def event(self, forge: str) -> events.Event | None:
        if self.review.type not in _REVIEW_STATES:
            return None
        return events.Reviewed(
            **self.origin(forge),
            number=self.pull_request.number,
            review_id=0,
            state=_REVIEW_STATES[self.review.type],
            body=self.review.content,
            # The payload's head is the present one, which need not be the one that was reviewed.
            commit="",
            written_at=self.pull_request.updated_at.timestamp(),
        )


_PAYLOADS: dict[str, type[payloads.Payload]] = {
    "pull_request": _PullPayload,
    "pull_request_approved": _ReviewPayload,
    "pull_request_rejected": _ReviewPayload,
    "pull_request_comment": _ReviewPayload,
    "issue_comment": payloads.IssueCommentPayload,
    "status": payloads.StatusPayload,
    "push": payloads.PushPayload,
}

receive = payloads.Reader("Gitea", _PAYLOADS).receive
