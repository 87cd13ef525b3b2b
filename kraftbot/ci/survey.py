"""What a whole CI run's failure comes down to."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from kraftbot.ci.classify import Cause, Diagnosis, classify, job_findings
from kraftbot.ci.logs import read_log
from kraftbot.engine.findings import Finding
from kraftbot.engine.records import BrokenRun
from kraftbot.forges.protocol import Ci, CiJob, CiRun

# One job's cause outweighs those after it. A cancelled job is mostly a sibling of one that failed.
_PRECEDENCE: tuple[Cause, ...] = ("code", "neither", "superseded", "infrastructure", "cancelled")
_MOST_JOBS_READ = 50


@dataclass(frozen=True)
class Examined:
    job: CiJob
    log: str
    diagnosis: Diagnosis


@dataclass(frozen=True)
class Survey:
    run: CiRun
    cause: Cause
    jobs: Sequence[Examined]
    """Those with that cause."""

    @property
    def evidence(self) -> str:
        return self.jobs[0].diagnosis.evidence

    def findings(self, task_path: str) -> list[Finding]:
        found = (f for each in self.jobs for f in job_findings(each.job, each.log, task_path))
        return list({(finding.tag, finding.line): finding for finding in found}.values())

    def broken(self) -> BrokenRun:
        run, diagnoses = self.run, [each.diagnosis for each in self.jobs]
        most = 1 if any(diagnosis.once for diagnosis in diagnoses) else 2
        return BrokenRun(
            run_id=run.id,
            attempt=run.attempt,
            lineage=run.lineage,
            name=run.name,
            url=run.url,
            evidence=self.evidence,
            most_reruns=most if self.cause == "infrastructure" else 0,
            rate_limited=any(diagnosis.rate_limited for diagnosis in diagnoses),
        )


async def survey(ci: Ci, run: CiRun, patterns: Sequence[str]) -> Survey:
    """`run` has finished without passing."""
    jobs = await ci.failed_jobs(run)
    examined = []
    for job in jobs[:_MOST_JOBS_READ]:
        log = await read_log(ci.job_log(job), job) if run.kind == "workflow" else run.description
        examined.append(Examined(job, log, await asyncio.to_thread(classify, job, log, patterns)))
    # A job that went unread may have failed on the code.
    unread = [job for job in jobs[_MOST_JOBS_READ:] if job.conclusion != "cancelled"]
    for job in unread[:1] if jobs else [CiJob(run.id, run.name, run.conclusion, url=run.url)]:
        examined.append(Examined(job, run.description, classify(job, run.description)))
    cause = min((each.diagnosis.cause for each in examined), key=_PRECEDENCE.index)
    return Survey(run, cause, [each for each in examined if each.diagnosis.cause == cause])
