"""Where Gitea differs, against a real one."""

import asyncio
import time

import pytest

from kraftbot.errors import NotFound, NotYet, Refused
from kraftbot.forges.gitea import Gitea
from kraftbot.forges.protocol import Check, Inline
from kraftbot.git.command import git
from tests.support.gitea_rig import BOT, gitea_rig, receiving
from tests.support.github_rig import numbered_lines, remote_git
from webhooks.events import Commented, PullChanged, Reviewed, Sender

pytestmark = pytest.mark.heavy

CHANGE = {"a.txt": numbered_lines(at_5="five", at_30="thirty")}


@pytest.fixture
async def rig(gitea_server):
    async with gitea_rig(gitea_server) as rig:
        yield rig


@pytest.fixture
async def delivered(rig):
    async with receiving(rig) as next_event:
        yield next_event


@pytest.fixture
async def pull(rig, delivered):
    return await rig.api.pull(await rig.open_pull(CHANGE, fork_owner="olga", title="WIP: Spell"))


async def findings(rig, pull, *lines):
    notes = [Inline("a.txt", line, "Why?") for line in lines]
    review = await rig.api.review(1, pull.head_sha, "Findings", notes)
    return [comment.id for comment in await rig.api.review_comments(1, review)]


async def test_a_push_is_dated_and_credited_only_to_its_pusher(rig, pull, delivered):
    (opened,) = await rig.api.complete(await delivered(PullChanged))
    assert (opened.action, opened.sender.login, opened.head_sha) == (
        "opened",
        "olga",
        pull.head_sha,
    )

    # So that the pull request's own date, which Gitea is slow to move, is too early.
    await asyncio.sleep(1)
    began = int(time.time())
    head = await rig.push(1, {"b.txt": "more\n"})
    assert (await rig.api.pull(1)).updated_at >= began

    event = await delivered(PullChanged, action="pushed")
    (pushed,) = await rig.api.complete(event)
    assert (pushed.action, pushed.sender.login, pushed.head_sha) == ("pushed", "olga", head)
    assert began <= pushed.at == (await rig.api.pull(1)).updated_at

    # A maintainer's delivery that was overtaken by this push.
    overtaken = event.model_copy(update={"sender": Sender(login=rig.maintainer)})
    assert [each.action for each in await rig.api.complete(overtaken)] == ["ready"]
    with pytest.raises(Refused, match="only on the head"):
        await findings(rig, pull, 5)


async def test_drafts_and_obstacles_to_pushing(rig, pull, delivered):
    assert pull.draft
    await rig.edit(1, by="olga", title="Spell", allow_maintainer_edit=False)
    await delivered(PullChanged, action="ready")
    ready = await rig.api.pull(1)
    assert (ready.draft, ready.push_url) == (False, None)
    assert "does not allow edits" in ready.push_obstacle

    await rig.call("DELETE", rig.path.replace("acme", "olga"), by="olga")
    orphan = await rig.api.pull(1)
    assert (orphan.fork_owner, orphan.push_obstacle) == ("", "the fork was deleted")


async def test_a_head_pushed_with_agit_is_an_outsiders(rig, tmp_path):
    mirror, remote = tmp_path / "mirror", await rig.remote_of(rig.reader)
    await remote_git(mirror, remote, "fetch", "main")
    who = {"user.name": "Reader", "user.email": "reader@example.com"}
    made = await git(
        mirror, "commit-tree", "FETCH_HEAD^{tree}", "-pFETCH_HEAD", "-mMine", config=who
    )
    await remote_git(mirror, remote, "push", f"{made.decode().strip()}:refs/for/main/mine")

    pull = await rig.api.pull(1)
    assert (pull.fork_owner, pull.push_url) == (rig.reader, None)


async def test_a_reply_gets_its_thread_and_keeps_its_delivered_text(rig, pull, delivered):
    five, thirty = await findings(rig, pull, 5, 30)
    await rig.reply(1, thirty, "As written")
    reply = await delivered(Commented)
    await rig.rewrite(reply.comment_id, "/kraft abandon")
    assert [(e.thread, e.body) for e in await rig.api.complete(reply)] == [(thirty, "As written")]

    await rig.comment(1, "In no thread")
    plain = await delivered(Commented)
    assert await rig.api.complete(plain) == [plain]
    await rig.call("DELETE", f"{rig.path}/issues/comments/{plain.comment_id}")
    assert await rig.api.complete(plain) == []

    await rig.api.reply(1, five, "Noted.")
    ours = await delivered(Commented)
    assert ours.body.startswith("Noted.")
    assert f"#issuecomment-{five})" in ours.body
    assert await rig.api.complete(ours) == []

    await rig.resolve(five)
    assert [thread.id for thread in await rig.api.open_threads(1)] == [thirty]


async def test_a_review_is_identified_with_only_its_authors_unedited_words(rig, pull, delivered):
    (finding,) = await findings(rig, pull, 5)
    notes = ("a.txt", 5, "About the finding"), ("a.txt", 30, "Soon edited")
    review = await rig.review(1, "REQUEST_CHANGES", "No", *notes)
    event = await delivered(Reviewed, state="changes_requested")
    _, edited = await rig.api.review_comments(1, review)
    await rig.reply(1, edited.id, "An outsider's words", by="olga")
    await rig.rewrite(edited.id, "/kraft abandon")

    inline, reviewed = await rig.api.complete(event)
    assert (inline.body, inline.thread) == ("About the finding", finding)
    assert (reviewed.review_id, reviewed.commit, reviewed.body) == (review, pull.head_sha, "No")
    assert [comment.edited for comment in await rig.api.review_comments(1, review)] == [False, True]

    await rig.api.react(1, "review", review, accepted=True)
    # An approval of an earlier head must not pass for one of the head that the delivery names.
    await rig.approve(1)
    approval = await delivered(Reviewed, state="approved")
    await rig.push(1, {"b.txt": "more\n"})
    assert [each.commit for each in await rig.api.complete(approval)] == [pull.head_sha]
    assert await rig.api.complete(event) == []


async def test_a_half_written_review_is_not_sent_with_the_next(rig, pull):
    left = [{"path": "a.txt", "new_position": 5, "body": "Left over"}]
    await rig.call("POST", f"{rig.path}/pulls/1/reviews", by=BOT, body="Draft", comments=left)
    assert await rig.api.comments(1) == []
    await findings(rig, pull, 30)
    assert [comment.line for comment in await rig.api.comments(1)] == [30]


async def test_the_status_and_a_protected_branch(rig):
    pull = await rig.api.pull(await rig.open_pull(CHANGE, fork_owner="olga"))
    rule = {"rule_name": "main", "enable_status_check": True, "status_check_contexts": [BOT]}
    await rig.call("POST", f"{rig.path}/branch_protections", **rule)
    for state in ("action_required", "cancelled"):
        await rig.api.set_check(1, pull.head_sha, Check(state, "é" * 300, ""))
        with pytest.raises(NotYet, match="status check"):
            await rig.api.merge(1, pull.head_sha, "merge")

    for _ in range(2):
        await rig.api.set_check(1, pull.head_sha, Check("skipped", "Skipped", ""))
    assert len(await rig.call("GET", f"{rig.path}/commits/{pull.head_sha}/statuses")) == 3

    states = {"a": "skipped", "b": "warning", "c": "failure", "d": "success"}
    for context, state in states.items():
        await rig.report_status(pull.head_sha, context, state, target_url="/runs/1")
    runs = await rig.api.ci_runs(pull.head_sha)
    assert [run.verdict for run in runs] == ["passed", "failed", "failed", "passed"]
    assert runs[0].url == f"{rig.server.url}/runs/1"
    await rig.api.merge(1, pull.head_sha, "rebase")
    assert (await rig.api.pull(1)).state == "merged"


async def test_a_member_of_a_team_that_may_write_code_is_a_maintainer(rig):
    for login, access in (("triager", "read"), ("coder", "write")):
        units = {"repo.code": access, "repo.pulls": "write", "repo.wiki": "read"}
        team = await rig.call("POST", "/orgs/acme/teams", name=login, units_map=units)
        await rig.token_of(login)
        await rig.call("PUT", f"/teams/{team['id']}/members/{login}")
        await rig.call("PUT", f"/teams/{team['id']}/repos/{rig.repo.name}")
    with pytest.raises(Refused, match="cannot see who is in the team coder") as refusal:
        await rig.api.can_write("coder")
    assert await rig.forge.shortcomings() == [str(refusal.value)]
    assert not await rig.api.can_write(rig.reader)

    await rig.call("PUT", f"/teams/{team['id']}/members/{BOT}")
    assert (await rig.api.can_write("coder"), await rig.api.can_write("triager")) == (True, False)


async def test_missing_rights_are_named(rig):
    personal = await rig.call("POST", "/user/repos", name="notes")
    await rig.call("PUT", f"/repos/{personal['full_name']}/collaborators/{BOT}", permission="admin")
    assert await rig.forge.shortcomings() == []
    await rig.grant(BOT, "write")
    with pytest.raises(Refused, match=f"not an administrator of {rig.repo.name}") as refusal:
        await rig.api.can_write(rig.maintainer)
    assert await rig.forge.shortcomings() == [str(refusal.value)]
    await rig.grant(BOT, "admin")

    for token in ("wrong", await rig.new_token(BOT, ["read:user", "write:repository"])):
        forge = Gitea(rig.server.url, token)
        (said,) = await forge.shortcomings()
        await forge.close()
        assert "write:issue" in said


async def test_a_rename_is_followed_but_not_to_a_namesake(rig):
    await rig.open_pull(CHANGE)
    name = rig.repo.name.partition("/")[2]
    await rig.call("PATCH", rig.path, name=f"new-{name}")
    await rig.api.comment(1, "Still here")
    assert (await rig.api.pull(1)).repo == rig.repo.but(name=f"acme/new-{name}")
    with pytest.raises(NotFound, match="another repository"):
        await rig.forge.api(rig.repo.but(id=0)).pull(1)
