import os

import pytest

from kraftbot.git.command import GitError, Remote, git
from tests.support.github_rig import remote_git

WORKFLOW = ".github/workflows/ci.yml"


@pytest.fixture
def push(github, tmp_path):
    async def push(pull, files):
        mirror = tmp_path / "mirror"
        base = await github.api.remote(pull.repo.clone_url)
        await remote_git(mirror, base, "fetch", f"refs/pull/{pull.number}/head")
        script = b"commit refs/heads/new\ncommitter Bot <b@example.com> 1 +0000\ndata 0\n"
        script += f"from {pull.head}\n".encode()
        for path, data in files.items():
            script += b"M 100644 inline %s\ndata %d\n%s\n" % (path.encode(), len(data), data)
        await git(mirror, "fast-import", "--force", stdin=script)
        lease = f"--force-with-lease={pull.branch}:{pull.head}"
        target = await github.api.remote(pull.source.clone_url)
        await remote_git(mirror, target, "push", lease, f"new:refs/heads/{pull.branch}")

    return push


async def test_the_bots_large_push_moves_the_pull_request(github, standin, receiver, push):
    fork = await github.repository.fork("olga")
    pull = await github.repository.open_pull({"b": "b"}, fork=fork, branch="main")
    await receiver.events()
    data = os.urandom(2_000_000)
    await push(pull, {"big": data})

    (event,) = await receiver.events()
    assert (event.action, event.head_sha, event.sender.is_bot) == ("pushed", pull.head, True)
    assert await pull.read("big") == data
    assert await github.repository.read("b") is None


@pytest.mark.parametrize(("organisation", "edits"), [(True, True), (False, False)])
async def test_a_fork_refuses(github, push, organisation, edits):
    fork = await github.repository.fork("olga", organisation=organisation)
    pull = await github.repository.open_pull({"b": "b"}, fork=fork, maintainer_can_modify=edits)
    with pytest.raises(GitError, match=r"Permission to olga/shop\.git denied"):
        await push(pull, {"b": b"c"})


async def test_one_open_branch_does_not_open_the_whole_fork(github, push):
    fork = await github.repository.fork("olga")
    await github.repository.open_pull({"b": "b"}, fork=fork)
    pull = await github.repository.open_pull({"c": "c"}, fork=fork, maintainer_can_modify=False)
    with pytest.raises(GitError, match="permission denied"):
        await push(pull, {"c": b"d"})


@pytest.mark.parametrize(
    ("rules", "path", "words"),
    [
        ({}, "b", "(?s)GH006.*through a pull request.*protected branch hook declined"),
        ({"signatures": True}, "b", "verified signatures"),
        ({"pushes": True}, WORKFLOW, "refusing to allow a GitHub App to create or update workflow"),
    ],
)
async def test_a_rule_refuses(github, push, rules, path, words):
    pull = await github.repository.open_pull({"b": "b"})
    github.repository.protect(pull.branch, **rules)
    with pytest.raises(GitError, match=words):
        await push(pull, {path: b"c"})
    assert len(pull.heads) == 1


async def test_the_default_branchs_own_workflow_may_be_brought_in(github, push):
    pull = await github.repository.open_pull({"b": "b"})
    await github.repository.commit({WORKFLOW: "on: push"})
    await push(pull, {WORKFLOW: b"on: push"})
    assert await pull.read(WORKFLOW) == b"on: push"


async def test_a_private_repository_needs_a_live_token_of_its_own(github, standin, tmp_path):
    other, url = await standin.create_repo("acme/other"), github.repository.clone_url
    good = await github.api.remote(url)
    assert b"refs/heads/main" in await remote_git(tmp_path / "m", good, "ls-remote")
    with pytest.raises(GitError, match="not found"):
        await remote_git(tmp_path / "m", await github.api.remote(other.clone_url), "ls-remote")
    standin.expire_tokens()
    for remote in (good, Remote(url)):
        with pytest.raises(GitError, match="could not read Username"):
            await remote_git(tmp_path / "m", remote, "ls-remote")
