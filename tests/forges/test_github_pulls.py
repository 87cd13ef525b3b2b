import asyncio

import pytest

from kraftbot.demo.github import Note
from kraftbot.errors import NotFound, NotYet, Refused
from kraftbot.forges.protocol import Check, Inline
from tests.support.github_rig import numbered_lines

CHANGE = {"a.txt": numbered_lines(at_5="five", at_30="thirty")}


@pytest.fixture
async def pull(github):
    return await github.repository.open_pull(CHANGE)


@pytest.mark.parametrize(
    ("kind", "owner", "obstacle"),
    [("deleted", "", "deleted"), ("closed", "olga", "edits"), ("org", "olga", "organisation")],
)
async def test_a_fork_that_cannot_be_pushed_to(github, kind, owner, obstacle):
    fork = await github.repository.fork("olga", organisation=kind == "org")
    await github.repository.open_pull(CHANGE, fork=fork, maintainer_can_modify=kind != "closed")
    if kind == "deleted":
        await fork.delete()
    pull = await github.api.pull(1)
    assert (pull.push_url, pull.fork_owner) == (None, owner)
    assert obstacle in pull.push_obstacle


async def test_a_bots_labelled_draft(github):
    await github.repository.open_pull(CHANGE, draft=True, labels=["deps"], by="dependabot[bot]")
    pull = await github.api.pull(1)
    assert (pull.draft, pull.labels, pull.author.is_bot) == (True, ("deps",), True)


async def test_a_rename_breaks_nothing(github, standin, pull):
    api = github.api
    await github.repository.rename("acme/store")
    assert await api.open_threads(1) == []
    await api.comment(1, "Still here")
    assert (await api.pull(1)).repo.name == "acme/store"
    assert pull.bot_comments[0].body == "Still here"


async def test_another_repository_that_takes_the_name_is_not_mistaken_for_it(github, standin, pull):
    api = github.api
    await github.repository.rename("acme/store")
    usurper = await standin.create_repo("acme/shop", private=False)
    await usurper.open_pull({"other": "x"})
    with pytest.raises(NotFound):
        await api.pull(1)


@pytest.mark.slow
async def test_two_hundred_pull_requests_are_listed(github):
    await asyncio.gather(*(github.repository.open_pull({f"f{n}": "x"}) for n in range(201)))
    assert [pull.number for pull in await github.api.open_pulls()] == list(range(1, 202))


async def test_roles_that_can_write_and_that_the_answer_is_kept(github, standin):
    roles = {"t": "triage", "m": "maintain", "a": "admin"}
    github.repository.collaborators |= roles
    for _ in range(2):
        assert [login for login in roles if await github.api.can_write(login)] == ["m", "a"]
    assert sum(one.path.endswith("/permission") for one in standin.requests) == 3


async def test_branch_protection_refuses_a_merge_in_githubs_words(github, pull):
    github.repository.protect("main", checks=["kraftbot"], approvals=1)
    with pytest.raises(NotYet, match='Required status check "kraftbot"'):
        await github.api.merge(1, pull.head, "squash")
    await github.api.set_check(1, pull.head, Check("success", "Done", ""))
    with pytest.raises(NotYet, match="approving review"):
        await github.api.merge(1, pull.head, "squash")
    await pull.approve()
    await github.api.merge(1, pull.head, "squash")
    assert await github.repository.read("a.txt") == CHANGE["a.txt"].encode()


@pytest.mark.parametrize(
    ("comment", "words"),
    [
        (Inline("a.txt", 9, "x"), "must be part of the diff"),
        (Inline("a.txt", 30, "x", start_line=5), "same hunk"),
        (Inline("other.txt", 1, "x"), "could not be resolved"),
        (Inline("a.txt", 5, "x" * 65_537), "too long"),
    ],
)
async def test_one_bad_comment_refuses_the_review(github, pull, comment, words):
    with pytest.raises(Refused, match=words):
        await github.api.review(1, pull.head, "Body", [Inline("a.txt", 8, "Fine"), comment])
    with pytest.raises(Refused, match=words):
        await github.api.inline_comment(1, pull.head, comment)
    assert pull.reviews == pull.threads == []


async def test_ranges_replies_and_reactions(github, pull):
    notes = [Inline("a.txt", 6, "Range", start_line=4), Inline("a.txt", 30, "One", start_line=30)]
    await github.api.review(1, pull.head, "Body", notes)
    assert [(thread.start_line, thread.line) for thread in pull.threads] == [(4, 6), (None, 30)]

    thread = pull.threads[0]
    reply = await github.api.reply(1, thread.id, "Fixed")
    for _ in range(2):
        await github.api.react(pull.number, "inline", thread.id, accepted=False)
    last = (await github.api.comments(1))[-1]
    assert (last.id, last.thread, thread.comments[0].reactions) == (reply, thread.id, ["confused"])


async def test_threads_are_resolved_with_no_needless_write(github, standin, pull):
    await pull.review(notes=[Note("a.txt", 5, str(n)) for n in range(101)], by="critic[bot]")
    first, last = pull.threads[0], pull.threads[-1]
    await pull.resolve(first)
    await github.api.set_resolved(1, [first.id, last.id, 404], True)
    assert (last.resolved, len(standin.writes)) == (True, 1)

    await github.api.set_resolved(1, [first.id], False)
    still_open = await github.api.open_threads(1)
    assert [comment.body for comment in still_open] == [str(n) for n in range(100)]
    assert still_open[0].author.login == "critic[bot]"

    await pull.push({"a.txt": numbered_lines(at_5="5")})
    assert await github.api.open_threads(1) == []
