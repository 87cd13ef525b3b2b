"""The stand-in's state as GitHub's JSON, with every field that GitHub's descriptions require."""

from kraftbot.demo.github.shapes.accounts import app, installation, profile, push, repository, user
from kraftbot.demo.github.shapes.basics import moment, node
from kraftbot.demo.github.shapes.ci import (
    annotation,
    check_run,
    check_suite,
    job,
    status,
    status_event,
    workflow_run,
)
from kraftbot.demo.github.shapes.pulls import (
    comment,
    issue,
    label,
    listed_pull,
    pull,
    review,
    thread,
)

__all__ = [
    "annotation", "app", "check_run", "check_suite", "comment", "installation", "issue", "job",
    "label", "listed_pull", "moment", "node", "profile", "pull", "push", "repository", "review",
    "status", "status_event", "thread", "user", "workflow_run",
]  # fmt: skip
