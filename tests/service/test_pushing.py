"""Repairs that may not be pushed, and people who push at the same time."""

import asyncio
import re
import subprocess

import pytest

from tests.support.bot import notes_of, summary_of
from tests.support.chains import LINT, MEND, node, sh, writes

pytestmark = pytest.mark.slow
CHECK = node("check", LINT, repair=MEND)
# The first repair stands still until the test removes the file.
HELD_ONCE = f"""
[ -e "$HOME/went" ] || touch "$HOME/went" "$HOME/held"
while [ -e "$HOME/held" ]; do sleep 0.02; done
{MEND}
"""


async def repair_is_held(bot):
    async with asyncio.timeout(20):
        while not (held := list(bot.home.glob("sandbox/workspaces/*/home/held"))):
            await asyncio.sleep(0.02)
    return held[0]


@pytest.mark.parametrize(
    "obstacle", ["organisation", "edits off", "protected", "signatures", "ask", "never"]
)
async def test_a_repair_that_may_not_be_pushed_arrives_as_suggestions(bot, obstacle):
    push = obstacle if obstacle in ("ask", "never") else "auto"
    repo = await bot.repo(
        CHECK, node("later", sh("unit", "true")), rules={"push": push, "outsiders": "run"}
    )
    is_fork = obstacle in ("organisation", "edits off")
    fork = await repo.fork("olga", organisation=obstacle == "organisation") if is_fork else None
    if obstacle in ("protected", "signatures"):
        repo.protect("change", signatures=obstacle == "signatures")
    files = {"a.txt": "one\nBAD ``` \t\nthree\n"}
    pull = await repo.open_pull(
        files,
        branch="change",
        fork=fork,
        by="olga" if fork else None,
        maintainer_can_modify=obstacle != "edits off",
    )
    await bot.settle()

    (note,) = notes_of(pull)
    assert ("/kraft push" in note) == (obstacle == "ask")
    assert (len(pull.heads), pull.check_state, pull.threads[0].resolved) == (
        1,
        "action_required",
        False,
    )
    assert len(await bot.events(pull, "node_started")) == 1

    await pull.apply_suggestions()
    await bot.settle()
    assert await pull.read("a.txt") == b"one\ngood ``` \t\nthree\n"
    assert (pull.check_state, pull.threads[0].resolved) == ("success", True)


async def test_what_suggestions_cannot_express_comes_as_a_patch(bot, tmp_path):
    repo = await bot.repo(
        node("check", LINT, repair=f"{MEND}; echo new > b.md"), rules={"push": "ask"}
    )
    files = {"a.txt": b"BAD\n", "crlf.txt": b"BAD\r\n"}
    pull = await repo.open_pull(files)
    await bot.settle()

    assert [thread.path for thread in pull.suggestions] == ["a.txt"]
    patch = re.search(r"```diff\n(.*)```", notes_of(pull)[0], re.DOTALL)[1]
    (tmp_path / "crlf.txt").write_bytes(files["crlf.txt"])
    subprocess.run(["git", "apply"], input=patch.encode(), cwd=tmp_path, check=True)
    assert [(tmp_path / name).read_bytes() for name in ("crlf.txt", "b.md")] == [
        b"good\r\n",
        b"new\n",
    ]

    await bot.say(pull, "/kraft push")
    assert (await pull.read("b.md"), pull.check_state) == (b"new\n", "success")


async def test_a_fork_that_is_deleted_during_the_repair(bot):
    repo = await bot.repo(node("check", LINT, repair=HELD_ONCE), rules={"outsiders": "run"})
    fork = await repo.fork("olga")
    pull = await repo.open_pull({"a.txt": "BAD\n"}, fork=fork)
    held = await repair_is_held(bot)
    await fork.delete()
    held.unlink()
    await bot.settle()

    assert (await bot.item(pull)).reason.startswith("apply:")
    assert len(pull.suggestions) == 1


@pytest.mark.parametrize("force", [False, True])
@pytest.mark.parametrize("told", [True, False], ids=["delivered", "delivery lost"])
async def test_a_persons_push_during_a_repair_is_never_lost(bot, force, told):
    repo = await bot.repo(node("check", LINT, repair=HELD_ONCE))
    pull = await repo.open_pull({"a.txt": "BAD\n"})
    held = await repair_is_held(bot)
    if not told:
        bot.github.faults.drop_deliveries(None)
    theirs = await pull.push({"b.txt": "BAD too\n"}, onto=pull.base_sha if force else None)
    held.unlink()
    await bot.settle()

    assert [commit.sha for commit in await pull.commits()][-2] == theirs
    assert await pull.read("a.txt") == (None if force else b"good\n")
    assert (await pull.read("b.txt"), pull.check_state) == (b"good too\n", "success")


async def test_what_a_force_push_removed_is_offered_again_and_never_pushed_again(bot):
    pull = await (await bot.repo(CHECK)).open_pull({"a.txt": "BAD\n"})
    await bot.settle()
    await pull.force_push(pull.heads[0])
    await bot.settle()

    assert await pull.read("a.txt") == b"BAD\n"
    assert "a force-push removed an earlier repair" in notes_of(pull)[0]
    assert (len(pull.suggestions), pull.threads[0].resolved) == (1, False)


async def test_a_rebase_that_keeps_the_repair_changes_nothing(bot):
    repo = await bot.repo(CHECK)
    pull = await repo.open_pull({"a.txt": "BAD\n"})
    await bot.settle()
    moved = await repo.commit({"other": "x"})
    await repo.commit({"a.txt": "BAD\n"}, branch="rebased", onto=moved)
    await repo.commit({"a.txt": "good\n"}, branch="rebased")
    await pull.force_push(await repo.commit({"a.txt": "good\nBAD again\n"}, branch="rebased"))
    await bot.settle()
    assert await pull.read("a.txt") == b"good\ngood again\n"


async def test_another_bot_that_keeps_pushing_cannot_keep_the_loop_going(bot):
    pull = await (await bot.repo(node("check", LINT, repair=MEND, attempts=2))).open_pull(
        {"a.txt": "BAD\n"}
    )
    for _ in range(3):
        await bot.settle()
        await pull.push({"a.txt": "BAD\n", "count": pull.head}, by="formatter[bot]")
    await bot.settle()
    assert len(await bot.events(pull, "pushed")) == 2


async def test_a_repair_that_outlasts_the_token(bot):
    pull = await (await bot.repo(node("check", LINT, repair=HELD_ONCE))).open_pull(
        {"a.txt": "BAD\n"}
    )
    held = await repair_is_held(bot)
    await bot.github.until(lambda: pull.bot_comments)
    bot.github.expire_tokens()
    held.unlink()
    await bot.settle()
    assert await pull.read("a.txt") == b"good\n"


async def test_only_the_repairs_own_changes_are_committed(bot):
    messy = sh("lint", f"{LINT['script']}\necho litter > cache.tmp; echo edit >> README.md")
    repair = f"""
        {MEND}; echo x >> .kraft/chain.yaml; mkdir -p .github/workflows; touch .github/workflows/x
        touch docs.md; echo notes > summary.md; {writes(session_summary_ref="summary.md")}
    """
    repo = await bot.repo(node("check", messy, repair=repair), rules={"protected_paths": "docs.md"})
    pull = await repo.open_pull({"a.txt": "BAD\n"})
    await bot.settle()

    assert list(await repo.git.changes(*pull.heads)) == ["a.txt"]
    assert "were dropped: .github/workflows/x, .kraft/chain.yaml, docs.md." in summary_of(pull)
    assert [path.read_text() for path in (bot.home / "run/summaries").iterdir()] == ["notes\n"]


async def test_the_previous_attempts_files_are_readable_in_the_sandbox(bot):
    repair = f"""
        if [ -e tried ]; then
            cat $(grep -o '/[^ ]*previous-[a-z]*\\.[a-z]*' "$KRAFT_INSTRUCTION_PATH") > seen; {MEND}
        else
            touch tried; echo "BAD new" > a.txt; echo "My notes" > notes.md
            {writes(session_summary_ref="notes.md")}
        fi
    """
    pull = await (await bot.repo(node("check", LINT, repair=repair))).open_pull({"a.txt": "BAD\n"})
    await bot.settle()
    assert (
        await pull.read("seen")
        == b'{"status": "done", "session_summary_ref": "notes.md"}My notes\n'
    )


UPDATE = node("update", {"id": "merge", "kind": "builtin", "ref": "kraft.update_branch"})


async def test_update_branch_merges_the_base_with_its_protected_paths(bot):
    repo = await bot.repo(UPDATE, CHECK)
    start = repo.branches["main"]
    await repo.commit({"a.txt": "BAD\n"}, branch="change", onto=start)
    base = await repo.commit({".kraft/notes.md": "new on the base\n"})
    pull = await repo.open_pull(branch="change")
    await bot.settle()

    assert await repo.git.is_ancestor(base, pull.head)
    assert await pull.read(".kraft/notes.md") == b"new on the base\n"
    assert (pull.check_state, pull.threads[0].resolved) == ("success", True)


async def test_update_branch_names_a_conflict(bot):
    repo = await bot.repo(UPDATE)
    await repo.commit({"README.md": "ours\n"}, branch="change", onto=repo.branches["main"])
    await repo.commit({"README.md": "theirs\n"})
    pull = await repo.open_pull(branch="change")
    await bot.settle()
    assert "could not merge main, which conflicts in README.md" in notes_of(pull)[0]


async def test_a_new_offer_retires_the_suggestions_of_the_last(bot):
    pull = await (await bot.repo(CHECK, rules={"push": "never"})).open_pull({"a.txt": "BAD\n"})
    await bot.settle()
    await bot.say(pull, "/kraft retry")
    assert (len(pull.threads), len(pull.suggestions)) == (3, 1)
