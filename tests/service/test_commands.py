"""Maintainers steer, answer and approve from the pull request."""

import asyncio

import pytest

from kraftbot.demo.github.records import Note
from tests.support.bot import notes_of, summary_of
from tests.support.chains import LINT, MEND, finding, gate, node, sh, writes

TOLD = 'cp "$KRAFT_INSTRUCTION_PATH" told.md'
WHEN_STEERED = f'if grep -q "## Steers" "$KRAFT_INSTRUCTION_PATH"; then {TOLD}; {MEND}; fi'


@pytest.fixture
async def stuck(bot):
    repo = await bot.repo(node("check", LINT, repair=WHEN_STEERED), collaborators={"rita": "read"})
    pull = await repo.open_pull({"a.txt": "BAD\n"})
    await bot.settle()
    assert pull.check.title == "Stuck in check"
    return pull


@pytest.fixture
async def at_gate(bot):
    repo = await bot.repo(node("check", LINT, repair=WHEN_STEERED), gate())
    pull = await repo.open_pull({"a.txt": "fine\n"}, by="otto")
    await bot.settle()
    assert pull.check.title == "Waiting for approval at signoff"
    return pull


async def test_a_reply_in_a_findings_thread_steers_the_repair(bot, stuck):
    reply = await stuck.reply(stuck.threads[0], "> BAD\r\n\r\nMake it good.")
    await bot.settle()

    told = (await stuck.read("told.md")).decode()
    assert "About finding" in told
    assert "maya said:\n\nMake it good." in told
    assert (reply.reactions, stuck.check_state) == (["+1"], "success")


async def test_talk_edits_bots_and_repeated_deliveries_start_nothing(bot, stuck):
    before = await bot.events(stuck), len(bot.github.writes)
    chat = await stuck.comment("I would `/kraft skip` this.\n\n> /kraft skip")
    await stuck.edit_comment(chat, "/kraft skip")
    await stuck.comment("/kraft skip", by="helper[bot]")
    await stuck.reply(stuck.threads[0], "I will look at it.", by="rita")
    await stuck.approve()
    for attempt in list(bot.github.deliveries.history):
        bot.github.deliveries.redeliver(attempt.delivery)
    await bot.settle()

    assert (await bot.events(stuck), len(bot.github.writes)) == before


async def test_someone_without_write_access_is_told_once(bot, stuck):
    await bot.say(stuck, "/kraft skip", by="rita")
    await bot.say(stuck, "/kraft abandon", by="rita")

    assert sum("write access" in note for note in notes_of(stuck)) == 1
    assert stuck.check.title == "Stuck in check"


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("/kraft rerty", "Did you mean 'retry'?"),
        ("/kraft approve", "No gate is waiting: the item is stopped in check."),
        ("/kraft resume", "Use retry or steer."),
    ],
)
async def test_a_command_that_cannot_apply_gets_a_sentence(bot, stuck, text, answer):
    comment = await bot.say(stuck, text)
    assert comment.reactions == ["confused"]
    assert answer in notes_of(stuck)[-1]


async def test_status_help_and_several_commands_in_one_comment(bot, stuck):
    await bot.say(
        stuck, "/Kraft STATUS\r\n/kraft help\r\n/kraft set-policy max_attempts=7\r\n/kraft retry"
    )

    _, status, help, _ = notes_of(stuck)
    assert "stopped in check: stuck:" in status
    assert "`/kraft reject <why>`" in help
    assert (await bot.events(stuck, "fix_cycle_started"))[-1]["max_attempts"] == 7


async def test_a_command_in_a_review_body_gets_a_reaction(bot, stuck):
    review = await stuck.review(body="/kraft skip")
    await bot.settle()
    assert (review.reactions, stuck.check.title) == (["+1"], "Passed, with a node skipped")


async def test_the_checks_buttons_and_its_rerun(bot, stuck):
    await stuck.press("skip", by="rita")
    await stuck.press_rerun()
    await bot.settle()
    assert len(await bot.events(stuck, "node_started")) == 2

    await stuck.press("skip")
    await bot.settle()
    assert stuck.check_state == "success"


@pytest.mark.parametrize("how", ["command", "resolving"])
async def test_a_dismissed_finding_opens_no_loop_and_is_never_posted_again(bot, stuck, how):
    (thread,) = stuck.threads
    await (stuck.reply(thread, "/kraft dismiss") if how == "command" else stuck.resolve(thread))
    await bot.settle()
    assert (stuck.check_state, thread.resolved) == ("success", True)
    assert "Dismissed by `maya`" in thread.body

    await stuck.push({"a.txt": "first\nBAD\n"})
    await bot.settle()
    assert (stuck.check_state, stuck.threads) == ("success", [thread])


async def test_an_author_without_write_access_cannot_dismiss_by_resolving(bot, stuck):
    await stuck.resolve(stuck.threads[0], by="rita")
    await bot.settle()
    assert stuck.check_state == "action_required"
    assert "1 open finding" in summary_of(stuck)


async def test_a_failed_task_cannot_be_dismissed(bot):
    failing = sh("unit", writes("failed", findings=[finding("It fails", "a.txt", 1)]))
    pull = await (await bot.repo(node("check", failing))).open_pull({"a.txt": "x\n"})
    await bot.settle()
    await pull.reply(pull.threads[0], "/kraft dismiss")
    await bot.settle()

    assert "cannot be dismissed" in pull.threads[0].comments[-1].body
    assert pull.check_state == "action_required"


@pytest.mark.parametrize(
    "answer", ["> Which loader should it use?\n\nThe second.", "@kraftbot The second."]
)
async def test_a_question_is_answered_in_plain_words(bot, answer):
    ask = writes("needs_context", question="Which loader should it use?")
    asker = sh("ask", f'grep -q "The second." "$KRAFT_CONTEXT_PATH" || {ask}')
    pull = await (await bot.repo(node("check", asker))).open_pull({"a.txt": "x\n"})
    await bot.settle()
    assert "> Which loader should it use?" in notes_of(pull)[0]

    await bot.say(pull, answer)
    assert pull.check_state == "success"


async def test_a_suggested_action_comes_with_its_command(bot):
    gives_up = sh(
        "unit", writes("failed", suggested_action={"action": "retry", "reason": "mirror down"})
    )
    pull = await (await bot.repo(node("check", gives_up))).open_pull({"a.txt": "x\n"})
    await bot.settle()
    assert notes_of(pull)[0].endswith("retry: mirror down\nrun: `/kraft retry`")


@pytest.mark.parametrize("how", ["comment", "review", "button"])
async def test_approving_a_gate(bot, at_gate, how):
    pull = at_gate
    await {
        "comment": pull.comment,
        "review": lambda _: pull.approve(),
        "button": lambda _: pull.press("approve"),
    }[how]("/kraft approve")
    await bot.settle()
    assert pull.check_state == "success"


async def test_requesting_changes_rejects_with_the_whole_review_as_one_steer(bot, at_gate):
    await at_gate.request_changes("Not yet.", [Note("a.txt", 1, "Say more here.")])
    await bot.settle()

    assert b"maya said:\n\nNot yet.\n\na.txt:1: Say more here." in await at_gate.read("told.md")
    assert len(await bot.events(at_gate, "steer_received")) == 1
    assert at_gate.check.title == "Waiting for approval at signoff"


async def test_an_approval_from_before_the_head_arrived_counts_for_nothing(bot, at_gate):
    bot.github.deliveries.hold()
    await at_gate.comment("/kraft approve")
    await at_gate.approve()
    await at_gate.push({"a.txt": "slipped in\n"})
    bot.github.deliveries.release("reversed")
    await bot.settle()

    assert at_gate.check_state == "action_required"
    await bot.say(at_gate, "/kraft approve")
    assert at_gate.check_state == "success"


async def test_pausing_ends_the_running_task_and_abandoning_frees_the_disk(bot):
    slow_once = sh("unit", '[ -e "$HOME/ran" ] || { touch "$HOME/ran"; sleep 600; }; exit 1')
    pull = await (await bot.repo(node("check", slow_once))).open_pull({"a.txt": "x\n"})
    while not list(bot.home.glob("sandbox/workspaces/*/home/ran")):
        await asyncio.sleep(0.02)

    await bot.say(pull, "/kraft pause")
    assert (pull.check.title, pull.check.buttons) == ("Paused", ["resume"])
    await bot.say(pull, "/kraft resume")
    assert pull.check.title == "Stuck in check"
    await bot.say(pull, "/kraft abandon")
    assert (pull.check_state, list(bot.home.glob("sandbox/workspaces/*/home/ran"))) == (
        "cancelled",
        [],
    )


@pytest.mark.parametrize("order", ["sent", "reversed"])
async def test_a_mention_inside_a_rejection_is_part_of_its_one_steer(bot, at_gate, order):
    bot.github.deliveries.hold()
    await at_gate.request_changes("Not yet.", [Note("a.txt", 1, "@kraftbot rename this")])
    bot.github.deliveries.release(order)
    await bot.settle()
    steers = [event["text"] for event in await bot.events(at_gate, "steer_received")]
    assert steers == ["Not yet.\n\na.txt:1: @kraftbot rename this"]


async def test_a_burst_of_commands_does_not_read_the_conversation_for_each(bot, stuck):
    bot.github.deliveries.hold()
    for _ in range(20):
        await stuck.comment("/kraft help")
    before = len(bot.github.requests)
    bot.github.deliveries.release()
    await bot.settle()

    assert sum("What it does" in note for note in notes_of(stuck)) == 20
    asked = list(map(str, bot.github.requests[before:]))
    assert f"GET /repos/acme/shop/issues/{stuck.number}/comments" not in asked
