"""Commit statuses, which are both the bot's check and all that CI reports."""

from collections.abc import AsyncIterator, Sequence
from urllib.parse import urljoin

from kraftbot.errors import Refused
from kraftbot.forges.gitea import wire
from kraftbot.forges.gitea.repository import RepoPart
from kraftbot.forges.protocol import Check, CiJob, CiRun, Verdict
from kraftbot.forges.wire import cut
from webhooks.payloads import CHECK_NAME

# Only the three states that every version knows, and that branch protection reads one way.
_STATES = {
    "queued": "pending",
    "running": "pending",
    "action_required": "pending",
    "success": "success",
    "skipped": "success",
    "cancelled": "failure",
}
_VERDICTS: dict[str, Verdict] = {"pending": "pending", "success": "passed", "skipped": "passed"}
# Actions reports a cancelled job as a failure with these words.
_CANCELLED = "Has been cancelled"
_DESCRIPTION_BYTES = 255


class GiteaStatuses(RepoPart):
    async def set_check(self, number: int, commit: str, check: Check) -> None:
        wanted = _STATES[check.state], cut(check.title, _DESCRIPTION_BYTES), check.url or ""
        shown = (await self._statuses(commit)).get(CHECK_NAME)
        if shown and (shown.status, shown.description, shown.target_url) == wanted:
            return
        status = dict(zip(("state", "description", "target_url"), wanted, strict=True))
        await self._client.write("POST", f"/statuses/{commit}", {"context": CHECK_NAME, **status})

    async def ci_runs(self, commit: str) -> Sequence[CiRun]:
        statuses = await self._statuses(commit)
        return [self._run(status) for name, status in statuses.items() if name != CHECK_NAME]

    async def failed_jobs(self, run: CiRun) -> Sequence[CiJob]:
        if run.verdict in ("pending", "passed"):
            return []
        return [CiJob(run.id, run.name, run.conclusion, url=run.url)]

    async def job_log(self, job: CiJob) -> AsyncIterator[bytes]:
        """A status has no log."""
        return
        yield

    async def rerun(self, run_id: int, attempt: int) -> None:
        raise Refused("Gitea's API cannot rerun CI")

    async def _statuses(self, commit: str) -> dict[str, wire.Status]:
        """The newest of each context."""
        path = f"/commits/{commit}/statuses"
        statuses = await self._client.all(wire.Status, path, sort="leastindex")
        return {status.context: status for status in statuses}

    def _run(self, status: wire.Status) -> CiRun:
        cancelled = status.status == "failure" and status.description == _CANCELLED
        return CiRun(
            kind="status",
            id=status.id,
            name=status.context,
            lineage=f"status:{status.context}",
            verdict="cancelled" if cancelled else _VERDICTS.get(status.status, "failed"),
            conclusion="cancelled" if cancelled else status.status,
            # Actions gives only a path.
            url=status.target_url and urljoin(self._client.site, status.target_url),
            description=status.description,
            updated_at=status.updated_at,
        )
