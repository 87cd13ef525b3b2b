"""A GitHub on loopback: its API, its git, its deliveries, and people to play on it."""

from kraftbot.demo.github.actions import Job, Step, WorkflowRun
from kraftbot.demo.github.gitstore import Entry
from kraftbot.demo.github.pull import PullRequest
from kraftbot.demo.github.records import MAINTAINER, Annotation, Note, Rejected
from kraftbot.demo.github.repository import Repository
from kraftbot.demo.github.standin import StandIn

__all__ = [
    "MAINTAINER",
    "Annotation",
    "Entry",
    "Job",
    "Note",
    "PullRequest",
    "Rejected",
    "Repository",
    "StandIn",
    "Step",
    "WorkflowRun",
]
