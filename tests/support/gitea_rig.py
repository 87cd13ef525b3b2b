"""The real Gitea client, joined to a real Gitea, and the people who use that Gitea."""

import asyncio
import base64
import contextlib
import itertools
import time

import aiohttp
from aiohttp import web
from aiohttp.test_utils import TestServer

from kraftbot.engine.pulls import Repo
from kraftbot.forges.gitea import Gitea
from kraftbot.forges.transport import git_credentials
from kraftbot.git.command import Remote
from tests.support.gitea import ADMIN, PASSWORD
from tests.support.github_rig import numbered_lines
from webhooks.gitea import receive

BOT = "kraftbot"
BOT_SCOPES = ["read:user", "read:organization", "write:repository", "write:issue"]
SECRET = "the-webhook-secret"

_serial = itertools.count(1)


async def until(look, timeout=60):
    """Gitea does much in the background, and says nothing when it is done."""
    deadline = time.monotonic() + timeout
    while not (seen := await look()):
        assert time.monotonic() < deadline, "it never happened"
        await asyncio.sleep(0.1)
    return seen


class GiteaRig:
    """Has all that `GitHubRig` has for the forge-neutral tests."""

    maintainer = "maintainer"
    reader = "reader"

    def __init__(self, server, http):
        self.server, self._http, self._heads = server, http, {}

    async def create(self, name, files):
        self.path = f"/repos/acme/{name}"
        if self.maintainer not in self.server.tokens:
            await self.call("POST", "/orgs", username="acme")
            await self.token_of(self.reader)
        made = await self.call("POST", "/orgs/acme/repos", name=name, default_branch="main")
        self.repo = Repo(forge="gitea", id=made["id"], name=made["full_name"])
        await self.commit(self.path, files, self.maintainer, "Start the shop", new_branch="main")
        self.forge = Gitea(self.server.url, await self.token_of(BOT))
        self.api = self.forge.api(self.repo)
        await self.grant(BOT, "admin")

    @property
    def settings(self):
        token = self.server.tokens[BOT]
        return {"gitea_url": self.server.url, "gitea_token": token, "gitea_webhook_secret": SECRET}

    async def call(self, method, path, *, by=maintainer, **body):
        return await self._request(method, path, f"token {await self.token_of(by)}", body)

    async def token_of(self, login):
        if login not in self.server.tokens:
            account = {"username": login, "email": f"{login}@example.com", "password": PASSWORD}
            account["must_change_password"] = False
            await self._request("POST", "/admin/users", _basic(ADMIN), account)
            scopes = BOT_SCOPES if login == BOT else ["all"]
            self.server.tokens[login] = await self.new_token(login, scopes)
        return self.server.tokens[login]

    async def new_token(self, login, scopes):
        token = {"name": f"token-{next(_serial)}", "scopes": scopes}
        return (await self._request("POST", f"/users/{login}/tokens", _basic(login), token))["sha1"]

    async def remote_of(self, login):
        credentials = git_credentials(await self.token_of(login))
        return Remote(f"{self.server.url}/{self.repo.name}.git", f"Basic {credentials}")

    async def grant(self, login, permission):
        await self.call("PUT", f"{self.path}/collaborators/{login}", permission=permission)

    async def deliver_to(self, url):
        """Instead of wherever they went before."""
        for hook in await self.call("GET", f"{self.path}/hooks"):
            await self.call("DELETE", f"{self.path}/hooks/{hook['id']}")
        config = {"url": f"{url}/webhooks/gitea", "content_type": "json", "secret": SECRET}
        hook = {"type": "gitea", "active": True, "events": ["push", "pull_request", "status"]}
        await self.call("POST", f"{self.path}/hooks", config=config, **hook)

    async def commit(self, path, files, by, message, **branches):
        changes = [
            {"operation": "upload", "path": name, "content": _base64(text)}
            for name, text in files.items()
        ]
        made = await self.call(
            "POST", f"{path}/contents", by=by, files=changes, message=message, **branches
        )
        return made["commit"]["sha"]

    async def open_pull(
        self, files, *, fork_owner=None, title="Change files", branch=None, body=""
    ):
        by, path, branch = fork_owner or self.maintainer, self.path, branch or f"b{next(_serial)}"
        if fork_owner:
            path = f"/repos/{(await self.call('POST', f'{path}/forks', by=by))['full_name']}"
        await self.commit(path, files, by, title, new_branch=branch)
        head = f"{fork_owner}:{branch}" if fork_owner else branch
        pull = {"head": head, "base": "main", "title": title, "body": body}
        number = (await self.call("POST", f"{self.path}/pulls", by=by, **pull))["number"]
        self._heads[number] = path, branch, by
        if fork_owner:
            await self.edit(number, by=by, allow_maintainer_edit=True)
        return number

    async def push(self, number, files, *, by=None):
        path, branch, author = self._heads[number]
        return await self.commit(path, files, by or author, "Change more", branch=branch)

    async def edit(self, number, **changes):
        await self.call("PATCH", f"{self.path}/pulls/{number}", **changes)

    async def close(self, number):
        await self.edit(number, state="closed")

    async def comment(self, number, body, *, by=maintainer):
        path = f"{self.path}/issues/{number}/comments"
        return (await self.call("POST", path, by=by, body=body))["id"]

    async def rewrite(self, comment, body):
        # An edit shows only in a date, which counts whole seconds.
        await asyncio.sleep(1)
        await self.call("PATCH", f"{self.path}/issues/comments/{comment}", body=body)

    async def review(self, number, event, body="", *notes):
        comments = [{"path": p, "new_position": line, "body": text} for p, line, text in notes]
        path = f"{self.path}/pulls/{number}/reviews"
        return (await self.call("POST", path, event=event, body=body, comments=comments))["id"]

    async def request_changes(self, number, body, path, line, note):
        return await self.review(number, "REQUEST_CHANGES", body, (path, line, note))

    async def approve(self, number):
        return await self.review(number, "APPROVED")

    async def reply(self, number, thread, body, *, by=maintainer):
        """As the Reply button does, for the API cannot."""
        path = f"{self.path}/pulls/{number}/reviews"
        for review in await self.call("GET", path):
            for first in await self.call("GET", f"{path}/{review['id']}/comments"):
                if first["id"] == thread:
                    form = {"path": first["path"], "line": first["position"], "reply": review["id"]}
                    form |= {"origin": "timeline", "side": "proposed", "single_review": "true"}
                    await self._submit(
                        f"pulls/{number}/files/reviews/comments", by, content=body, **form
                    )

    async def resolve(self, thread):
        form = {"origin": "timeline", "action": "Resolve", "comment_id": thread}
        await self._submit("issues/resolve_conversation", self.maintainer, **form)

    async def report_status(self, commit, context, state, **details):
        await self.call(
            "POST", f"{self.path}/statuses/{commit}", context=context, state=state, **details
        )

    async def check_passes(self, number):
        combined = await self.call("GET", f"{self.path}/commits/{await self._head(number)}/status")
        return {each["context"]: each["status"] for each in combined["statuses"]}[BOT] == "success"

    async def read(self, path):
        """From the default branch."""
        return base64.b64decode((await self.call("GET", f"{self.path}/contents/{path}"))["content"])

    async def _head(self, number):
        return (await self.call("GET", f"{self.path}/pulls/{number}"))["head"]["sha"]

    async def _request(self, method, path, authorization, body):
        url, headers = f"{self.server.url}/api/v1{path}", {"authorization": authorization}
        async with self._http.request(method, url, headers=headers, json=body) as response:
            assert response.ok, f"{method} {path}: {response.status} {await response.text()}"
            return await response.json(content_type=None)

    async def _submit(self, page, by, **form):
        await self.token_of(by)
        jar, site = aiohttp.CookieJar(unsafe=True), self.server.url
        async with aiohttp.ClientSession(cookie_jar=jar, raise_for_status=True) as browser:
            await browser.post(f"{site}/user/login", data={"user_name": by, "password": PASSWORD})
            form["_csrf"] = next(cookie.value for cookie in jar if cookie.key == "_csrf")
            await browser.post(f"{site}/{self.repo.name}/{page}", data=form)


def _base64(text):
    return base64.b64encode(text.encode()).decode()


def _basic(login):
    return f"Basic {_base64(f'{login}:{PASSWORD}')}"


@contextlib.asynccontextmanager
async def gitea_rig(server, files=None, name=None):
    """A new repository, whose `a.txt` holds `numbered_lines()` unless `files` are given."""
    async with aiohttp.ClientSession() as http:
        rig = GiteaRig(server, http)
        await rig.create(name or f"shop-{next(_serial)}", files or {"a.txt": numbered_lines()})
        try:
            yield rig
        finally:
            await rig.forge.close()


@contextlib.asynccontextmanager
async def receiving(rig):
    """Gives a function that waits for the next delivered event of a kind."""
    arrived, app = [], web.Application()

    async def handle(request):
        arrived.append(receive(request.headers, await request.read(), SECRET.encode()).event)
        return web.Response(status=202)

    async def next_event(kind, **facts):
        async def matching():
            events = (event for event in arrived if isinstance(event, kind))
            return [e for e in events if all(getattr(e, key) == facts[key] for key in facts)]

        event = (await until(matching))[0]
        arrived.remove(event)
        return event

    app.router.add_post("/webhooks/gitea", handle)
    async with TestServer(app) as server:
        await rig.deliver_to(server.make_url("/").origin())
        yield next_event
