"""Checks, statuses and workflow runs.

None lists its pull requests. GitHub's do not for a fork, so nothing may rely on them.
"""

from __future__ import annotations

import zlib
from typing import TYPE_CHECKING

from kraftbot.demo.github.records import MAINTAINER, Annotation, CheckRun, Json, Status
from kraftbot.demo.github.shapes.accounts import api_url, app, html_url, repository, user
from kraftbot.demo.github.shapes.basics import LONG_AGO, each, moment, node, times, urls

if TYPE_CHECKING:
    from kraftbot.demo.github.actions import FinishedJob, WorkflowRun
    from kraftbot.demo.github.repository import Repository

_SOMEONE = {"name": MAINTAINER, "email": f"{MAINTAINER}@example.com", "date": moment(LONG_AGO)}


def check_run(repo: Repository, check: CheckRun) -> Json:
    url = f"{api_url(repo)}/check-runs/{check.id}"
    return {
        **node("CheckRun", check.id),
        "name": check.name,
        "head_sha": check.head_sha,
        "external_id": check.external_id,
        "status": check.status,
        "conclusion": check.conclusion,
        "started_at": moment(check.updated_at),
        "completed_at": moment(check.updated_at) if check.conclusion else None,
        "url": url,
        "html_url": f"{html_url(repo)}/runs/{check.id}",
        "details_url": check.details_url or f"{repo.site.url}/apps/{check.app.slug}",
        "output": {
            "title": check.title,
            "summary": check.summary,
            "text": None,
            "annotations_count": len(check.annotations),
            **urls(url, "annotations"),
        },
        "check_suite": {"id": check.app.id},
        "app": app(repo.site, check.app),
        "pull_requests": [],
    }


def check_suite(repo: Repository, check: CheckRun) -> Json:
    return {
        **node("CheckSuite", check.app.id),
        **_head(check.head_sha),
        "status": "queued",
        "app": {**app(repo.site, check.app), "events": []},
        "latest_check_runs_count": 1,
        **each("url check_runs_url", f"{api_url(repo)}/check-suites/{check.app.id}"),
        **each("conclusion before after", None),
        **times(check.updated_at),
    }


def annotation(repo: Repository, annotation: Annotation) -> Json:
    return {
        "path": annotation.path,
        "annotation_level": annotation.level,
        "title": annotation.title,
        "message": annotation.message,
        "blob_href": html_url(repo),
        **each("start_line end_line", annotation.line),
        **each("start_column end_column raw_details", None),
    }


def status(repo: Repository, status: Status) -> Json:
    return {
        **node("Status", status.id),
        "context": status.context,
        "state": status.state,
        "description": status.description,
        "target_url": status.url,
        "avatar_url": None,
        "url": f"{api_url(repo)}/statuses/{status.sha}",
        **times(status.created_at),
    }


def status_event(repo: Repository, reported: Status) -> Json:
    url = f"{api_url(repo)}/commits/{reported.sha}"
    unsigned = {"verified": False, "reason": "unsigned"}
    details = {
        "message": "",
        "tree": {"sha": reported.sha, "url": url},
        "url": url,
        "comment_count": 0,
        "verification": unsigned | each("signature payload verified_at", None),
        **each("author committer", _SOMEONE),
    }
    commit = {
        "commit": details,
        "parents": [],
        **each("sha node_id", reported.sha),
        **each("url html_url comments_url", url),
        **each("author committer", None),
    }
    about = {"sha": reported.sha, "name": repo.name, "commit": commit, "branches": []}
    return status(repo, reported) | about


def workflow_run(run: WorkflowRun) -> Json:
    url = f"{api_url(run.repo)}/actions/runs/{run.id}"
    return {
        **node("WorkflowRun", run.id),
        **_head(run.head_sha),
        **each("name display_title", run.name),
        "workflow_id": zlib.crc32(run.name.encode()),
        "path": f".github/workflows/{run.name.lower()}.yml",
        "event": run.event,
        "status": "completed" if run.conclusion else "in_progress",
        "conclusion": run.conclusion,
        "run_number": 1,
        "run_attempt": run.attempt,
        "run_started_at": moment(run.updated_at),
        "check_suite_id": run.id,
        "check_suite_node_id": f"CheckSuite_{run.id}",
        "url": url,
        "html_url": f"{html_url(run.repo)}/actions/runs/{run.id}",
        "previous_attempt_url": None,
        **urls(url, "artifacts cancel check_suite jobs logs rerun workflow"),
        **each("repository head_repository", repository(run.repo)),
        **each("actor triggering_actor", user(run.repo.site, MAINTAINER)),
        **times(run.updated_at),
    }


def job(run: WorkflowRun, done: FinishedJob) -> Json:
    api = api_url(run.repo)
    steps = [
        {"number": number, "name": step.name, **_ended(step.conclusion, began, ended)}
        for number, (step, began, ended) in enumerate(done.timeline(), start=1)
    ]
    return {
        **node("CheckRun", done.id),
        **_ended(done.job.conclusion, done.timeline()[0][1], done.finished_at),
        "name": done.job.name,
        "workflow_name": run.name,
        "run_id": run.id,
        "head_sha": run.head_sha,
        "steps": steps,
        "labels": [],
        "created_at": steps[0]["started_at"],
        "url": f"{api}/actions/jobs/{done.id}",
        "run_url": f"{api}/actions/runs/{run.id}",
        "check_run_url": f"{api}/check-runs/{done.id}",
        "html_url": f"{html_url(run.repo)}/actions/runs/{run.id}/job/{done.id}",
        **each("head_branch runner_id runner_name runner_group_id runner_group_name", None),
    }


def _ended(conclusion: str, began: float, ended: float) -> Json:
    span = {"started_at": moment(began), "completed_at": moment(ended)}
    return {"status": "completed", "conclusion": conclusion, **span}


def _head(sha: str) -> Json:
    commit = {
        "message": "",
        "timestamp": moment(LONG_AGO),
        **each("id tree_id", sha),
        **each("author committer", _SOMEONE),
    }
    return {"head_sha": sha, "head_branch": None, "head_commit": commit, "pull_requests": []}
