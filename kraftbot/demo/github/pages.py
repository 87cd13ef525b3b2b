"""What is neither API nor git: the pages that create and install an App, and the log store."""

import contextlib
import json
import secrets

from aiohttp import web
from yarl import URL

from kraftbot.demo.github.records import MAINTAINER
from kraftbot.demo.github.rest.ci import LOG_SIGNATURE, find_job
from kraftbot.demo.github.site import Site


async def create_app(site: Site, request: web.Request) -> web.Response:
    """Take a manifest, as if the person had pressed "Create GitHub App"."""
    try:
        manifest = dict(json.loads(str((await request.post())["manifest"])))
    except (KeyError, TypeError, ValueError):
        raise web.HTTPUnprocessableEntity(text="The manifest is not a JSON object.") from None
    needed = {
        "url": manifest.get("url"),
        "redirect_url": manifest.get("redirect_url"),
        "hook_attributes.url": manifest.get("hook_attributes", {}).get("url"),
    }
    if missing := [name for name, value in needed.items() if not value]:
        raise web.HTTPUnprocessableEntity(text=f"The manifest lacks {', '.join(missing)}.")
    organisation = request.match_info.get("organisation")
    owner = site.account(organisation or MAINTAINER, organisation=bool(organisation))
    code = secrets.token_hex(20)
    site.manifests[code] = (owner.login, manifest)
    state = {"state": request.query["state"]} if "state" in request.query else {}
    raise web.HTTPFound(URL(manifest["redirect_url"]).update_query(code=code, **state))


async def install_app(site: Site, request: web.Request) -> web.Response:
    """Install the App on every repository of its owner."""
    if request.match_info["slug"] != site.app.slug:
        raise web.HTTPNotFound
    installation = site.install(site.app.owner)
    for repo in site.repos.values():
        if repo.owner == site.app.owner:
            repo.installation = installation
    site.changed()
    return web.Response(text=f"{site.app.slug} is installed on {site.app.owner}.")


async def stream_log(site: Site, request: web.Request) -> web.StreamResponse:
    # On GitHub this is another company's storage, which must never see a token.
    if "Authorization" in request.headers or not request.raw_path.endswith(LOG_SIGNATURE):
        raise web.HTTPForbidden(text="Server failed to authenticate the request.")
    repo = site.repos[int(request.match_info["repository"])]
    job = find_job(repo, int(request.match_info["job"]))
    response = web.StreamResponse(headers={"Content-Type": "text/plain"})
    await response.prepare(request)
    with contextlib.suppress(ConnectionError):
        for chunk in job.log():
            await response.write(chunk)
    return response
