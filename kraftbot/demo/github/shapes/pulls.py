"""Pull requests and what is said on them."""

from __future__ import annotations

import zlib
from typing import TYPE_CHECKING

from kraftbot.demo.github.records import Comment, Json, Review, Thread
from kraftbot.demo.github.shapes.accounts import api_url, html_url, repository, user
from kraftbot.demo.github.shapes.basics import each, links, moment, node, times, urls

if TYPE_CHECKING:
    from kraftbot.demo.github.conversation import Conversation
    from kraftbot.demo.github.pull import PullRequest
    from kraftbot.demo.github.repository import Repository


def label(repo: Repository, name: str) -> Json:
    return {
        **node("Label", zlib.crc32(name.encode())),
        "name": name,
        "url": f"{api_url(repo)}/labels",
        "description": "",
        "color": "ededed",
        "default": False,
        **each("archived_at archived_by", None),
    }


def issue(pull: PullRequest) -> Json:
    return {
        **_topic(pull),
        **urls(_url(pull), "repository labels comments events"),
        "pull_request": {"url": _url(pull)},
        "comments": len(pull.comments),
        "reactions": _reactions(pull),
    }


def listed_pull(pull: PullRequest) -> Json:
    """As in lists and in deliveries about reviews, which leave out `maintainer_can_modify`."""
    return {
        **_topic(pull),
        "head": _branch(pull.source, pull.branch, pull.head),
        "base": _branch(pull.repo, pull.base, pull.base_sha),
        "merged_at": moment(pull.updated_at) if pull.merged else None,
        "merge_commit_sha": pull.merge_commit,
        "auto_merge": None,
        **each("requested_reviewers requested_teams", []),
        **urls(_url(pull), "comments commits diff issue patch statuses"),
        **urls(_url(pull), "review_comment review_comments"),
        **links(
            _url(pull), "comments commits statuses html issue review_comments review_comment self"
        ),
    }


def pull(pull: PullRequest) -> Json:
    return {
        **listed_pull(pull),
        "merged": pull.merged,
        "maintainer_can_modify": pull.maintainer_can_modify,
        "mergeable_state": "unknown",
        **each("mergeable merged_by", None),
        **each("additions deletions changed_files commits comments review_comments", 0),
    }


def comment(pull: Conversation, comment: Comment) -> Json:
    shape = {
        **node("Comment", comment.id),
        **_written(pull, comment.author, comment.body),
        "reactions": _reactions(pull),
        **times(comment.created_at),
    }
    if thread := pull.thread_of(comment):
        reply = {} if comment.id == thread.id else {"in_reply_to_id": thread.id}
        return shape | _place(pull, thread) | reply | {"pull_request_review_id": comment.review}
    return shape | {"issue_url": _url(pull), "performed_via_github_app": None}


def thread(pull: Conversation, thread: Thread) -> Json:
    comments = [comment(pull, one) for one in thread.comments]
    return {"node_id": node("Thread", thread.id)["node_id"], "comments": comments}


def review(pull: Conversation, review: Review) -> Json:
    return {
        **node("Review", review.id),
        **_written(pull, review.author, review.body),
        "state": review.state,
        "commit_id": review.commit,
        "submitted_at": moment(review.created_at),
        "pull_request_url": _url(pull),
        **links(_url(pull), "html pull_request"),
    }


def _url(pull: Conversation) -> str:
    return f"{api_url(pull.repo)}/pulls/{pull.number}"


def _written(pull: Conversation, author: str, body: str | None) -> Json:
    return {
        "user": user(pull.site, author),
        "body": body,
        # What a private member of the organisation gets, so nothing may rely on it.
        "author_association": "CONTRIBUTOR",
        "url": _url(pull),
        "html_url": f"{html_url(pull.repo)}/pull/{pull.number}",
    }


def _topic(pull: PullRequest) -> Json:
    """What a pull request shares with the issue behind it."""
    return {
        **node("PullRequest", pull.id),
        **_written(pull, pull.author, pull.body),
        "number": pull.number,
        "title": pull.title,
        "state": pull.state,
        "draft": pull.draft,
        "labels": [label(pull.repo, name) for name in pull.labels],
        "locked": False,
        "assignees": [],
        "closed_at": moment(pull.updated_at) if pull.state == "closed" else None,
        **each("assignee milestone active_lock_reason", None),
        **times(pull.created_at, pull.updated_at),
    }


def _branch(repo: Repository, name: str, sha: str) -> Json:
    return {
        "label": f"{repo.owner}:{name}",
        "ref": name,
        "sha": sha,
        "user": user(repo.site, repo.owner),
        "repo": None if repo.deleted else repository(repo),
    }


def _place(pull: Conversation, thread: Thread) -> Json:
    note = thread.note
    return {
        "path": note.path,
        "side": note.side,
        "start_side": note.side if note.start_line else None,
        "start_line": thread.start_line,
        "commit_id": pull.head if thread.line else thread.commit,
        "original_commit_id": thread.commit,
        "original_start_line": note.start_line,
        "diff_hunk": "",
        "pull_request_url": _url(pull),
        **each("line position", thread.line),
        **each("original_line original_position", note.line),
        **links(_url(pull), "self html pull_request"),
    }


def _reactions(pull: Conversation) -> Json:
    counts = each("total_count +1 -1 laugh confused heart hooray eyes rocket", 0)
    return {"url": _url(pull), **counts}
