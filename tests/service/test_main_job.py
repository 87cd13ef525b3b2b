"""A pull request goes in; review comments, a verified repair and the judge's note come out."""

import pytest

from tests.support.bot import notes_of, summary_of
from tests.support.chains import LINT, MEND, finding, node, sh, writes


@pytest.mark.parametrize("standin", [{}, {"enterprise": True}], indirect=True, ids=["com", "ghes"])
async def test_a_finding_is_commented_repaired_and_pushed(bot):
    repo = await bot.repo(node("check", LINT, repair=MEND))
    pull = await repo.open_pull({"a.txt": "one\nBAD two\nthree\n"})
    await bot.settle()

    assert await pull.read("a.txt") == b"one\ngood two\nthree\n"
    (thread,) = pull.threads
    assert (thread.path, thread.note.line, thread.commit) == ("a.txt", 2, pull.heads[0])
    assert thread.resolved
    assert f"Fixed by {pull.head}" in thread.body
    repair = (await pull.commits())[-1]
    assert repair.message.startswith("Fix a.txt: BAD two")
    assert pull.check_state == "success"
    assert all(check.conclusion for check in repo.ci.checks_on(pull.heads[0]))
    assert notes_of(pull) == []
    assert [e["role"] for e in await bot.events(pull, "task_started")] == [
        "measure",
        "repair",
        "measure",
    ]


async def test_a_clean_pull_request_costs_at_most_four_writes(bot):
    repo = await bot.repo(node("one", LINT, repair=MEND), node("two", sh("unit", "true")))
    pull = await repo.open_pull({"a.txt": "fine\n"})
    await bot.settle()

    assert pull.check_state == "success"
    assert len(bot.github.writes) <= 4


async def test_a_repair_that_does_not_hold_is_not_pushed_and_the_judge_says_why(bot):
    judge = writes(verdict="stop_needs_human", concerns="It needs a decision.")
    repo = await bot.repo(node("check", LINT, repair="echo more >> a.txt", judge=judge))
    pull = await repo.open_pull({"a.txt": "BAD\n"})
    await bot.settle()

    assert len(pull.heads) == 1
    assert pull.check_state == "action_required"
    (note,) = notes_of(pull)
    assert "> It needs a decision." in note
    assert "/kraft push" in note
    assert not pull.threads[0].resolved

    await bot.say(pull, "/kraft push")
    assert await pull.read("a.txt") == b"BAD\nmore\n"
    assert pull.check_state == "action_required"


async def test_a_downgrade_is_a_note_and_other_reasoning_is_in_the_table(bot):
    numbered = 'sed -i s/XX/$(wc -l < a.txt)/ "$KRAFT_RESULT_PATH"'
    measure = sh("review", f"{writes(findings=[finding('Problem XX')])}; {numbered}")
    go_on = writes(verdict="continue", concerns="Worth one more.")
    give_up = writes(verdict="stop_downgrade", concerns="Only a nit is left.")
    judge = f"if [ $(wc -l < a.txt) = 2 ]; then {go_on}; else {give_up}; fi"
    repo = await bot.repo(node("check", measure, repair="echo more >> a.txt", judge=judge))
    pull = await repo.open_pull({"a.txt": "one\n"})
    await bot.settle()

    (note,) = notes_of(pull)
    assert "> Only a nit is left." in note
    assert "| **Go on.** Worth one more. |" in summary_of(pull)
    assert pull.check_state == "success"
    assert await pull.read("a.txt") == b"one\nmore\nmore\n"


async def test_findings_outside_the_diff_are_in_the_one_summary(bot):
    old = "BAD old\n" + "line\n" * 20
    repo = await bot.repo(node("check", LINT), files={"old.txt": old})
    pull = await repo.open_pull({"old.txt": old + "BAD new\n"})
    await bot.settle()

    assert [(thread.path, thread.line) for thread in pull.threads] == [("old.txt", 22)]
    assert "`old.txt:1` BAD old" in summary_of(pull)

    await pull.push({"old.txt": "fine\n"})
    await bot.settle()
    assert "Passed" in summary_of(pull)


async def test_bad_rules_get_one_comment_and_the_mend_starts_the_item(bot):
    repo = await bot.repo(node("check", sh("unit", "true")))
    good = await repo.read(".kraft/chain.yaml")
    await repo.commit({".kraft/chain.yaml": good.replace(b"script:", b"scrip:")})
    pull = await repo.open_pull({"a.txt": "fine\n"})
    await bot.settle()
    await repo.commit({"unrelated": "x"})
    await pull.push({"a.txt": "finer\n"})
    await bot.settle()

    (note,) = notes_of(pull)
    assert ".kraft/chain.yaml:7: Unknown key 'scrip'. Did you mean 'script'?" in note
    assert (pull.check_state, "no longer waits" in note) == ("action_required", False)

    await repo.commit({".kraft/chain.yaml": good})
    await bot.settle()
    assert notes_of(pull) == [f"{note}\n\n✔️ *This no longer waits for anyone.*"]
    assert pull.check_state == "success"


async def test_without_rules_or_a_key_the_check_says_what_a_key_would_add(bot):
    repo = await bot.github.create_repo()
    pull = await repo.open_pull({"a.txt": "BAD\n"})
    await bot.settle()

    assert pull.check_state == "success"
    assert "ANTHROPIC_API_KEY" in pull.check.summary
    assert pull.bot_comments == []
