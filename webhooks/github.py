"""GitHub's deliveries.

Every delivery passes through here, so each model names only the fields that its event needs, and
the rest of the payload never becomes Python objects.
"""

from collections.abc import Mapping
from typing import Any, Literal
from urllib.parse import unquote_to_bytes

from pydantic import AwareDatetime, BaseModel, ConfigDict, ValidationError

from webhooks import events
from webhooks.signature import verify

CHECK_NAME = "kraftbot"
PASSING = frozenset({"success", "neutral", "skipped"})
"""The conclusions that GitHub counts as passing."""

_PULL_ACTIONS: dict[str, Literal["opened", "pushed", "reopened", "ready"]] = {
    "opened": "opened",
    "synchronize": "pushed",
    "reopened": "reopened",
    "ready_for_review": "ready",
}


def receive(headers: Mapping[str, str], body: bytes, secret: bytes) -> events.Delivery:
    """Raises `BadSignature` before it reads anything, and `Malformed` after."""
    headers = {name.lower(): value for name, value in headers.items()}
    verify(headers.get("x-hub-signature-256"), body, secret)
    name, guid = headers.get("x-github-event"), headers.get("x-github-delivery")
    if not name or not guid:
        raise events.Malformed("X-GitHub-Event or X-GitHub-Delivery is missing")
    document = _json_in(body, headers.get("content-type", ""))
    try:
        event = _PAYLOADS.get(name, _Payload).model_validate_json(document).event()
        return events.Delivery(id=guid, event=event)
    except ValidationError as error:
        # Pydantic's own message quotes the input, which would put a payload in the log.
        first = error.errors(include_input=False)[0]
        where = ".".join(map(str, first["loc"])) or "body"
        raise events.Malformed(f"{where}: {first['msg']}") from None


def _json_in(body: bytes, content_type: str) -> bytes:
    if not content_type.lower().startswith("application/x-www-form-urlencoded"):
        return body
    for field in body.split(b"&"):
        if field.startswith(b"payload="):
            return unquote_to_bytes(field.removeprefix(b"payload=").replace(b"+", b" "))
    raise events.Malformed("the form has no payload field")


class _Model(BaseModel):
    model_config = ConfigDict(defer_build=True)


class _Id(_Model):
    id: int


class _Number(_Model):
    number: int


class _User(_Model):
    login: str
    type: str = "User"


class _Repository(_Id):
    full_name: str
    default_branch: str = ""


class _Payload(_Model):
    """Any JSON object, which is all that we ask of an event that we do not use."""

    def event(self) -> events.Event | None:
        return None


class _RepoPayload(_Payload):
    action: str = ""
    repository: _Repository
    installation: _Id | None = None
    sender: _User | None = None

    def origin(self) -> dict[str, Any]:
        """The fields that every event has."""
        user = self.sender or _User(login="ghost")
        repo = events.Source(
            forge="github",
            id=self.repository.id,
            name=self.repository.full_name,
            installation=self.installation.id if self.installation else None,
        )
        return {"repo": repo, "sender": events.Sender(login=user.login, is_bot=user.type == "Bot")}


class _Head(_Model):
    sha: str


class _Pull(_Number):
    head: _Head
    updated_at: AwareDatetime


class _PullPayload(_RepoPayload):
    pull_request: _Pull
    before: str | None = None

    def event(self) -> events.Event:
        return events.PullChanged(
            **self.origin(),
            number=self.pull_request.number,
            action=_PULL_ACTIONS.get(self.action, "other"),
            head_sha=self.pull_request.head.sha,
            at=self.pull_request.updated_at.timestamp(),
            before=self.before,
        )


class _Comment(_Id):
    body: str | None
    created_at: AwareDatetime
    in_reply_to_id: int | None = None


class _CommentPayload(_RepoPayload):
    comment: _Comment

    def commented(self, number: int, thread: int | None) -> events.Event | None:
        if self.action != "created":
            return None
        return events.Commented(
            **self.origin(),
            number=number,
            comment_id=self.comment.id,
            body=self.comment.body or "",
            written_at=self.comment.created_at.timestamp(),
            thread=thread,
        )


class _Issue(_Number):
    pull_request: _Model | None = None


class _IssueCommentPayload(_CommentPayload):
    issue: _Issue

    def event(self) -> events.Event | None:
        return self.commented(self.issue.number, None) if self.issue.pull_request else None


class _InlineCommentPayload(_CommentPayload):
    pull_request: _Number

    def event(self) -> events.Event | None:
        thread = self.comment.in_reply_to_id or self.comment.id
        return self.commented(self.pull_request.number, thread)


class _Review(_Id):
    state: str
    body: str | None = None
    commit_id: str
    submitted_at: AwareDatetime | None = None


class _ReviewPayload(_RepoPayload):
    pull_request: _Number
    review: _Review

    def event(self) -> events.Event | None:
        review, state = self.review, self.review.state.lower()
        if self.action != "submitted" or review.submitted_at is None:
            return None
        if state not in ("approved", "changes_requested", "commented"):
            return None
        return events.Reviewed(
            **self.origin(),
            number=self.pull_request.number,
            review_id=review.id,
            state=state,
            body=review.body or "",
            commit=review.commit_id,
            written_at=review.submitted_at.timestamp(),
        )


class _ThreadComment(_Id):
    in_reply_to_id: int | None = None


class _Thread(_Model):
    comments: list[_ThreadComment]


class _ThreadPayload(_RepoPayload):
    pull_request: _Number
    thread: _Thread

    def event(self) -> events.Event | None:
        if self.action not in ("resolved", "unresolved") or not self.thread.comments:
            return None
        comment = self.thread.comments[0]
        return events.ThreadResolved(
            **self.origin(),
            number=self.pull_request.number,
            thread=comment.in_reply_to_id or comment.id,
            resolved=self.action == "resolved",
        )


class _Run(_Model):
    head_sha: str
    name: str | None = None
    conclusion: str | None = None
    external_id: str | None = None


class _Button(_Model):
    identifier: str


class _CheckRunPayload(_RepoPayload):
    check_run: _Run
    requested_action: _Button | None = None

    def event(self) -> events.Event | None:
        if self.action == "requested_action" and self.requested_action:
            return self._pressed(self.requested_action.identifier)
        if self.action == "rerequested":
            return self._pressed("retry")
        if self.action == "completed" and self.check_run.name != CHECK_NAME:
            return events.CiChanged(**self.origin(), head_sha=self.check_run.head_sha)
        return None

    def _pressed(self, command: str) -> events.Event:
        # The payload lists no pull request for a fork, so our check carries the number itself.
        number = self.check_run.external_id or ""
        return events.ButtonPressed(
            **self.origin(),
            head_sha=self.check_run.head_sha,
            command=command,
            number=int(number) if number.isdecimal() and len(number) < 10 else None,
        )


class _CheckSuitePayload(_RepoPayload):
    check_suite: _Run

    def event(self) -> events.Event | None:
        if self.action != "rerequested":
            return None
        head = self.check_suite.head_sha
        return events.ButtonPressed(**self.origin(), head_sha=head, command="retry")


class _WorkflowRunPayload(_RepoPayload):
    workflow_run: _Run

    def event(self) -> events.Event | None:
        if self.action != "completed":
            return None
        run = self.workflow_run
        failed = run.conclusion not in PASSING
        return events.CiChanged(**self.origin(), head_sha=run.head_sha, workflow_failed=failed)


class _StatusPayload(_RepoPayload):
    sha: str
    state: str

    def event(self) -> events.Event | None:
        if self.state == "pending":
            return None
        return events.CiChanged(**self.origin(), head_sha=self.sha)


class _PushPayload(_RepoPayload):
    ref: str

    def event(self) -> events.Event | None:
        if self.ref != f"refs/heads/{self.repository.default_branch}":
            return None
        return events.DefaultBranchPushed(**self.origin())


_PAYLOADS: dict[str, type[_Payload]] = {
    "pull_request": _PullPayload,
    "issue_comment": _IssueCommentPayload,
    "pull_request_review": _ReviewPayload,
    "pull_request_review_comment": _InlineCommentPayload,
    "pull_request_review_thread": _ThreadPayload,
    "check_run": _CheckRunPayload,
    "check_suite": _CheckSuitePayload,
    "workflow_run": _WorkflowRunPayload,
    "status": _StatusPayload,
    "push": _PushPayload,
}
