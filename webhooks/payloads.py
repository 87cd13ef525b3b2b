"""What forges' deliveries have in common.

Every delivery passes through here, so each model names only the fields that its event needs, and
the rest of the payload never becomes Python objects.
"""

from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote_to_bytes

from pydantic import AwareDatetime, BaseModel, ConfigDict, ValidationError

from webhooks import events
from webhooks.signature import verify

CHECK_NAME = "kraftbot"


class Model(BaseModel):
    model_config = ConfigDict(defer_build=True)


class Id(Model):
    id: int


class Number(Model):
    number: int


class Head(Model):
    sha: str


class Pull(Number):
    head: Head
    updated_at: AwareDatetime
    draft: bool = False


class Issue(Number):
    pull_request: Model | None = None


class Comment(Id):
    body: str | None
    created_at: AwareDatetime
    in_reply_to_id: int | None = None


class Repository(Id):
    full_name: str
    default_branch: str = ""


class User(Model):
    login: str
    id: int = 0
    type: str = "User"

    @property
    def is_bot(self) -> bool:
        # Gitea's built-in accounts, such as the one that Actions run as, have negative ids.
        return self.type == "Bot" or self.id < 0


class Payload(Model):
    """Any JSON object, which is all that we ask of an event that we do not use."""

    def event(self, forge: str) -> events.Event | None:
        return None


class RepoPayload(Payload):
    action: str = ""
    repository: Repository
    installation: Id | None = None
    sender: User | None = None

    def origin(self, forge: str) -> dict[str, Any]:
        """The fields that every event has."""
        user = self.sender or User(login="ghost")
        repo = {
            "forge": forge,
            "id": self.repository.id,
            "name": self.repository.full_name,
            "installation": self.installation.id if self.installation else None,
        }
        return {"repo": repo, "sender": {"login": user.login, "is_bot": user.is_bot}}


class PullPayload(RepoPayload):
    pull_request: Pull
    before: str | None = None

    def changed(self, forge: str, action: events.PullAction) -> events.Event:
        return events.PullChanged(
            **self.origin(forge),
            number=self.pull_request.number,
            action=action,
            head_sha=self.pull_request.head.sha,
            at=0 if action == "other" else self.pull_request.updated_at.timestamp(),
            before=self.before,
        )


class CommentPayload(RepoPayload):
    comment: Comment

    def commented(self, forge: str, number: int, thread: int | None) -> events.Event | None:
        if self.action != "created":
            return None
        return events.Commented(
            **self.origin(forge),
            number=number,
            comment_id=self.comment.id,
            body=self.comment.body or "",
            written_at=self.comment.created_at.timestamp(),
            thread=thread,
        )


class IssueCommentPayload(CommentPayload):
    issue: Issue

    def event(self, forge: str) -> events.Event | None:
        return self.commented(forge, self.issue.number, None) if self.issue.pull_request else None


class PushPayload(RepoPayload):
    ref: str

    def event(self, forge: str) -> events.Event | None:
        if self.ref != f"refs/heads/{self.repository.default_branch}":
            return None
        return events.DefaultBranchPushed(**self.origin(forge))


class StatusPayload(RepoPayload):
    sha: str
    state: str
    context: str = ""

    def event(self, forge: str) -> events.Event | None:
        if self.state == "pending" or self.context == CHECK_NAME:
            return None
        return events.CiChanged(**self.origin(forge), head_sha=self.sha)


class Reader:
    """Reads one forge's deliveries. `brand` is its name as its headers spell it."""

    def __init__(self, brand: str, payloads: Mapping[str, type[Payload]]) -> None:
        self._brand, self._forge, self._payloads = brand, brand.lower(), payloads

    def receive(self, headers: Mapping[str, str], body: bytes, secret: bytes) -> events.Delivery:
        """Raises `BadSignature` before it reads anything, and `Malformed` after."""
        headers = {name.lower(): value for name, value in headers.items()}
        verify(headers.get("x-hub-signature-256"), body, secret)
        name, guid = (headers.get(f"x-{self._forge}-{part}") for part in ("event", "delivery"))
        if not name or not guid:
            raise events.Malformed(f"X-{self._brand}-Event or X-{self._brand}-Delivery is missing")
        document = _json_in(body, headers.get("content-type", ""))
        try:
            payload = self._payloads.get(name, Payload).model_validate_json(document)
            return events.Delivery(id=guid, event=payload.event(self._forge))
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
