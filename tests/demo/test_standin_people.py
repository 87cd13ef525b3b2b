import asyncio

import pytest

from kraftbot.demo.github import Entry, Job, Note, Rejected
from kraftbot.forges.protocol import Button, Check
from tests.support.github_rig import numbered_lines


@pytest.fixture
async def pull(github, receiver):
    pull = await github.repository.open_pull({"a.txt": numbered_lines(at_5="five")})
    await receiver.events()
    return pull


async def test_any_file_can_be_committed(github):
    odd = 'dir with space/"語"\n.txt'
    files = {odd: b"\0\xff", "link": Entry("120000", "a.txt"), "sub": Entry("160000", "1" * 40)}
    await github.repository.commit({**files, "a.txt": None}, "Odd\n\nones", by="otto")
    read = github.repository.read
    assert [await read(path) for path in (odd, "link", "a.txt")] == [b"\0\xff", b"a.txt", None]
    first, last = await github.repository.commits()
    assert (last.author, last.message, last.parents) == ("otto", "Odd\n\nones", (first.sha,))


@pytest.mark.parametrize("content_type", ["json", "form"])
async def test_a_pull_requests_life_is_delivered(standin, pull, receiver, content_type):
    standin.deliveries.content_type = content_type
    first = pull.head
    second = await pull.push({"b": "b"}, by="otto")
    await pull.force_push(first)
    await pull.repo.force_push("next", "main")
    await pull.edit_base("next")
    await pull.label("bug")
    await pull.unlabel("bug")
    await pull.convert_to_draft()
    await pull.ready()
    await pull.close()
    await pull.reopen()
    await pull.edit_base("main")
    await pull.merge()

    pushed, rewound, *rest, default_pushed, closed = await receiver.events()
    assert (pushed.sender.login, pushed.before, pushed.head_sha) == ("otto", first, second)
    assert (rewound.action, rewound.head_sha) == ("pushed", first)
    assert [event.action for event in rest if event.action != "other"] == ["ready", "reopened"]
    assert (default_pushed.type, closed.action) == ("default_branch_pushed", "other")


async def test_the_conversation_is_delivered(pull, receiver):
    comment = await pull.comment("Hello")
    await pull.edit_comment(comment, "Edited")
    await pull.delete_comment(comment)
    (thread,) = (await pull.request_changes("No", [Note("a.txt", 5, "This")])).threads
    reply = await pull.reply(thread, "Why?", by="otto")
    await pull.push({"a.txt": "gone\n"})
    await pull.edit_comment(reply, "Why not?")
    await pull.resolve(thread)

    hello, review, note, implicit, why, _, resolved = await receiver.events()
    assert (hello.body, review.state, implicit.body) == ("Hello", "changes_requested", "")
    assert note.thread == why.thread == resolved.thread == thread.id


async def test_buttons_and_ci_are_delivered(github, pull, receiver):
    with pytest.raises(Rejected):
        await pull.press("skip")
    check = Check("action_required", "Stuck", "", buttons=(Button("skip", "Skip", "Go on"),))
    await github.api.set_check(1, pull.head, check)
    await pull.press("skip")
    await pull.press_rerun()
    await pull.press_rerun(suite=True)
    pressed = [(event.command, event.number) for event in await receiver.events()]
    assert pressed == [("skip", 1), ("retry", 1), ("retry", None)]

    run = await pull.start_workflow()
    with pytest.raises(Rejected, match="already running"):
        await run.rerun()
    await run.finish(Job("test", "failure"))
    await pull.repo.ci.report_status(pull.head, "deploy", "success")
    assert [event.workflow_failed for event in await receiver.events()] == [False, True, False]


async def test_deliveries_are_reordered_and_duplicated(standin, pull, receiver):
    standin.faults.duplicate_deliveries(match="issue_comment")
    standin.deliveries.hold()
    for body in "abc":
        await pull.comment(body)
    assert await receiver.events() == []
    standin.deliveries.release("reversed")
    await standin.deliveries.settled()
    assert len({delivery.id for delivery in receiver.deliveries}) == 3
    assert [event.body for event in await receiver.events()] == list("ccba")


async def test_a_line_is_judged_by_the_diff_of_the_given_commit(pull):
    old = pull.head
    await pull.push({"a.txt": "new\n" + numbered_lines(at_5="five", at_30="thirty")})
    with pytest.raises(Rejected, match="part of the diff"):
        await pull.review(notes=[Note("a.txt", 31, "x")], commit=old)
    with pytest.raises(Rejected, match="commit_id"):
        await pull.review(notes=[Note("a.txt", 5, "x")], commit="1" * 40)
    await pull.review(notes=[Note("a.txt", 5, "x")], commit=old)
    assert pull.threads[0].line == 6


async def test_a_renamed_file_shows_only_what_changed(github):
    pull = await github.repository.open_pull({"a.txt": None, "b 語": numbered_lines(at_5="five")})
    await pull.review(notes=[Note("b 語", 8, "Context counts")])
    with pytest.raises(Rejected, match="part of the diff"):
        await pull.review(notes=[Note("b 語", 9, "x")])


@pytest.mark.parametrize(
    ("before", "notes", "after"),
    [
        (b"a\nb\nc\n", [(1, 2, "```suggestion\nx\n```")], b"x\nc\n"),
        (b"a\nb\nc\n", [(None, 2, "Drop it\n```suggestion\n```")], b"a\nc\n"),
        (b"a\nb\nc\n", [(None, 2, "```suggestion\n\n```")], b"a\n\nc\n"),
        (b"a\r\nb\r\n", [(None, 1, "```suggestion\r\nx\r\ny\r\n```")], b"x\r\ny\r\nb\r\n"),
        (b"a\nb", [(None, 2, "```suggestion\nx\n```")], b"a\nx"),
        (b"a\n", [(None, 1, "````suggestion\n```\n````")], b"```\n"),
        (b"a\nb\n", [(None, n, f"```suggestion\n{n}\n{n}\n```") for n in (1, 2)], b"1\n1\n2\n2\n"),
    ],
)
async def test_suggestions_are_applied(github, before, notes, after):
    pull = await github.repository.open_pull({"s": before})
    await pull.review(notes=[Note("s", line, body, start) for start, line, body in notes])
    await pull.apply_suggestions()
    assert await pull.read("s") == after
    assert pull.suggestions == []


async def test_overlapping_suggestions_are_refused(pull):
    block = "```suggestion\nx\n```"
    await pull.review(notes=[Note("a.txt", 5, block, 4), Note("a.txt", 6, block, 5)])
    with pytest.raises(Rejected, match="one suggestion per line"):
        await pull.apply_suggestions()


async def test_until_gives_what_it_waited_for_or_times_out(standin, pull):
    waiting = asyncio.create_task(standin.until(lambda: pull.read("late")))
    await pull.push({"late": "here"})
    assert await waiting == b"here"
    with pytest.raises(TimeoutError):
        await standin.until(lambda: pull.comments, timeout=0.01)
