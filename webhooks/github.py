"""GitHub's deliveries."""

from pydantic import AwareDatetime

from webhooks import events, payloads
from webhooks.payloads import CHECK_NAME, Id, Model, Number, RepoPayload

PASSING = frozenset({"success", "neutral", "skipped"})
"""The conclusions that GitHub counts as passing."""

_PULL_ACTIONS: dict[str, events.PullAction] = {
    "opened": "opened",
    "synchronize": "pushed",
    "reopened": "reopened",
    "ready_for_review": "ready",
}


class _PullPayload(payloads.PullPayload):
    def event(self, forge: str) -> events.Event:
        return self.changed(forge, _PULL_ACTIONS.get(self.action, "other"))


class _InlineCommentPayload(payloads.CommentPayload):
    pull_request: Number

    def event(self, forge: str) -> events.Event | None:
        thread = self.comment.in_reply_to_id or self.comment.id
        return self.commented(forge, self.pull_request.number, thread)


class _Review(Id):
    state: str
    body: str | None = None
    commit_id: str
    submitted_at: AwareDatetime | None = None


class _ReviewPayload(RepoPayload):
    pull_request: Number
    review: _Review

    def event(self, forge: str) -> events.Event | None:
        review, state = self.review, self.review.state.lower()
        if self.action != "submitted" or review.submitted_at is None:
            return None
        if state not in ("approved", "changes_requested", "commented"):
            return None
        return events.Reviewed(
            **self.origin(forge),
            number=self.pull_request.number,
            review_id=review.id,
            state=state,
            body=review.body or "",
            commit=review.commit_id,
            written_at=review.submitted_at.timestamp(),
        )


class _ThreadComment(Id):
    in_reply_to_id: int | None = None


class _Thread(Model):
    comments: list[_ThreadComment]


class _ThreadPayload(RepoPayload):
    pull_request: Number
    thread: _Thread

    def event(self, forge: str) -> events.Event | None:
        if self.action not in ("resolved", "unresolved") or not self.thread.comments:
            return None
        comment = self.thread.comments[0]
        return events.ThreadResolved(
            **self.origin(forge),
            number=self.pull_request.number,
            thread=comment.in_reply_to_id or comment.id,
            resolved=self.action == "resolved",
        )


class _Run(Model):
    head_sha: str
    name: str | None = None
    conclusion: str | None = None
    external_id: str | None = None


class _Button(Model):
    identifier: str


class _CheckRunPayload(RepoPayload):
    check_run: _Run
    requested_action: _Button | None = None

    def event(self, forge: str) -> events.Event | None:
        if self.action == "requested_action" and self.requested_action:
            return self._pressed(forge, self.requested_action.identifier)
        if self.action == "rerequested":
            return self._pressed(forge, "retry")
        if self.action == "completed" and self.check_run.name != CHECK_NAME:
            return events.CiChanged(**self.origin(forge), head_sha=self.check_run.head_sha)
        return None

    def _pressed(self, forge: str, command: str) -> events.Event:
        # The payload lists no pull request for a fork, so our check carries the number itself.
        number = self.check_run.external_id or ""
        return events.ButtonPressed(
            **self.origin(forge),
            head_sha=self.check_run.head_sha,
            command=command,
            number=int(number) if number.isdecimal() and len(number) < 10 else None,
        )


class _CheckSuitePayload(RepoPayload):
    check_suite: _Run

    def event(self, forge: str) -> events.Event | None:
        if self.action != "rerequested":
            return None
        head = self.check_suite.head_sha
        return events.ButtonPressed(**self.origin(forge), head_sha=head, command="retry")


class _WorkflowRunPayload(RepoPayload):
    workflow_run: _Run

    def event(self, forge: str) -> events.Event | None:
        if self.action != "completed":
            return None
        run = self.workflow_run
        failed = run.conclusion not in PASSING
        return events.CiChanged(**self.origin(forge), head_sha=run.head_sha, workflow_failed=failed)


_PAYLOADS: dict[str, type[payloads.Payload]] = {
    "pull_request": _PullPayload,
    "issue_comment": payloads.IssueCommentPayload,
    "pull_request_review": _ReviewPayload,
    "pull_request_review_comment": _InlineCommentPayload,
    "pull_request_review_thread": _ThreadPayload,
    "check_run": _CheckRunPayload,
    "check_suite": _CheckSuitePayload,
    "workflow_run": _WorkflowRunPayload,
    "status": payloads.StatusPayload,
    "push": payloads.PushPayload,
}


def is_never_used(event: str, action: str | None) -> bool:
    """Known from its name alone. Most of these only echo what the bot itself wrote."""
    if event == "pull_request":
        return False
    unused = ("edited", "deleted", "requested", "in_progress")
    return event not in _PAYLOADS or action in unused or (event, action) == ("check_run", "created")


receive = payloads.Reader("GitHub", _PAYLOADS).receive
