"""A task's `fix` runs before any repair, and costs no attempt."""

from tests.support.bot import summary_of
from tests.support.chains import MEND, node, sh
from tests.tasks.tools import labels, lint, roles


async def test_a_slip_is_fixed_for_free_and_the_bases_own_are_left_alone(bot):
    check = sh("format", "git grep -l '  ' -- '*.txt'", report={"format": "files"})
    check["fix"] = "sed -i 's/  / /' old.txt new.txt"
    check["script"] += " || true"
    repo = await bot.repo(node("check", check, repair="false"), files={"old.txt": "a  b\n"})
    pull = await repo.open_pull({"new.txt": "c  d\n"})
    await bot.settle()

    assert (await pull.read("new.txt"), await pull.read("old.txt")) == (b"c d\n", b"a  b\n")
    assert await roles(bot, pull) == ["measure", "fixer", "measure"]
    assert await bot.events(pull, "fix_cycle_started") == []
    assert await labels(bot, pull) == {"inherited": ["old.txt"]}
    assert pull.check_state == "success"


async def test_a_fixer_that_never_finishes_cannot_loop_and_leaves_the_attempt_whole(bot):
    task = lint(fix="sh -c 'echo more >> a.txt'")
    repo = await bot.repo(node("check", task, repair=MEND, attempts=1))
    pull = await repo.open_pull({"a.txt": "BAD\n"})
    await bot.settle()

    assert await roles(bot, pull) == ["measure", "fixer", "measure", "repair", "measure"]
    assert await pull.read("a.txt") == b"good\nmore\n"


async def test_a_fixer_tidies_after_a_repair_too(bot):
    task = lint(fix="sed -i 's/BAD space/tidy/' a.txt")
    repo = await bot.repo(node("check", task, repair="echo BAD space > a.txt", attempts=1))
    pull = await repo.open_pull({"a.txt": "BAD logic\n"})
    await bot.settle()

    assert await pull.read("a.txt") == b"tidy\n"
    assert pull.check_state == "success"


async def test_a_missing_fixer_is_noted_and_the_finding_stands(bot):
    repo = await bot.repo(node("check", lint(fix="no-such-fixer")))
    pull = await repo.open_pull({"a.txt": "BAD\n"})
    await bot.settle()

    assert await labels(bot, pull) == {"own": ["a.txt:1"]}
    assert "Its fixer could not start" in summary_of(pull)
