"""The real GitHub client, joined to the stand-in."""

import contextlib
from dataclasses import dataclass

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from kraftbot.demo.github import Note, Repository, StandIn
from kraftbot.engine.pulls import Repo
from kraftbot.forges.github import GitHub
from kraftbot.git.command import git
from tests.support import github_descriptions
from webhooks.github import receive


def numbered_lines(count=40, **changed):
    """`line 1` to `line 40`; `at_5="x"` puts `x` in the fifth."""
    return "".join(f"{changed.get(f'at_{n}', f'line {n}')}\n" for n in range(1, count + 1))


@contextlib.asynccontextmanager
async def checked_standin(**options):
    github_descriptions.require()
    async with StandIn(**options) as standin:
        yield standin
        # Whatever is still on its way reaches the history, and so is checked too.
        standin.webhook_url = None
        standin.deliveries.release()
        await standin.deliveries.settled()
    if found := github_descriptions.violations(standin):
        pytest.fail("Not as GitHub describes it:\n" + "\n".join(found[:20]), pytrace=False)


@contextlib.asynccontextmanager
async def connect(standin, *accounts, **options):
    forge = GitHub(standin.app.id, standin.private_key, standin.api_url, accounts, **options)
    try:
        yield forge
    finally:
        await forge.close()


def repo_of(repository):
    installation = repository.installation
    return Repo(forge="github", id=repository.id, name=repository.name, installation=installation)


async def remote_git(git_dir, remote, verb, *args):
    header = {"http.extraHeader": f"Authorization: {remote.authorization}"}
    if not git_dir.exists():
        await git(git_dir, "init", "--quiet", "--bare")
    return await git(git_dir, verb, remote.url, *args, config=remote.authorization and header)


@dataclass
class GitHubRig:
    """The methods are all that the forge-neutral tests ask of a rig, besides `forge` and `api`."""

    standin: StandIn
    repository: Repository
    forge: GitHub

    maintainer = "maya"
    reader = "rita"

    @property
    def settings(self):
        """What the bot needs besides the stand-in's own."""
        return {}

    @property
    def repo(self):
        return repo_of(self.repository)

    @property
    def api(self):
        return self.forge.api(self.repo)

    async def open_pull(self, files, *, fork_owner=None, **details):
        fork = await self.repository.fork(fork_owner) if fork_owner else None
        return (await self.repository.open_pull(files, fork=fork, **details)).number

    async def push(self, number, files):
        return await self.repository.pulls[number].push(files)

    async def close(self, number):
        await self.repository.pulls[number].close()

    async def comment(self, number, body):
        return (await self.repository.pulls[number].comment(body)).id

    async def request_changes(self, number, body, path, line, note):
        pull = self.repository.pulls[number]
        return (await pull.request_changes(body, [Note(path, line, note)])).id

    async def approve(self, number):
        return (await self.repository.pulls[number].approve()).id

    async def reply(self, number, thread, body):
        pull = self.repository.pulls[number]
        await pull.reply(next(one for one in pull.threads if one.comments[0].id == thread), body)

    async def read(self, path):
        return await self.repository.read(path, self.repository.branches["main"])

    async def deliver_to(self, url):
        self.standin.webhook_url = f"{url}/webhooks/github"

    async def report_status(self, commit, context, state):
        await self.repository.ci.report_status(commit, context, state)

    async def check_passes(self, number):
        return self.repository.pulls[number].check_state == "success"


@contextlib.asynccontextmanager
async def github_rig(standin, files=None):
    """A repository whose `a.txt` holds `numbered_lines()`, unless `files` are given."""
    files, readers = files or {"a.txt": numbered_lines()}, {GitHubRig.reader: "read"}
    repository = await standin.create_repo("acme/shop", files, collaborators=readers)
    async with connect(standin) as forge:
        yield GitHubRig(standin, repository, forge)


class Receiver:
    """Takes the stand-in's deliveries as the bot would."""

    def __init__(self, standin):
        self.standin, self.status, self.deliveries = standin, 202, []

    async def events(self):
        """Those that have arrived since the last call."""
        await self.standin.deliveries.settled()
        arrived, self.deliveries = self.deliveries, []
        return [delivery.event for delivery in arrived if delivery.event]

    async def handle(self, request):
        secret = self.standin.deliveries.secret.encode()
        self.deliveries.append(receive(request.headers, await request.read(), secret))
        return web.Response(status=self.status)


@contextlib.asynccontextmanager
async def receiving(standin):
    receiver, app = Receiver(standin), web.Application()
    app.router.add_post("/", receiver.handle)
    async with TestServer(app) as server:
        standin.webhook_url = str(server.make_url("/"))
        yield receiver
