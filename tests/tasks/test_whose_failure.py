"""Each reported failure is this change's, already on the base, or flaky."""

import pytest

from tests.support.bot import summary_of
from tests.support.chains import node, sh
from tests.tasks.tools import labels, lint, passes_on_run, roles, side_runs, unit


async def test_the_bases_failures_hold_nothing_up_and_are_measured_once_a_commit(bot):
    broken = {"a.txt": "BAD old\n", "t/old": "false"}
    repo = await bot.repo(node("check", lint(), unit(retries=0), repair="true"), files=broken)
    first = await repo.open_pull({"a.txt": "fine\nBAD old\n"})
    await bot.settle()

    assert first.check_state == "success"
    assert await labels(bot, first) == {"inherited": ["a.txt:2", "t/old"]}
    assert await side_runs(bot, first) == ["on the base", "on the base"]
    assert "2 findings already on the base" in summary_of(first)
    assert first.threads == []

    second = await repo.open_pull({"b.txt": "fine\n"})
    await bot.settle()
    assert second.check_state == "success"
    assert await side_runs(bot, second) == []

    await repo.commit({"a.txt": "mended\n"})
    third = await repo.open_pull({"c.txt": "BAD\n"})
    await bot.settle()
    assert await labels(bot, third) == {"own": ["c.txt:1"], "inherited": ["t/old"]}
    assert await side_runs(bot, third) == ["on the base", "on the base"]


async def test_all_else_counts_on_whatever_line(bot):
    files = {"a.txt": "import\nuse\n", "b.txt": "BAD\n1\n2\n3\n", "c.txt": "BAD on line 9\n"}
    repo = await bot.repo(node("check", lint()), files=files)
    moved_and_renamed = {"b.txt": "1\n2\n3\nBAD\n", "c.txt": None, "d.txt": files["c.txt"]}
    pull = await repo.open_pull({"a.txt": "use\n", **moved_and_renamed})
    await bot.settle()

    assert await labels(bot, pull) == {"own": ["a.txt:1", "b.txt:4"], "inherited": ["d.txt:1"]}
    assert pull.check_state == "action_required"


async def test_if_the_base_cannot_be_measured_everything_counts(bot):
    repo = await bot.repo(node("check", lint("test -e new\n")), files={"a.txt": "BAD\n"})
    pull = await repo.open_pull({"new": ""})
    await bot.settle()

    assert await labels(bot, pull) == {"own": ["a.txt:1"]}
    assert "could not be measured" in summary_of(pull)


async def test_the_base_is_left_alone_when_it_is_off_or_nothing_was_reported(bot):
    tasks = lint(baseline=False), unit(), sh("plain", "false")
    repo = await bot.repo(node("check", *tasks), files={"a.txt": "BAD\n", "t/a": "true"})
    pull = await repo.open_pull({"new": ""})
    await bot.settle()

    assert sorted((await labels(bot, pull))["own"]) == ["`false`", "a.txt:1"]
    assert await side_runs(bot, pull) == []


async def test_the_base_is_built_before_it_is_tested(bot):
    steps = [{"id": "a", "tasks": [sh("build", "cp src out")]}, {"id": "b", "tasks": [unit()]}]
    repo = await bot.repo(node("check", steps=steps), files={"src": "1", "t/a": "grep -qs 1 out"})
    pull = await repo.open_pull({"src": "2"})
    await bot.settle()

    assert await labels(bot, pull) == {"own": ["t/a"]}


async def test_a_test_that_passes_on_its_retry_is_flaky_and_opens_no_loop(bot):
    repo = await bot.repo(node("check", unit(), repair="true"))
    pull = await repo.open_pull({"t/a": passes_on_run(2)})
    await bot.settle()

    assert await labels(bot, pull) == {"flaky": ["t/a"]}
    assert await side_runs(bot, pull) == ["retry"]
    assert await roles(bot, pull) == ["measure"]
    assert pull.check_state == "success"
    assert "1 finding flaky" in summary_of(pull)


async def test_one_run_tells_all_three_apart(bot):
    files = {"t/flaky": passes_on_run(3), "t/new": "true", "t/old": "false"}
    repo = await bot.repo(node("check", unit(retries=2)), files=files)
    pull = await repo.open_pull({"t/new": "false"})
    await bot.settle()

    assert await labels(bot, pull) == {
        "own": ["t/new"],
        "inherited": ["t/old"],
        "flaky": ["t/flaky"],
    }
    (finding,) = (await bot.item(pull)).open_findings
    assert (finding.severity, finding.failure) == ("critical", True)


@pytest.mark.parametrize(("status", "check"), [("done", "success"), ("failed", "action_required")])
async def test_a_result_file_keeps_its_say_beside_a_labelled_report(bot, status, check):
    result = f"""echo '{{"status": "{status}"}}' > $KRAFT_RESULT_PATH\n"""
    files = {"t/flaky": passes_on_run(2), "t/old": "false"}
    repo = await bot.repo(node("check", unit(result)), files=files)
    pull = await repo.open_pull({"new": ""})
    await bot.settle()

    found = await labels(bot, pull)
    assert (found["inherited"], found["flaky"]) == (["t/old"], ["t/flaky"])
    assert pull.check_state == check


async def test_a_missing_stale_or_broken_report_or_a_crash_fails_its_task(bot):
    junit = {"format": "junit", "path": "report.xml"}
    tasks = [
        sh("stale", "true", report=junit),
        sh("broken", "echo '<testsuite'", report={"format": "junit"}),
        sh("crashed", "echo 'a.txt:1: half way'; exit 139", report={"format": "text"}),
    ]
    files = {"report.xml": "<testsuite/>", "a.txt": "x\n"}
    repo = await bot.repo(node("check", *tasks), files=files)
    pull = await repo.open_pull({"new": ""})
    await bot.settle()

    ended = {event["task"]: event for event in await bot.events(pull, "task_finished")}
    assert {event["status"] for event in ended.values()} == {"failed"}
    assert "there is no report.xml" in ended["check.main.stale"]["why"]
    assert "is not valid" in ended["check.main.broken"]["why"]
    assert ended["check.main.crashed"]["why"] == "exited with 139"
    assert "The base branch could not be measured" in summary_of(pull)


@pytest.mark.parametrize(
    ("script", "why"),
    [
        ("[ -e new ] && exit 2; exit 1", "exited with 2 where the base exits with 1"),
        ("echo '!!!! stopping after 1 failures !!!!' >&2; exit 1", "stopped early"),
        ("echo 'node_modules/a/b.d.ts(1,2): error TS1005: x'; exit 2", "stopped early"),
    ],
)
async def test_a_run_that_broke_off_is_not_excused_by_the_bases_finding(bot, script, why):
    tool = sh("lint", f"echo 'README.md:1: old'; {script}", report={"format": "text"})
    pull = await (await bot.repo(node("check", tool))).open_pull({"new": ""})
    await bot.settle()
    assert why in (await bot.item(pull)).reason
