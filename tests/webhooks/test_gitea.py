"""Gitea's deliveries at the edges. tests/forges reads the ordinary ones from a real Gitea."""

import json

import pytest

from webhooks.events import BadSignature, CiChanged, Malformed
from webhooks.gitea import receive
from webhooks.signature import sign

SECRET = b"secret"
PULL = {"number": 3, "head": {"sha": "abc"}, "updated_at": "2026-01-01T02:00:00+02:00"}
COMMENT = {"id": 7, "body": "/kraft start", "created_at": "2026-01-01T00:00:00Z"}


def deliver(name, secret=SECRET, **payload):
    origin = {"repository": {"id": 1, "full_name": "acme/shop"}, "sender": {"id": 2, "login": "m"}}
    body = json.dumps(origin | payload).encode()
    headers = {"X-Gitea-Event": name, "X-Gitea-Delivery": "1"}
    return receive(headers | {"X-Hub-Signature-256": sign(body, secret)}, body, SECRET).event


@pytest.mark.parametrize(
    ("action", "old_title", "draft", "expected"),
    [
        ("synchronized", None, False, "pushed"),
        ("label_updated", None, False, "other"),
        ("edited", "[wip] Spell", False, "ready"),
        ("edited", "WIP: Spell", True, "other"),
        ("edited", "Wipe it", False, "other"),
    ],
)
def test_what_happened_to_a_pull_request(action, old_title, draft, expected):
    changes = old_title and {"title": {"from": old_title}}
    pull = PULL | {"draft": draft}
    event = deliver("pull_request", action=action, changes=changes, pull_request=pull)
    at = 0 if expected == "other" else 1767225600
    assert (event.repo.forge, event.action, event.at) == ("gitea", expected, at)


@pytest.mark.parametrize(("action", "pull"), [("edited", {}), ("deleted", {}), ("created", None)])
def test_edits_and_comments_on_issues_are_nothing(action, pull):
    issue = {"number": 3, "pull_request": pull}
    assert deliver("issue_comment", action=action, issue=issue, comment=COMMENT) is None


def test_only_another_finished_status_is_news():
    assert isinstance(deliver("status", sha="abc", state="failure", context="unit"), CiChanged)
    assert deliver("status", sha="abc", state="pending", context="unit") is None
    assert deliver("status", sha="abc", state="success", context="kraftbot") is None


def test_the_account_of_actions_is_a_bot():
    sender = {"id": -2, "login": "gitea-actions"}
    assert deliver("pull_request", sender=sender, pull_request=PULL).sender.is_bot


def test_bad_deliveries_are_refused():
    with pytest.raises(BadSignature):
        deliver("pull_request", secret=b"another", pull_request=PULL)
    with pytest.raises(Malformed, match="review"):
        deliver("pull_request_approved", pull_request=PULL, review=None)
