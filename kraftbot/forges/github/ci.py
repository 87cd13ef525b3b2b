"""What CI says about a commit: workflow runs, other apps' checks, and statuses."""

from collections.abc import AsyncIterator, Sequence
from typing import Literal

from kraftbot.errors import NotFound, Refused, Unavailable
from kraftbot.forges.github import wire
from kraftbot.forges.github.repository import RepoPart
from kraftbot.forges.protocol import Annotation, CiJob, CiRun, Verdict
from webhooks.github import PASSING

_ACTIONS_APP = "github-actions"
_LOG_CHUNK = 64 * 1024
_MOST_ANNOTATIONS = 300
_NO_LOG = 0
"""The id of a job that is not one of Actions'."""
_LEVELS: dict[str | None, Literal["failure", "warning", "notice"]] = {
    "failure": "failure",
    "warning": "warning",
}


class GitHubCi(RepoPart):
    async def ci_runs(self, commit: str) -> Sequence[CiRun]:
        client, own = self._client, (await self._shared.app.about()).id
        workflows = await client.all(
            wire.WorkflowRun, "/actions/runs", "workflow_runs", head_sha=commit
        )
        checks = await client.all(wire.CheckRun, f"/commits/{commit}/check-runs", "check_runs")
        statuses = await client.all(wire.Status, f"/commits/{commit}/status", "statuses")
        runs = [
            *map(_workflow, workflows),
            *(_check(check) for check in checks if not _is_counted(check, own)),
            *map(_status, statuses),
        ]
        return list({run.lineage: run for run in sorted(runs, key=lambda run: run.id)}.values())

    async def failed_jobs(self, run: CiRun) -> Sequence[CiJob]:
        if run.kind == "workflow":
            path = f"/actions/runs/{run.id}/attempts/{run.attempt}/jobs"
            jobs = await self._client.all(wire.Job, path, "jobs")
            return [await self._job(job) for job in jobs if _went_wrong(job.conclusion)]
        if run.verdict in ("pending", "passed"):
            return []
        annotations = await self._annotations(run.id) if run.kind == "check" else []
        return [CiJob(_NO_LOG, run.name, run.conclusion, annotations, url=run.url)]

    async def job_log(self, job: CiJob) -> AsyncIterator[bytes]:
        if job.id == _NO_LOG:
            return
        try:
            url = await self._client.locate(f"/actions/jobs/{job.id}/logs")
        except NotFound:
            return
        # The address is signed, and is not GitHub's, so it gets no token.
        async with self._client.transport.open("GET", url, {}) as response:
            if response.status in (404, 410):
                return
            if response.status != 200:
                raise Unavailable(f"the store of GitHub's logs answered {response.status}")
            async for chunk in response.content.iter_chunked(_LOG_CHUNK):
                yield chunk

    async def rerun(self, run_id: int, attempt: int) -> None:
        async with self._shared.locks("rerun", run_id):
            if await self._is_past(run_id, attempt):
                return
            try:
                await self._client.write("POST", f"/actions/runs/{run_id}/rerun-failed-jobs")
            except Refused:
                # Someone else may have been quicker.
                if not await self._is_past(run_id, attempt):
                    raise

    async def _is_past(self, run_id: int, attempt: int) -> bool:
        run = await self._client.get(wire.WorkflowRun, f"/actions/runs/{run_id}")
        return run.run_attempt > attempt or run.status != "completed"

    async def _job(self, job: wire.Job) -> CiJob:
        step = next((step for step in job.steps if _went_wrong(step.conclusion)), None)
        # A step whose runner was lost has no end of its own.
        began, ended = (step.started_at, step.completed_at or job.completed_at) if step else (0, 0)
        return CiJob(
            id=job.id,
            name=job.name,
            conclusion=job.conclusion or "",
            annotations=await self._annotations(int(job.check_run_url.rpartition("/")[2])),
            failed_step=step.name if step else None,
            step_times=(began, ended) if began and ended else None,
            url=job.html_url or "",
        )

    async def _annotations(self, check: int) -> list[Annotation]:
        annotations: list[Annotation] = []
        async for one in self._client.each(wire.Annotation, f"/check-runs/{check}/annotations"):
            annotations.append(_annotation(one))
            if len(annotations) == _MOST_ANNOTATIONS:
                break
        return annotations


def _is_counted(check: wire.CheckRun, own_app: int) -> bool:
    """Whether it is our own check, or a job that its workflow run already stands for."""
    return check.app is not None and (check.app.id == own_app or check.app.slug == _ACTIONS_APP)


def _went_wrong(conclusion: str | None) -> bool:
    return conclusion is not None and conclusion not in PASSING


def _verdict(conclusion: str | None) -> Verdict:
    if conclusion in (None, "pending"):
        return "pending"
    if conclusion in ("cancelled", "stale"):
        return "cancelled"
    return "passed" if conclusion in PASSING else "failed"


def _workflow(run: wire.WorkflowRun) -> CiRun:
    # `action_required` is a fork's run that waits for a maintainer to let it start.
    has_ended = run.status == "completed" and run.conclusion != "action_required"
    return CiRun(
        kind="workflow",
        id=run.id,
        name=run.name or run.path,
        lineage=f"workflow:{run.workflow_id}:{run.event}",
        verdict=_verdict(run.conclusion) if has_ended else "pending",
        conclusion=run.conclusion or "",
        attempt=run.run_attempt,
        url=run.html_url,
        updated_at=run.updated_at,
    )


def _check(check: wire.CheckRun) -> CiRun:
    return CiRun(
        kind="check",
        id=check.id,
        name=check.name,
        lineage=f"check:{check.app.id if check.app else ''}:{check.name}",
        verdict=_verdict(check.conclusion),
        conclusion=check.conclusion or "",
        url=check.html_url or "",
        description=check.output.title or "",
        updated_at=check.completed_at or check.started_at or 0,
    )


def _status(status: wire.Status) -> CiRun:
    return CiRun(
        kind="status",
        id=status.id,
        name=status.context,
        lineage=f"status:{status.context.lower()}",
        verdict=_verdict(status.state),
        conclusion="" if status.state == "pending" else status.state,
        url=status.target_url or "",
        description=status.description or "",
        updated_at=status.updated_at,
    )


def _annotation(annotation: wire.Annotation) -> Annotation:
    # The runner files what is about no file under `.github`, with a line of the log.
    path = annotation.path if annotation.path not in ("", ".github") else None
    return Annotation(
        level=_LEVELS.get(annotation.annotation_level, "notice"),
        message=annotation.message or "",
        title=annotation.title or "",
        path=path,
        line=(annotation.start_line or None) if path else None,
    )
