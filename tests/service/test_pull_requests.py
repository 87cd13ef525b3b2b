"""Pull requests as they really come, and whose may run."""

import pytest

from kraftbot.demo.github.gitstore import Entry
from tests.support.bot import notes_of
from tests.support.chains import LINT, MEND, kraft, node, sh

CHECK = node("check", LINT, repair=MEND)
LONG = "".join(f"line {number}\n" for number in range(30))


async def test_odd_files_are_commented_on_and_survive_a_repair_byte_for_byte(bot):
    repo = await bot.repo(
        CHECK, files={"old.txt": LONG, ".gitattributes": "*.bin filter=lfs -text\n"}
    )
    broken = {
        "new.txt": f"{LONG}BAD renamed\n".encode(),
        'a "b" c/語 é.txt': b"BAD path\n",
        "crlf.txt": b"one\r\nBAD crlf\r\n",
        "bare.txt": b"BAD at the end",
    }
    pointer = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 9\n"
    untouched = {"image.png": b"\x89PNG\0BAD\xff", "model.bin": pointer}
    special = {"link": Entry("120000", "/etc/passwd"), "vendor": Entry("160000", "1" * 40)}
    pull = await repo.open_pull(
        {"old.txt": None, **broken, **untouched, **special}, branch="fix#1/é", body=None
    )
    await bot.settle()

    assert {thread.path for thread in pull.threads} == broken.keys()
    assert set(await repo.git.changes(*pull.heads)) == broken.keys()
    for path, data in broken.items():
        assert await pull.read(path) == data.replace(b"BAD", b"good")


async def test_three_thousand_changed_files(bot):
    files = {f"src/{number // 100}/{number}.md": f"{number}\n" for number in range(3_100)}
    counts = sh("count", """[ $(grep -o '"src/' "$KRAFT_CONTEXT_PATH" | wc -l) = 3100 ]""")
    repo = await bot.repo(node("check", LINT, counts, repair=MEND))
    pull = await repo.open_pull({**files, "zzz.txt": "BAD\n"})
    await bot.settle()
    assert (pull.threads[0].path, pull.check_state) == ("zzz.txt", "success")


async def test_an_outsiders_head_runs_nothing_until_a_maintainer_starts_it(bot):
    repo = await bot.repo(CHECK)
    pull = await repo.open_pull({"a.txt": "BAD\n"}, fork=await repo.fork("olga"), branch="main")
    await bot.say(pull, "/kraft start", by="olga")
    assert (await bot.events(pull, "task_started"), pull.check_state) == ([], "action_required")

    await bot.say(pull, "/kraft start")
    assert (await pull.read("a.txt"), pull.check_state) == (b"good\n", "success")
    assert await repo.read("a.txt") is None

    await pull.push({"a.txt": "BAD again\n"})
    await bot.settle()
    assert pull.check.title == "Waiting for a maintainer to start it"


async def test_a_start_admits_only_the_head_that_was_there_when_it_was_written(bot):
    repo = await bot.repo(CHECK)
    pull = await repo.open_pull({"a.txt": "fine\n"}, fork=await repo.fork("olga"))
    await bot.settle()
    bot.github.deliveries.hold()
    await pull.comment("/kraft start")
    await pull.push({"a.txt": "slipped in\n"})
    bot.github.deliveries.release()
    await bot.settle()

    assert await bot.events(pull, "task_started") == []
    assert "The head moved" in notes_of(pull)[-1]


@pytest.mark.parametrize(("owner", "starts"), [("maya", True), ("olga", False)])
async def test_a_maintainer_vouches_only_for_a_fork_of_their_own(bot, owner, starts):
    repo = await bot.repo(CHECK)
    fork = await repo.fork(owner)
    await fork.commit({"a.txt": "fine\n"})
    pull = await repo.open_pull(fork=fork, branch="main", by="maya")
    await bot.settle()
    assert (pull.check_state == "success") == starts


async def test_a_pull_request_cannot_change_its_own_rules(bot):
    repo = await bot.repo(node("check", sh("unit", "exit 1")))
    await repo.commit(
        kraft(node("check", sh("unit", "true"))), branch="lenient", onto=repo.branches["main"]
    )
    pull = await repo.open_pull(kraft(node("mine", sh("unit", "true"))), base="lenient")
    await bot.settle()
    assert pull.check.title == "Stuck in check"


async def test_a_strangers_repository_is_not_served(bot):
    repo = await bot.repo(CHECK, name="stranger/shop")
    pull = await repo.open_pull({"a.txt": "BAD\n"})
    await bot.settle()
    assert (await bot.item(pull), bot.github.writes) == (None, [])


async def test_a_task_sees_no_secret_and_nothing_of_the_servers_environment(bot, monkeypatch):
    monkeypatch.setenv("OPERATORS_OWN", "visible")
    key_file = bot.settings.github_private_key_file
    look = f"env; cat {key_file} {bot.home}/*.db .git/config /proc/*/environ /proc/*/cmdline; true"
    pull = await (await bot.repo(node("check", sh("look", f"set +e; {look}")))).open_pull(
        {"a": "x"}
    )
    await bot.settle()

    (log,) = [path.read_text(errors="replace") for path in (bot.home / "run/logs").iterdir()]
    assert (pull.check_state, "KRAFT_RESULT_PATH=" in log) == ("success", True)
    secrets = (
        bot.github.deliveries.secret,
        "PRIVATE KEY",
        "SQLite",
        "OPERATORS_OWN",
        *bot.github.tokens,
    )
    assert [secret for secret in secrets if secret in log] == []


async def test_a_draft_waits_and_a_closed_pull_request_starts_again_when_reopened(bot):
    pull = await (await bot.repo(CHECK)).open_pull({"a.txt": "fine\n"}, draft=True)
    await bot.settle()
    assert (pull.check_state, pull.bot_comments) == ("queued", [])

    for change, state in [
        (pull.ready, "success"),
        (pull.close, "cancelled"),
        (pull.reopen, "success"),
    ]:
        await change()
        await bot.settle()
        assert pull.check_state == state
    assert len(await bot.events(pull, "task_started")) == 2


async def test_a_changed_base_is_measured_again_with_its_own_diff(bot):
    repo = await bot.repo(node("check", sh("python", "exit 1", paths="*.py")))
    await repo.commit({"a.py": "x\n"}, branch="stack", onto=repo.branches["main"])
    pull = await repo.open_pull({"a.txt": "fine\n"}, base="stack")
    await bot.settle()
    assert pull.check_state == "success"

    await pull.edit_base("main")
    await bot.settle()
    assert pull.check_state == "action_required"


async def test_an_excluded_pull_request_gets_a_skipped_check_and_no_comment(bot):
    repo = await bot.repo(CHECK, unless={"labels": ["wip"]})
    pull = await repo.open_pull({"a.txt": "BAD\n"}, labels=["wip"])
    await bot.settle()
    assert (pull.check_state, pull.bot_comments, pull.threads) == ("skipped", [], [])

    await pull.unlabel("wip")
    await bot.settle()
    assert await pull.read("a.txt") == b"good\n"


async def test_a_renamed_repository_keeps_its_items(bot):
    repo = await bot.repo(node("check", LINT))
    pull = await repo.open_pull({"a.txt": "BAD\n"})
    await bot.settle()
    await repo.rename("acme/store")
    await pull.push({"a.txt": "fine\n"})
    await bot.settle()
    assert ((await bot.item(pull)).name, pull.threads[0].resolved) == ("acme/store#1", True)


@pytest.mark.parametrize("result", ["ln -s /etc/passwd", "mkfifo", "truncate -s 1G"])
async def test_a_result_file_that_is_no_small_plain_file_fails_its_task(bot, result):
    repo = await bot.repo(node("check", sh("unit", f'{result} "$KRAFT_RESULT_PATH"')))
    pull = await repo.open_pull({"a": "x"})
    await bot.settle()
    assert "left an unreadable result" in (await bot.item(pull)).reason


@pytest.mark.parametrize(
    ("task", "reason"),
    [
        (
            {"id": "unit", "kind": "subprocess", "command": "no-such-tool"},
            "config_error: check.main.unit",
        ),
        (
            sh("unit", "sleep 60", policy={"time_cap_minutes": "0.2s"}),
            "capped_out: check.main.unit",
        ),
    ],
)
async def test_a_task_that_cannot_start_or_finish_opens_no_loop(bot, task, reason):
    pull = await (await bot.repo(node("check", task, repair=MEND))).open_pull({"a": "x"})
    await bot.settle()
    assert (await bot.item(pull)).reason.startswith(reason)
    assert await bot.events(pull, "fix_cycle_started") == []


async def test_an_excluded_twin_cannot_make_an_outsiders_check_pass(bot):
    repo = await bot.repo(CHECK, when={"base": ["main"]})
    await repo.force_push("other", repo.branches["main"])
    fork = await repo.fork("olga")
    pull = await repo.open_pull({"a.txt": "BAD\n"}, fork=fork, branch="change")
    await bot.settle()
    await repo.open_pull(fork=fork, branch="change", base="other")
    await bot.settle()
    assert not repo.ci.has_passed(pull.head, "kraftbot")
