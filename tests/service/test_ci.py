"""Rerunning what the infrastructure broke, repairing what the code broke, and the forge tasks."""

import pytest

from kraftbot.demo.github.actions import Job, Step
from kraftbot.demo.github.records import Annotation, Note
from kraftbot.engine.inputs import Command, Commands
from tests.support.bot import key_of, notes_of, summary_of
from tests.support.chains import MEND, forge, gate, node, sh

LOST = "The hosted runner lost communication with the server."
LOST_RUNNER = Job(conclusion="failure", log=None, annotations=[Annotation(LOST)])
NOT_ACQUIRED = "The job was not acquired by Runner of type hosted even after multiple attempts"
NO_RUNNER = Job(conclusion="cancelled", log=None, annotations=[Annotation(NOT_ACQUIRED)])
RED = Job("unit", "failure", annotations=[Annotation("assert BAD == good", "a.txt", 1)])
EXIT_1 = "##[error]Process completed with exit code 1."
QUICK = {"ci": {"settle": "0.01s", "backoff": "0.3s", "grace": "0.3s"}}
PATIENT = {"ci": {"settle": "0.01s"}}
WAIT = node("ci", forge("ci", "ci"))
LOOP = node("ci", forge("ci", "ci"), repair=[sh("mend", MEND), forge("sync", "sync")])


async def with_workflow(bot, *nodes, rules=PATIENT, from_fork=False):
    repo = await bot.repo(*nodes, rules=rules)
    fork = await repo.fork("olga") if from_fork else None
    pull = await repo.open_pull({"a.txt": "BAD\n"}, fork=fork)
    run = await pull.start_workflow()
    await bot.settle()
    return pull, run


async def test_a_lost_runner_is_rerun_once_and_passes(bot):
    pull, run = await with_workflow(bot, LOOP)
    bot.github.faults.duplicate_deliveries(None)
    bot.github.faults.lose_answers(match="rerun")
    await run.finish(Job("lint"), LOST_RUNNER)
    await bot.settle()
    assert (run.attempt, (await bot.item(pull)).status) == (2, "waiting")

    await run.finish()
    await bot.settle()
    assert (run.attempt, pull.check_state) == (2, "success")
    assert await bot.events(pull, "fix_cycle_started") == []
    assert "CI rerun of `CI`, after attempt 1 ended with: `The hosted runner lost" in summary_of(
        pull
    )


async def test_reruns_need_no_chain_that_waits_and_no_admission(bot):
    _, run = await with_workflow(bot, node("check", sh("unit", "true")), from_fork=True)
    await run.finish(LOST_RUNNER)
    await bot.settle()
    assert run.attempt == 2


async def test_a_pull_request_from_before_the_installation_gets_reruns_and_nothing_else(bot):
    repo = await bot.repo(node("check", sh("unit", "true")))
    pull = await bot.open_before_installing(repo, {"a": "x"})
    run = await pull.start_workflow()
    await run.finish(LOST_RUNNER)
    await bot.settle()
    assert (run.attempt, pull.check, await bot.events(pull, "task_started")) == (2, None, [])


@pytest.mark.parametrize(
    "jobs",
    [
        pytest.param([RED, LOST_RUNNER], id="one-real-failure"),
        pytest.param([Job(conclusion="failure", log=f"{LOST}\n{EXIT_1}")], id="look-alike"),
    ],
)
async def test_a_real_failure_is_never_rerun(bot, jobs):
    pull, run = await with_workflow(bot, WAIT)
    await run.finish(*jobs)
    await bot.settle()
    assert (run.attempt, pull.check.title) == (1, "Stuck in ci")


async def test_a_repository_can_add_patterns_of_its_own(bot):
    rules = {"ci": {"infrastructure_patterns": ["device farm offline"]}}
    _, run = await with_workflow(bot, WAIT, rules=rules)
    await run.finish(Job(conclusion="failure", log=f"Device farm offline\n{EXIT_1}"))
    await bot.settle()
    assert run.attempt == 2


async def test_a_red_test_is_repaired_pushed_and_passes(bot):
    pull, run = await with_workflow(bot, LOOP)
    await run.finish(RED)
    await bot.settle()
    assert (await pull.read("a.txt"), pull.check_state) == (b"good\n", "in_progress")
    assert (pull.threads[0].path, pull.threads[0].resolved) == ("a.txt", False)

    await (await pull.start_workflow()).finish()
    await bot.github.until(lambda: pull.check_state == "success")
    assert pull.threads[0].resolved


async def test_a_failure_without_annotations_shows_the_telling_lines_of_a_long_log(bot):
    pull, run = await with_workflow(bot, WAIT)
    log = f"FAILED test_a.py::test_total - assert 1 == 2\n{EXIT_1}"
    await run.finish(
        Job(conclusion="failure", steps=[Step("Test", "failure", log, padding=3_000_000)])
    )
    await bot.settle()
    assert "FAILED test_a.py::test_total - assert 1 == 2" in summary_of(pull)


async def test_reruns_run_out_and_retry_asks_for_another(bot):
    recover = {"on_failure": {"tasks": [sh("recover", "true")]}}
    pull, run = await with_workflow(
        bot, LOOP | recover, rules={"ci": {**QUICK["ci"], "grace": "1h"}}
    )
    for attempt in (2, 3):
        await run.finish(NO_RUNNER)
        await bot.github.until(lambda attempt=attempt: run.attempt == attempt)
    await run.finish(NO_RUNNER)
    await bot.settle()

    first, second = (await bot.item(pull)).reruns
    asked = [event["at"] for event in await bot.events(pull, "ci_rerun")]
    assert [first.at - asked[0], second.at - asked[1]] == pytest.approx([0, 0.3], abs=0.001)
    assert notes_of(pull)[0].endswith("run: `/kraft retry`")
    assert {event["role"] for event in await bot.events(pull, "task_started")} == {"measure"}

    await bot.say(pull, "/kraft retry")
    assert run.attempt == 4
    await run.finish()
    await bot.settle()
    assert pull.check_state == "success"


async def test_a_rate_limited_job_is_not_rerun_at_once(bot):
    pull, run = await with_workflow(bot, WAIT)
    log = (
        "Error response from daemon: toomanyrequests: You have reached your pull rate limit.\n"
        "##[error]Docker pull failed with exit code 1"
    )
    await run.finish(Job(conclusion="failure", log=log))
    await bot.settle()
    assert (run.attempt, len((await bot.item(pull)).reruns)) == (1, 1)


async def test_a_rerun_that_was_dropped_is_not_waited_for(bot):
    pull, run = await with_workflow(bot, WAIT, rules={"ci": {"settle": "0.01s", "backoff": "2s"}})
    await run.finish(NO_RUNNER)
    await bot.github.until(lambda: run.attempt == 2)
    await run.finish(NO_RUNNER)
    await bot.github.until(lambda: second_rerun_is_due(bot, pull))
    await bot.service.worker.tell(key_of(pull), [Commands("maya", (Command("abandon"),))])
    await bot.github.until(lambda: "It did not happen" in summary_of(pull))
    await bot.say(pull, "/kraft start")
    await bot.say(pull, "/kraft retry")
    assert run.attempt == 3


async def second_rerun_is_due(bot, pull):
    return len((await bot.item(pull)).reruns) == 2


async def test_a_cancelled_run_waits_for_its_successor(bot):
    pull, run = await with_workflow(bot, WAIT)
    await run.finish(Job(conclusion="cancelled"))
    await bot.settle()
    assert (await bot.item(pull)).status == "waiting"
    await (await pull.start_workflow()).finish()
    await bot.settle()
    assert (run.attempt, pull.check_state) == (1, "success")


async def test_a_cancelled_run_with_no_successor_suggests_retry(bot):
    repo = await bot.repo(WAIT, rules=QUICK)
    bot.github.deliveries.hold()
    pull = await repo.open_pull({"a": "x"})
    run = await pull.start_workflow()
    await run.finish(Job(conclusion="cancelled"))
    bot.github.deliveries.release()
    await bot.github.until(lambda: notes_of(pull))
    assert "no run took its place" in notes_of(pull)[0]
    await bot.say(pull, "/kraft retry")
    assert run.attempt == 2


async def test_a_bad_workflow_is_neither_rerun_nor_repaired(bot):
    pull, run = await with_workflow(bot, LOOP)
    await run.finish(conclusion="startup_failure")
    await bot.settle()
    assert (await bot.item(pull)).reason.startswith(
        "failed: ci.main.ci found that CI could not run"
    )


async def test_a_repository_without_ci_passes_and_says_so(bot):
    pull = await (await bot.repo(WAIT, rules=QUICK)).open_pull({"a": "x"})
    await bot.github.until(lambda: pull.check_state == "success")
    assert "No CI reported on this head." in summary_of(pull)


async def test_checks_and_statuses_that_register_late_count_and_only_for_this_head(bot):
    repo = await bot.repo(WAIT, rules={"ci": {"settle": "1h"}})
    pull = await repo.open_pull({"a": "x"})
    await repo.ci.report_status(pull.base_sha, "elsewhere", "failure")
    await repo.ci.report_status(pull.head, "quick", "success")
    await bot.settle()
    assert pull.check_state == "in_progress"

    await repo.ci.report_check(pull.head, "coverage", "failure", title="Down to 10%")
    await bot.settle()
    assert "Down to 10%" in summary_of(pull)


REVIEW = node(
    "review",
    forge("bot", "automated_review", reviewer="critic"),
    repair=[sh("mend", MEND), forge("sync", "sync")],
)


async def test_a_review_bots_open_comments_are_findings(bot):
    pull = await (await bot.repo(REVIEW)).open_pull({"a.txt": "BAD\n"})
    await pull.review(body="Hm", notes=[Note("a.txt", 1, "Mine")])
    await bot.settle()
    assert (await bot.item(pull)).reason == "waiting for a review by critic"

    await pull.review(body="One remark", notes=[Note("a.txt", 1, "This is bad")], by="critic[bot]")
    await bot.settle()
    assert await pull.read("a.txt") == b"good\n"
    assert [thread.comments[0].author for thread in pull.threads] == ["maya", "critic[bot]"]
    await pull.review(
        body="Overview\n\nThis adds a rate limit, and says when it is reached.", by="critic[bot]"
    )
    await bot.settle()
    assert pull.check_state == "success"


async def test_a_review_bot_that_errored_suggests_retry(bot):
    pull = await (await bot.repo(REVIEW)).open_pull({"a.txt": "BAD\n"})
    await pull.review(
        body="Critic encountered an error and was unable to review.", by="critic[bot]"
    )
    await bot.settle()
    assert (await bot.item(pull)).stop.suggestion.action == "retry"


async def test_an_external_approval_is_a_maintainers_of_this_head(bot):
    repo = await bot.repo(node("wait", forge("people", "external_approval")))
    pull = await repo.open_pull({"a": "x"}, by="otto")
    await pull.approve(by="rita")
    await bot.settle()
    assert pull.check_state == "in_progress"

    for act, state in [(pull.approve, "success"), (lambda: pull.push({"a": "y"}), "in_progress")]:
        await act()
        await bot.settle()
        assert pull.check_state == state


async def test_the_approved_head_is_merged_under_branch_protection(bot):
    repo = await bot.repo(gate(), node("merge", forge("merge", "merge", method="squash")))
    repo.protect("main", checks=["kraftbot", "build"])
    pull = await repo.open_pull({"a": "x"})
    await bot.settle()
    await bot.say(pull, "/kraft approve")
    assert (pull.check_state, pull.merged) == ("success", False)

    await repo.ci.report_status(pull.head, "build", "success")
    await bot.settle()
    assert (pull.merged, (await bot.item(pull)).status, pull.check_state) == (
        True,
        "completed",
        "success",
    )


async def test_a_head_that_slips_in_before_the_merge_is_not_merged(bot):
    repo = await bot.repo(gate(), node("merge", forge("merge", "merge")))
    repo.protect("main", checks=["build"])
    pull = await repo.open_pull({"a": "x"})
    await bot.settle()
    await bot.say(pull, "/kraft approve")
    approved = pull.head
    bot.github.faults.drop_deliveries(match="pull_request")
    await pull.push({"a": "slipped in"})
    for head in (pull.head, approved):
        await repo.ci.report_status(head, "build", "success")
    await bot.settle()
    assert (pull.merged, pull.check.title) == (False, "Waiting for approval at signoff")
