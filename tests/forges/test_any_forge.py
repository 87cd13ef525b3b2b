"""What every forge must do. To run these against another, add its rig to `rig`."""

import pytest

from kraftbot.errors import NotFound, Refused
from kraftbot.forges.protocol import Check, Inline
from kraftbot.git.command import git
from tests.support.gitea_rig import gitea_rig
from tests.support.github_rig import checked_standin, github_rig, numbered_lines, remote_git

CHANGE = {"a.txt": numbered_lines(at_5="five", at_30="thirty")}


@pytest.fixture(params=["github", "ghes", pytest.param("gitea", marks=pytest.mark.heavy)])
async def rig(request):
    if request.param == "gitea":
        async with gitea_rig(request.getfixturevalue("gitea_server")) as rig:
            yield rig
    else:
        enterprise = request.param == "ghes"
        async with checked_standin(enterprise=enterprise) as standin, github_rig(standin) as rig:
            yield rig


@pytest.fixture
async def pull(rig):
    return await rig.api.pull(await rig.open_pull(CHANGE, title="Spell it", branch="fix#1"))


async def test_a_pull_request_is_read(rig, pull):
    assert (pull.repo, pull.title, pull.body, pull.state) == (rig.repo, "Spell it", "", "open")
    assert (pull.author.login, pull.author.is_bot) == (rig.maintainer, False)
    assert (pull.base_branch, pull.default_branch, pull.head_branch) == ("main", "main", "fix#1")
    assert (pull.fork_owner, pull.push_url, pull.push_obstacle) == (None, pull.clone_url, "")
    assert await rig.forge.serves(pull.repo)
    with pytest.raises(NotFound):
        await rig.api.pull(99)


async def test_only_open_pull_requests_are_listed(rig, pull):
    closed = await rig.open_pull(CHANGE)
    await rig.close(closed)
    assert await rig.api.open_pulls() == [pull]
    assert (await rig.api.pull(closed)).state == "closed"


async def test_who_can_write(rig):
    assert await rig.api.can_write(rig.maintainer)
    assert not await rig.api.can_write(rig.reader)
    assert not await rig.api.can_write("nobody-at-all")


@pytest.mark.parametrize("fork_owner", [None, "olga"])
async def test_the_head_is_fetched_and_pushed_to(rig, tmp_path, fork_owner):
    pull = await rig.api.pull(await rig.open_pull(CHANGE, fork_owner=fork_owner))
    assert pull.fork_owner == fork_owner
    mirror = tmp_path / "mirror"
    await remote_git(mirror, await rig.api.remote(pull.clone_url), "fetch", pull.fetch_ref)
    who = {"user.name": "Bot", "user.email": "bot@example.com"}
    made = await git(
        mirror, "commit-tree", "FETCH_HEAD^{tree}", "-p", pull.head_sha, "-m", "Mend", config=who
    )
    mended = made.decode().strip()

    target = f"{mended}:refs/heads/{pull.head_branch}"
    await remote_git(mirror, await rig.api.remote(pull.push_url), "push", target)

    assert (await rig.api.pull(pull.number)).head_sha == mended


async def test_comments_are_posted_edited_and_listed_in_order(rig, pull):
    ours = await rig.api.comment(pull.number, "first")
    theirs = await rig.comment(pull.number, "second")
    await rig.api.edit_comment(ours, "first, edited")
    await rig.api.react(pull.number, "comment", theirs, accepted=True)

    bot = (await rig.forge.identity()).login
    assert [(c.id, c.author.login, c.body, c.thread) for c in await rig.api.comments(1)] == [
        (ours, bot, "first, edited", None),
        (theirs, rig.maintainer, "second", None),
    ]


async def test_a_review_opens_a_thread_for_each_comment(rig, pull):
    notes = [Inline("a.txt", 5, "Why?"), Inline("a.txt", 30, "And this?")]
    review = await rig.api.review(pull.number, pull.head_sha, "Two things", notes)

    five, thirty = await rig.api.review_comments(pull.number, review)
    assert (five.path, five.line, five.body, five.thread) == ("a.txt", 5, "Why?", five.id)
    assert await rig.api.open_threads(pull.number) == [five, thirty]
    await rig.api.edit_comment(five.id, "Why, though?", inline=True)
    assert [c.body for c in await rig.api.comments(pull.number)] == ["Why, though?", "And this?"]


async def test_a_persons_review_is_read(rig):
    pull = await rig.api.pull(await rig.open_pull(CHANGE, fork_owner="olga"))
    await rig.api.inline_comment(pull.number, pull.head_sha, Inline("a.txt", 30, "Ours"))
    asked = await rig.request_changes(pull.number, "No", "a.txt", 5, "Use a digit")

    review = (await rig.api.reviews(pull.number))[-1]
    assert (review.id, review.state, review.body) == (asked, "changes_requested", "No")
    assert (review.author.login, review.commit) == (rig.maintainer, pull.head_sha)
    assert [c.body for c in await rig.api.review_comments(pull.number, asked)] == ["Use a digit"]


async def test_the_check_passes_and_turns_pending_again(rig, pull):
    for state in ("queued", "running", "success", "running", "action_required", "success"):
        await rig.api.set_check(pull.number, pull.head_sha, Check(state, "Title", "Summary"))
        assert await rig.check_passes(pull.number) == (state == "success")
    assert await rig.api.ci_runs(pull.head_sha) == []


async def test_the_latest_status_of_each_context_counts(rig, pull):
    for context, state in [("unit", "pending"), ("lint", "pending"), ("unit", "error")]:
        await rig.report_status(pull.head_sha, context, state)
    runs = await rig.api.ci_runs(pull.head_sha)
    assert {run.name: run.verdict for run in runs} == {"lint": "pending", "unit": "failed"}


@pytest.mark.parametrize("method", ["merge", "squash"])
async def test_only_the_given_head_is_merged_and_only_once(rig, pull, method):
    head = await rig.push(pull.number, {"b.txt": "more\n"})
    with pytest.raises(Refused):
        await rig.api.merge(pull.number, pull.head_sha, method)
    assert (await rig.api.pull(pull.number)).state == "open"

    await rig.api.merge(pull.number, head, method)
    await rig.api.merge(pull.number, head, method)
    assert (await rig.api.pull(pull.number)).state == "merged"
