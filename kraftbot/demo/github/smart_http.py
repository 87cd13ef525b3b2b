"""Git over HTTP. Git itself serves fetches; pushes are read here, to be refused as on GitHub."""

import io
from dataclasses import dataclass

from aiohttp import web

from kraftbot.demo.github import auth
from kraftbot.demo.github.gitstore import NO_COMMIT
from kraftbot.demo.github.records import Rejected, Token
from kraftbot.demo.github.repository import Repository
from kraftbot.demo.github.site import Site
from kraftbot.git.command import git

_FLUSH = b"0000"
_CAPABILITIES = "report-status delete-refs side-band-64k ofs-delta"
_PROTECTED = "protected branch hook declined"


@dataclass(frozen=True)
class _Refusal:
    reason: str
    explanation: str = ""
    """What git prints after `remote:`."""


async def serve(site: Site, request: web.Request) -> web.Response:
    advertising = request.method == "GET"
    service = request.query.get("service") if advertising else request.match_info["service"]
    if service not in ("git-upload-pack", "git-receive-pack"):
        raise Rejected(403, "Please upgrade your git client.")
    repo = site.find_repo(request.match_info["name"])
    authorization = request.headers.get("Authorization", "")
    if service == "git-upload-pack":
        body = await _fetch(_readable(site, repo, authorization), request)
    else:
        token = auth.git_token(site, authorization)
        repo = _writable(token, _readable(site, repo, authorization))
        body = _branches(repo) if advertising else await _push(token, repo, await request.read())
    if advertising:
        body = _packet(f"# service={service}\n".encode()) + _FLUSH + body
    kind = "advertisement" if advertising else "result"
    return web.Response(body=body, content_type=f"application/x-{service}-{kind}")


def _readable(site: Site, repo: Repository | None, authorization: str) -> Repository:
    if repo and not repo.private and not authorization:
        return repo
    token = auth.git_token(site, authorization)
    if repo and not repo.private:
        return repo
    if repo and any(auth.reaches(token, known) for known in (repo, repo.parent) if known):
        auth.require(token, "contents=read")
        return repo
    raise Rejected(404, "Repository not found.")


def _writable(token: Token, repo: Repository) -> Repository:
    if not _may_push(token, repo, None):
        raise Rejected(403, f"Permission to {repo.name}.git denied to {repo.site.app.login}.")
    return repo


def _may_push(token: Token, repo: Repository, branch: str | None) -> bool:
    if not auth.grants(token.permissions, "contents=write"):
        return False
    if auth.reaches(token, repo):
        return True
    return repo.site.account(repo.owner).type == "User" and any(
        pull.maintainer_can_modify and auth.reaches(token, pull.repo)
        for pull in repo.pulls_from(branch)
    )


async def _fetch(repo: Repository, request: web.Request) -> bytes:
    options = ["--advertise-refs"] if request.method == "GET" else []
    return await git(
        repo.git.path,
        *("upload-pack", "--stateless-rpc", *options, str(repo.git.path)),
        stdin=await request.read(),
        env={"GIT_PROTOCOL": request.headers.get("Git-Protocol", "")},
        # It tells the client itself when that wants a commit that is not here.
        ok=(0, 128),
    )


def _branches(repo: Repository) -> bytes:
    refs = [f"{sha} refs/heads/{name}" for name, sha in sorted(repo.branches.items())]
    refs[0] += f"\0{_CAPABILITIES}"
    return b"".join(_packet(f"{ref}\n".encode()) for ref in refs) + _FLUSH


async def _push(token: Token, repo: Repository, body: bytes) -> bytes:
    commands, pack = _read_push(body)
    if not commands:
        # Git tries an empty request before it sends a large one.
        return b""
    if pack:
        await git(repo.git.path, "unpack-objects", "-q", stdin=pack)
    remarks, report = b"", _packet(b"unpack ok\n")
    async with repo.lock:
        for old, new, ref in commands:
            if refusal := await _judge(token, repo, ref, old, new):
                remarks += _packet(b"\2" + refusal.explanation.encode())
                report += _packet(f"ng {ref} {refusal.reason}\n".encode())
            else:
                await repo.move(ref.removeprefix("refs/heads/"), new, repo.site.app.login)
                report += _packet(f"ok {ref}\n".encode())
    return remarks + _packet(b"\1" + report + _FLUSH) + _FLUSH


def _read_push(body: bytes) -> tuple[list[list[str]], bytes]:
    stream, commands = io.BytesIO(body), []
    while size := int(stream.read(4), 16):
        line = stream.read(size - 4).partition(b"\0")[0].decode()
        if not line.startswith("shallow "):
            commands.append(line.rstrip("\n").split(" "))
    return commands, stream.read()


async def _judge(token: Token, repo: Repository, ref: str, old: str, new: str) -> _Refusal | None:
    branch = ref.removeprefix("refs/heads/")
    if branch == ref:
        return _Refusal("deny updating a hidden ref")
    if not _may_push(token, repo, branch):
        return _Refusal("permission denied")
    if (current := repo.branches.get(branch, NO_COMMIT)) != old:
        return _Refusal(f"cannot lock ref '{ref}': is at {current} but expected {old}")
    if broken := await _broken_rule(repo, branch, old, new):
        headline = f"error: GH006: Protected branch update failed for {ref}."
        return _Refusal(_PROTECTED, f"{headline}\nerror: {broken}\n")
    if not auth.grants(token.permissions, "workflows=write") and (
        path := await _changed_workflow(repo, old, new)
    ):
        return _Refusal(
            f"refusing to allow a GitHub App to create or update workflow `{path}` "
            "without `workflows` permission"
        )
    return None


async def _broken_rule(repo: Repository, branch: str, old: str, new: str) -> str | None:
    rules = repo.protections.get(branch)
    if rules is None:
        return None
    if not rules.pushes:
        return "Changes must be made through a pull request."
    if rules.signatures:
        # No key is registered here, so no signature could be verified.
        return "Commits must have verified signatures."
    if NO_COMMIT in (old, new) or not await repo.git.is_ancestor(old, new):
        return "Cannot force-push to this branch"
    return None


async def _changed_workflow(repo: Repository, old: str, new: str) -> str | None:
    """A workflow that the push changes to something that the default branch does not have."""
    if new == NO_COMMIT:
        return None
    upstream = repo.parent or repo
    default = upstream.branches[upstream.default_branch]
    pushed = await repo.git.changes(default if old == NO_COMMIT else old, new)
    workflows = {path for path in pushed if path.startswith(".github/workflows/")}
    if workflows:
        workflows &= set(await repo.git.changes(default, new))
    return min(workflows, default=None)


def _packet(data: bytes) -> bytes:
    return b"%04x%s" % (len(data) + 4, data)
