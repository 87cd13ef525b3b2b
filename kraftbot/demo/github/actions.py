"""A repository's CI: workflow runs, other apps' checks, and commit statuses."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from kraftbot.demo.github import shapes
from kraftbot.demo.github.records import MAINTAINER, Annotation, App, CheckRun, Rejected, Status
from webhooks.github import PASSING

if TYPE_CHECKING:
    from kraftbot.demo.github.repository import Repository

_STEP_SECONDS = 2


@dataclass(frozen=True)
class Step:
    name: str
    conclusion: str = "success"
    log: str | bytes = ""
    padding: int = 0
    """About this many bytes of filler come before `log`. They are streamed, never stored."""


@dataclass(frozen=True)
class Job:
    name: str = "test"
    conclusion: str = "success"
    log: str | bytes | None = ""
    """The log of its only step, unless it has `steps`. None leaves no log, as a lost runner may."""
    annotations: Sequence[Annotation] = ()
    steps: Sequence[Step] = ()


@dataclass(frozen=True)
class FinishedJob:
    id: int
    job: Job
    finished_at: float

    def timeline(self) -> list[tuple[Step, int, int]]:
        """Each step, with the seconds at which it began and ended."""
        job = self.job
        steps = job.steps or [Step(f"Run {job.name}", job.conclusion, job.log or "")]
        first = int(self.finished_at) - _STEP_SECONDS * len(steps)
        starts = range(first, int(self.finished_at), _STEP_SECONDS)
        return [(step, at, at + _STEP_SECONDS) for step, at in zip(steps, starts, strict=True)]

    def log(self) -> Iterator[bytes]:
        yield "\N{BYTE ORDER MARK}".encode()
        for step, began, _ in self.timeline():
            stamp = shapes.moment(began + 1).replace("Z", ".0000000Z ").encode()
            filler = (stamp + b"." * 70 + b"\n") * 640
            for _ in range(0, step.padding, len(filler)):
                yield filler
            text = step.log.encode() if isinstance(step.log, str) else step.log
            yield b"".join(stamp + line + b"\n" for line in text.splitlines())


class WorkflowRun:
    def __init__(self, repo: Repository, head_sha: str, name: str, event: str) -> None:
        self.repo, self.head_sha, self.name, self.event = repo, head_sha, name, event
        self.id = repo.site.next_id()
        self.conclusion: str | None = None
        self.attempts: list[list[FinishedJob]] = [[]]
        self.updated_at = time.time()

    @property
    def attempt(self) -> int:
        return len(self.attempts)

    async def finish(self, *jobs: Job, conclusion: str | None = None) -> None:
        """End this attempt: by default as its jobs did, or with one job that passed."""
        ci, app = self.repo.ci, self.repo.site.other_app("github-actions")
        for job in jobs or ([] if conclusion else [Job()]):
            # A job is a check run too, with the same id.
            check = ci.add_check(app, job.name, self.head_sha)
            check.annotations = job.annotations
            ci.update_check(check, conclusion=job.conclusion)
            self.attempts[-1].append(FinishedJob(check.id, job, time.time()))
        bad = {done.job.conclusion for done in self.attempts[-1]} - PASSING
        worst = "cancelled" if bad == {"cancelled"} else "failure" if bad else "success"
        self.conclusion = conclusion or worst
        self.announce("completed")

    async def rerun(self) -> None:
        """Start a new attempt that keeps the jobs that passed."""
        if self.conclusion is None:
            raise Rejected(403, "This workflow is already running")
        if self.conclusion in (*PASSING, "startup_failure"):
            raise Rejected(403, "This workflow run cannot be retried")
        passed = (done for done in self.attempts[-1] if done.job.conclusion in PASSING)
        self.attempts.append(list(passed))
        self.conclusion = None
        self.announce("in_progress")

    def announce(self, action: str) -> None:
        self.updated_at = time.time()
        payload = {"action": action, "workflow": None, "workflow_run": shapes.workflow_run(self)}
        self.repo.emit("workflow_run", MAINTAINER, payload)


class Ci:
    def __init__(self, repo: Repository) -> None:
        self.repo = repo
        self.runs: dict[int, WorkflowRun] = {}
        self.checks: dict[int, CheckRun] = {}
        self._checks_by_commit: defaultdict[str, list[CheckRun]] = defaultdict(list)
        self._statuses: defaultdict[str, dict[str, Status]] = defaultdict(dict)

    def checks_on(self, sha: str) -> list[CheckRun]:
        """Every app's, oldest first."""
        return self._checks_by_commit[sha]

    def statuses_on(self, sha: str) -> list[Status]:
        """The latest of each context."""
        return list(self._statuses[sha].values())

    def has_passed(self, sha: str, name: str) -> bool:
        states = {status.context: status.state for status in self.statuses_on(sha)}
        states |= {check.name: check.state for check in self.checks_on(sha)}
        return states.get(name) in PASSING

    async def start_workflow(
        self, sha: str, name: str = "CI", *, event: str = "pull_request"
    ) -> WorkflowRun:
        run = WorkflowRun(self.repo, sha, name, event)
        self.runs[run.id] = run
        run.announce("requested")
        return run

    async def report_check(
        self,
        sha: str,
        name: str,
        conclusion: str | None = None,
        *,
        app: str = "other-ci",
        title: str | None = None,
        annotations: Sequence[Annotation] = (),
    ) -> CheckRun:
        """Start another app's check or, given a conclusion, complete it."""
        owner = self.repo.site.other_app(app)
        pending = (check for check in self.checks_on(sha) if check.conclusion is None)
        same = (check for check in pending if (check.app, check.name) == (owner, name))
        check = next(same, None) or self.add_check(owner, name, sha)
        check.title, check.annotations = title, annotations
        self.update_check(check, status="in_progress", conclusion=conclusion)
        return check

    async def report_status(
        self,
        sha: str,
        context: str,
        state: str,
        description: str | None = None,
        *,
        url: str | None = None,
        by: str = "other-ci[bot]",
    ) -> None:
        status = Status(self.repo.site.next_id(), sha, context, state, description, url)
        self._statuses[sha][context] = status
        self.repo.emit("status", by, shapes.status_event(self.repo, status))

    def add_check(self, app: App, name: str, sha: str) -> CheckRun:
        check = CheckRun(self.repo.site.next_id(), app, name, sha)
        self.checks[check.id] = check
        self._checks_by_commit[sha].append(check)
        self.announce(check, "created", app.login)
        return check

    def update_check(
        self, check: CheckRun, *, status: str | None = None, conclusion: str | None = None
    ) -> None:
        check.updated_at = time.time()
        if conclusion:
            check.status, check.conclusion = "completed", conclusion
            self.announce(check, "completed", check.app.login)
        elif check.conclusion is None:
            # GitHub accepts a request to reopen a completed run, and leaves the run completed.
            check.status = status or check.status
        self.repo.site.changed()

    def announce(self, check: CheckRun, action: str, by: str, **details: Any) -> None:
        payload = {"action": action, "check_run": shapes.check_run(self.repo, check)}
        self.repo.emit("check_run", by, payload | details)
