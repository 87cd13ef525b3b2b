import hmac
import json
from urllib.parse import urlencode

import pytest

from tests.support import github_descriptions
from webhooks import events
from webhooks.github import receive

SECRET = b"It's a Secret to Everybody"
FORM = "application/x-www-form-urlencoded"
ORIGIN = {
    "repository": {"id": 7, "full_name": "acme/shop", "default_branch": "main"},
    "installation": {"id": 9},
    "sender": {"login": "maya", "type": "User"},
}
PULL = {"pull_request": {"number": 3, "head": {"sha": "abc"}, "updated_at": 60}}
COMMENT = {"id": 5, "body": "a + b & 語", "created_at": "1970-01-01T00:01:00Z"}
REVIEW = {
    "id": 6,
    "state": "approved",
    "body": None,
    "commit_id": "abc",
    "submitted_at": "1970-01-01T00:01:00Z",
}
OUR_CHECK = {"name": "kraftbot", "head_sha": "abc", "external_id": "3"}


def headers(body, event="ping", content_type="application/json", secret=SECRET):
    return {
        "Content-Type": content_type,
        "X-GitHub-Event": event,
        "X-GitHub-Delivery": "guid",
        "X-Hub-Signature-256": "sha256=" + hmac.new(secret, body, "sha256").hexdigest(),
    }


def read(event, payload):
    """The event, which must be the same in both encodings."""
    text = json.dumps(payload).encode()
    form = urlencode({"payload": text}).encode()
    delivery = receive(headers(text, event), text, SECRET)
    assert delivery == receive(headers(form, event, FORM), form, SECRET)
    assert delivery.id == "guid"
    return delivery.event


def case(name, payload, **expected):
    event, _, action = name.partition(".")
    return pytest.param(event, {"action": action, **ORIGIN, **payload}, expected, id=name)


@pytest.mark.parametrize(
    ("name", "payload", "expected"),
    [
        case("pull_request.opened", PULL, action="opened", number=3, head_sha="abc", at=60),
        case("pull_request.synchronize", {**PULL, "before": "old"}, action="pushed", before="old"),
        case("pull_request.ready_for_review", PULL, action="ready"),
        case("pull_request.reopened", PULL, action="reopened"),
        case("pull_request.not_invented_yet", PULL, action="other"),
        case(
            "issue_comment.created",
            {"issue": {"number": 3, "pull_request": {}}, "comment": COMMENT},
            comment_id=5,
            body="a + b & 語",
            written_at=60,
            thread=None,
        ),
        case("pull_request_review_comment.created", {**PULL, "comment": COMMENT}, thread=5),
        case(
            "pull_request_review_comment.created",
            {**PULL, "comment": {**COMMENT, "in_reply_to_id": 4}},
            thread=4,
        ),
        case(
            "pull_request_review.submitted", {**PULL, "review": REVIEW}, state="approved", body=""
        ),
        case(
            "pull_request_review_thread.unresolved",
            {**PULL, "thread": {"comments": [COMMENT]}},
            thread=5,
            resolved=False,
        ),
        case(
            "check_run.requested_action",
            {"check_run": OUR_CHECK, "requested_action": {"identifier": "skip"}},
            command="skip",
            number=3,
        ),
        case(
            "check_run.rerequested",
            {"check_run": {**OUR_CHECK, "external_id": "²"}},
            command="retry",
            number=None,
        ),
        case("check_suite.rerequested", {"check_suite": {"head_sha": "abc"}}, command="retry"),
        case(
            "check_run.completed",
            {"check_run": {**OUR_CHECK, "name": "lint", "conclusion": "failure"}},
            workflow_failed=False,
        ),
        *(
            case(
                "workflow_run.completed",
                {"workflow_run": {"head_sha": "abc", "conclusion": conclusion}},
                workflow_failed=failed,
            )
            for conclusion, failed in [("success", False), ("skipped", False), ("cancelled", True)]
        ),
        case("status", {"sha": "abc", "state": "error"}, type="ci_changed", head_sha="abc"),
        case("push", {"ref": "refs/heads/main"}, type="default_branch_pushed"),
    ],
)
def test_events(name, payload, expected):
    event = read(name, payload)
    assert event.repo == events.Source(forge="github", id=7, name="acme/shop", installation=9)
    assert event.sender == events.Sender(login="maya")
    assert {key: getattr(event, key) for key in expected} == expected


@pytest.mark.parametrize(
    ("name", "payload", "_"),
    [
        case("ping", {}),
        case("issue_comment.created", {"issue": {"number": 3}, "comment": COMMENT}),
        case("pull_request_review_comment.edited", {**PULL, "comment": COMMENT}),
        case("pull_request_review.edited", {**PULL, "review": REVIEW}),
        case("check_run.completed", {"check_run": OUR_CHECK}),
        case("check_suite.completed", {"check_suite": {"head_sha": "abc"}}),
        case("workflow_run.requested", {"workflow_run": {"head_sha": "abc"}}),
        case("status", {"sha": "abc", "state": "pending"}),
        case("push", {"ref": "refs/tags/main"}),
    ],
)
def test_what_we_do_not_use(name, payload, _):
    assert read(name, payload) is None


def test_a_bot_is_known_by_its_type():
    sender = {"sender": {"login": "x[bot]", "type": "Bot"}}
    assert read("pull_request", ORIGIN | PULL | sender).sender.is_bot


def test_every_published_example_is_accepted():
    found = [
        read(kind["name"], example)
        for kind in github_descriptions.load("examples")
        for example in kind["examples"]
    ]
    assert len(found) > 300
    assert len({event.type for event in found if event}) == 7


@pytest.mark.parametrize(
    "signature",
    [
        pytest.param({}, id="missing"),
        pytest.param({"X-Hub-Signature-256": "sha256=" + "0" * 64}, id="wrong"),
        pytest.param({"X-Hub-Signature-256": "sha256=é\udcff"}, id="not-ascii"),
        pytest.param(
            {"X-Hub-Signature": "sha1=" + hmac.new(SECRET, b"{", "sha1").hexdigest()}, id="sha1"
        ),
    ],
)
def test_the_signature_is_checked_before_anything_else(signature):
    with pytest.raises(events.BadSignature):
        receive(signature, b"{", SECRET)


def test_an_empty_secret_accepts_nothing():
    with pytest.raises(events.BadSignature):
        receive(headers(b"{}", secret=b""), b"{}", b"")


@pytest.mark.parametrize(
    ("body", "event", "content_type"),
    [
        (b"", "ping", "application/json"),
        (b"[]", "ping", "application/json"),
        (b'{"zen": "\xff"}', "ping", "application/json"),
        (b"[" * 100_000, "ping", "application/json"),
        (b'{"action": "private-words"}', "pull_request", "application/json"),
        (b"other=1", "ping", FORM),
        (b"payload=%7B", "ping", FORM),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_a_bad_body_is_malformed(body, event, content_type):
    with pytest.raises(events.Malformed) as raised:
        receive(headers(body, event, content_type), body, SECRET)
    assert "private-words" not in str(raised.value)


@pytest.mark.parametrize("missing", ["X-GitHub-Event", "X-GitHub-Delivery"])
def test_a_missing_header_is_malformed(missing):
    sent = {name: value for name, value in headers(b"{}").items() if name != missing}
    with pytest.raises(events.Malformed):
        receive(sent, b"{}", SECRET)
