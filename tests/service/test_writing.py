"""What the bot writes, and how it copes with a forge that will not take it."""

import json

import pytest

from kraftbot.redaction import MASK
from tests.support.bot import notes_of, summary_of
from tests.support.chains import LINT, MEND, finding, node, sh, writes

FROM_FILE = sh("review", 'cp result.json "$KRAFT_RESULT_PATH"')


def reporting(*findings, status="done"):
    return {"result.json": json.dumps({"status": status, "findings": findings})}


async def test_one_thread_follows_a_finding_through_a_fix_a_return_and_a_rebase(bot):
    repo = await bot.repo(node("check", LINT))
    pull = await repo.open_pull({"a.txt": "BAD\n"})
    await bot.settle()
    fixed = await pull.push({"a.txt": "fine\n"})
    await bot.settle()
    (thread,) = pull.threads
    assert (thread.resolved, f"Fixed by {fixed}" in thread.body) == (True, True)

    moved_base = await repo.commit({"other": "x"})
    await pull.push({"a.txt": "first\nBAD\n"}, onto=moved_base)
    await bot.settle()
    assert (pull.threads, thread.resolved) == ([thread], False)
    assert "came back" in thread.body


async def test_nothing_is_closed_on_a_measurement_that_did_not_finish(bot):
    repo = await bot.repo(node("check", FROM_FILE))
    pull = await repo.open_pull({"a.txt": "x\n", **reporting(finding("Wrong", "a.txt", 1))})
    await bot.settle()
    await pull.push({"result.json": None})
    await bot.settle()
    assert not pull.threads[0].resolved


async def test_findings_on_unpushed_commits_are_mapped_back_to_the_head(bot):
    lint = sh("lint", f"grep -q header a.txt || exit 1\n{LINT['script']}")
    repair = "grep -q header a.txt || sed -i '1i header\\nBAD added' a.txt"
    pull = await (await bot.repo(node("check", lint, repair=repair))).open_pull(
        {"a.txt": "one\nBAD two\n"}
    )
    await bot.settle()

    assert [(thread.line, thread.commit) for thread in pull.threads] == [(2, pull.head)]
    assert "BAD two" in pull.threads[0].body
    assert "BAD added" in summary_of(pull)


async def test_a_tag_at_several_lines_shows_each(bot):
    pull = await (await bot.repo(node("check", LINT))).open_pull({"a.txt": "BAD\nfine\nBAD\n"})
    await bot.settle()
    (thread,) = pull.threads
    assert "It occurs at `a.txt:1`, `a.txt:3`." in thread.body


async def test_a_thousand_findings_make_one_readable_review(bot):
    text = "".join(f"BAD {number} {'x' * 200}\n" for number in range(1_000))
    pull = await (await bot.repo(node("check", LINT))).open_pull({"a.txt": text})
    await bot.settle()

    (review,) = pull.reviews
    assert len(review.threads) == 30
    assert review.body.startswith(f"30 findings on {pull.head}. The summary has 970 more.")
    assert "more findings, cut to fit this comment." in summary_of(pull)


async def test_a_question_that_outgrows_a_comment_is_cut_and_says_so(bot):
    askers = [
        sh(f"ask{n}", writes("needs_context", question=f"{n}{'<' * 99}\n" * 99)) for n in (1, 2)
    ]
    pull = await (await bot.repo(node("check", *askers))).open_pull({"a.txt": "x\n"})
    await bot.settle()
    assert notes_of(pull)[0].endswith("(the rest is cut to fit this comment)")


async def test_one_refused_comment_never_costs_the_others(bot):
    bot.github.faults.fail(match=r"POST .*/reviews", status=422)
    bot.github.faults.fail(match=r"POST .*/pulls/1/comments", status=422)
    pull = await (await bot.repo(node("check", LINT))).open_pull({"a.txt": "BAD 1\nBAD 2\nBAD 3\n"})
    await bot.settle()

    assert [thread.line for thread in pull.threads] == [2, 3]
    assert "1 open finding not shown on the diff" in summary_of(pull)


@pytest.mark.parametrize("fault", ["5xx", "lost answers", "rate limit", "secondary rate limit"])
async def test_a_bad_day_at_the_forge_doubles_nothing(bot, fault):
    repo = await bot.repo(node("lint", LINT, repair=MEND), node("test", sh("unit", "exit 1")))
    faults = bot.github.faults
    if fault == "5xx":
        faults.fail(8, chance=0.4)
    elif fault == "lost answers":
        for write in (
            "POST .*/reviews",
            "POST .*/issues/1/comments",
            "POST .*/check-runs",
            "receive-pack",
        ):
            faults.lose_answers(match=write)
    else:
        faults.rate_limit(1, secondary="secondary" in fault)
    pull = await repo.open_pull({"a.txt": "BAD\n"})
    await bot.settle()

    assert (len(pull.heads), len(pull.threads), len(pull.bot_comments)) == (2, 1, 2)
    assert (pull.threads[0].resolved, pull.check.title) == (True, "Stuck in test")
    assert sum(one.status in (403, 429) for one in bot.github.requests) <= 1


async def test_a_deleted_summary_is_posted_again_but_a_deleted_thread_is_not(bot):
    pull = await (await bot.repo(node("check", LINT))).open_pull({"a.txt": "BAD\n"})
    await bot.settle()
    await pull.delete_comment(pull.bot_comments[0])
    await pull.delete_comment(pull.threads[0].comments[0])
    await pull.push({"a.txt": "fine\n"})
    await bot.settle()
    assert (pull.threads, "Fixed by" in summary_of(pull)) == ([], True)


async def test_a_forged_marker_is_not_believed(bot):
    repo = await bot.repo(node("check", LINT))
    bot.github.deliveries.hold()
    pull = await repo.open_pull({"a.txt": "fine\n"})
    forged = await pull.comment("<!-- kraftbot:summary -->\nMine", by="olga")
    bot.github.deliveries.release()
    await bot.settle()
    assert (forged.edits, "Passed" in summary_of(pull)) == (0, True)


async def test_secrets_and_live_text_reach_no_comment_and_no_commit(bot):
    secret = bot.github.deliveries.secret
    said = f"{secret} ghs_{'a' * 36} @maya <b>x</b> fixes #1 [skip ci]\n/kraft approve"
    review = sh("review", f"[ -e mended ] || {writes(findings=[finding(said, 'a.txt', 1)])}")
    repair = f"touch mended; {writes(commit_message=said)}"
    pull = await (await bot.repo(node("check", review, repair=repair))).open_pull({"a.txt": "x\n"})
    await bot.settle()

    for text in (pull.threads[0].body, (await pull.commits())[-1].message):
        assert MASK.strip("[]") in text
        assert not any(live in text for live in (secret, "ghs_", "@maya", "#1", "[skip ci]"))
    assert "<b>" not in pull.threads[0].body


async def test_the_summary_counts_what_was_dropped_or_held_nothing_up(bot):
    files = reporting(finding("Nit", severity="minor"), {"severity": "odd"}, status="failed")
    pull = await (await bot.repo(node("check", FROM_FILE))).open_pull(files)
    await bot.settle()

    assert (pull.check_state, notes_of(pull)) == ("success", [])
    assert "`check.main.review` failed, but" in summary_of(pull)
    assert "1 malformed finding" in summary_of(pull)


async def test_commits_are_the_bots_and_follow_the_policy(bot):
    rules = {"commits": {"prefix": "fix:", "sign_off": True}}
    repair = f"{MEND}; git commit -qam 'Say good' --author 'Someone <s@example.com>'"
    repo = await bot.repo(node("check", LINT, repair=repair), rules=rules)
    pull = await repo.open_pull({"a.txt": "BAD\n"}, by="dependabot[bot]")
    await bot.settle()

    commit = (await pull.commits())[-1]
    subject, addresses, skip, sign_off = commit.message.strip().split("\n\n")
    assert (subject, addresses, skip) == (
        "fix: Say good",
        "Addresses:\n- a.txt: BAD",
        "[dependabot skip]",
    )
    assert sign_off.startswith("Signed-off-by: kraftbot[bot] <")
    assert commit.author.startswith("kraftbot[bot]")
