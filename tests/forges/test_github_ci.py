import asyncio
import tracemalloc
from datetime import datetime

import pytest

from kraftbot.demo.github import Annotation, Job, Step
from kraftbot.errors import Refused, Unavailable


@pytest.fixture
async def pull(github):
    return await github.repository.open_pull({"b": "b"})


async def failed_run(pull, *jobs):
    run = await pull.start_workflow()
    await run.finish(*jobs or [Job("test", "failure")])
    return run


async def only_failed_job(api, pull):
    (run,) = await api.ci_runs(pull.head)
    (job,) = await api.failed_jobs(run)
    return job


async def test_each_lineage_is_listed_once_by_its_newest_run(github, pull):
    await (await pull.start_workflow("CI")).finish(Job("test", "cancelled"))
    await pull.start_workflow("CI")
    await (await pull.start_workflow("CI", event="push")).finish(Job("test", "timed_out"))
    await (await pull.start_workflow("Docs")).finish(conclusion="action_required")
    await (await pull.start_workflow("Lint")).finish(conclusion="cancelled")
    await pull.repo.ci.report_check(pull.head, "coverage", "failure")
    await pull.repo.ci.report_check(pull.head, "coverage", "neutral")
    await pull.repo.ci.report_status(pull.head, "deploy", "success")

    assert [(run.kind, run.name, run.verdict) for run in await github.api.ci_runs(pull.head)] == [
        ("workflow", "CI", "pending"),
        ("workflow", "CI", "failed"),
        ("workflow", "Docs", "pending"),
        ("workflow", "Lint", "cancelled"),
        ("check", "coverage", "passed"),
        ("status", "deploy", "passed"),
    ]


async def test_a_failed_job_has_its_annotations_and_its_step(github, pull):
    steps = [Step("Set up", log="fine"), Step("Test", "failure", b"bad \xff")]
    notes = [Annotation("No", "a.py", 3), Annotation("Exit code 1", line=20, level="notice")]
    await failed_run(pull, Job("lint"), Job("test", "failure", steps=steps, annotations=notes))

    job = await only_failed_job(github.api, pull)
    assert (job.name, job.conclusion, job.failed_step) == ("test", "failure", "Test")
    assert [(a.level, a.path, a.line) for a in job.annotations] == [
        ("failure", "a.py", 3),
        ("notice", None, None),
    ]
    log = b"".join([chunk async for chunk in github.api.job_log(job)])
    stamp, text = log.splitlines()[-1].split(b" ", 1)
    assert text == b"bad \xff"
    assert job.step_times[0] < datetime.fromisoformat(stamp.decode()).timestamp()


async def test_a_huge_log_streams(github, pull):
    step = Step("Test", "failure", "the end", padding=100_000_000)
    await failed_run(pull, Job("test", "failure", steps=[step]))
    job = await only_failed_job(github.api, pull)

    tracemalloc.start()
    try:
        sizes = [len(chunk) async for chunk in github.api.job_log(job)]
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert sum(sizes) > 100_000_000
    assert peak < 5_000_000


async def test_a_lost_runner_leaves_no_log(github, pull):
    await failed_run(pull, Job("test", "failure", log=None))
    job = await only_failed_job(github.api, pull)
    assert [chunk async for chunk in github.api.job_log(job)] == []


async def test_another_apps_check_is_one_job_without_a_log(github, pull):
    await pull.repo.ci.report_check(pull.head, "lint", "failure", annotations=[Annotation("No")])
    job = await only_failed_job(github.api, pull)
    assert (job.name, [a.message for a in job.annotations]) == ("lint", ["No"])
    assert [chunk async for chunk in github.api.job_log(job)] == []


async def test_an_attempt_is_rerun_exactly_once(github, standin, pull):
    run = await failed_run(pull)
    standin.on_rerun = lambda run: run.finish(Job("test", "failure"))
    standin.faults.lose_answers()
    with pytest.raises(Unavailable):
        await github.api.rerun(run.id, 1)
    await github.api.rerun(run.id, 1)
    assert run.attempt == 2

    await asyncio.gather(*(github.api.rerun(run.id, 2) for _ in range(3)))
    assert [run.attempt for run in await github.api.ci_runs(pull.head)] == [3]


async def test_a_run_that_cannot_be_retried_is_refused(github, pull):
    run = await pull.start_workflow()
    await run.finish(conclusion="startup_failure")
    with pytest.raises(Refused, match="cannot be retried"):
        await github.api.rerun(run.id, 1)
