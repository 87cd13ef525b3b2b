"""/setup: from no credentials to a GitHub App at work, for whoever has the one-time link."""

import asyncio
import contextlib
import ipaddress
import json
import re
import secrets
from collections.abc import Mapping

import structlog
from aiohttp import web
from yarl import URL

from kraftbot.errors import Refused, Unavailable
from kraftbot.forges.github.setup import CreatedApp, Registration, install_url
from kraftbot.service import credentials
from kraftbot.service.forges import Connections, connect
from kraftbot.service.service import Service
from kraftbot.service.settings import Settings
from kraftbot.web import pages
from kraftbot.web.access import same_secret

_LONGEST_NAME = 34
_ACCOUNT = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]*")

log = structlog.get_logger()


class Setup:
    def __init__(self, settings: Settings, service: Service, connections: Connections) -> None:
        self._settings, self._service, self._connections = settings, service, connections
        self._key = secrets.token_urlsafe(24)
        self._pending: dict[str, Registration] = {}
        """What browsers have taken to GitHub, by the `state` that they will bring back."""
        self._finishing = asyncio.Lock()

    def link(self, server_url: str) -> str:
        return f"{server_url.rstrip('/')}/setup?key={self._key}"

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/setup", self._ask),
            web.post("/setup", self._confirm),
            web.get("/setup/done", self._finish, allow_head=False),
        ]

    async def _refusal(self, request: web.Request) -> web.Response | None:
        if self._connections.forges:
            return await _closed()
        if not same_secret(request.query.get("key", ""), self._key):
            text = "Open the link that `kraftbot serve` printed. Each start prints a new one."
            return await pages.notice(403, "Set-up needs its link", text)
        return None

    async def _ask(self, request: web.Request) -> web.Response:
        if refusal := await self._refusal(request):
            return refusal
        # An App's name is unique on all of GitHub.
        return await self._form({"name": f"kraftbot-{secrets.token_hex(3)}"})

    async def _form(self, form: Mapping[str, str], fault: str = "") -> web.Response:
        return await pages.page(
            "setup.html",
            status=422 if fault else 200,
            form=form,
            fault=fault,
            ask_address=not self._settings.public_url,
            ask_server="github_api_url" not in self._settings.model_fields_set,
            port=self._settings.port,
        )

    async def _confirm(self, request: web.Request) -> web.Response:
        if refusal := await self._refusal(request):
            return refusal
        form = await pages.form_of(request)
        try:
            registration = _read_form(form, self._settings)
        except ValueError as fault:
            return await self._form(form, str(fault))
        state = secrets.token_urlsafe(24)
        self._pending[state] = registration
        manifest = registration.manifest(f"{pages.browser_origin(request)}/setup/done")
        response = await pages.page(
            "setup_confirm.html",
            action=registration.form_action(state),
            manifest=manifest,
            manifest_json=json.dumps(manifest),
        )
        # The form goes to GitHub, which may pass the browser on to a company's sign-in page.
        response.headers.update(pages.headers(form_action="*"))
        return response

    async def _finish(self, request: web.Request) -> web.Response:
        async with self._finishing:
            if self._connections.forges:
                return await _closed()
            registration = self._pending.get(request.query.get("state", ""))
            if registration is None:
                text = "Begin again from the link that `kraftbot serve` printed."
                return await pages.notice(403, "This set-up was not begun here", text)
            try:
                app = await registration.redeem(request.query.get("code", ""))
            except Unavailable as outage:
                text = f"{outage}. Reload this page within the hour."
                return await pages.notice(502, "GitHub did not hand over the App", text)
            except Refused as refusal:
                text = f"{refusal}. A code works once, for an hour. Begin again from the link."
                return await pages.notice(400, "GitHub did not accept the code", text)
            await self._adopt(registration, app)
        return await pages.page("setup_done.html", app=app, install=install_url(app.html_url))

    async def _adopt(self, registration: Registration, app: CreatedApp) -> None:
        stored = credentials.StoredApp(
            github_app_id=str(app.id),
            github_api_url=registration.api_url,
            github_webhook_secret=app.webhook_secret,
            public_url=registration.public_url,
        )
        await asyncio.to_thread(credentials.store_app, self._settings, stored, app.pem)
        # By the way that the next start will take, so that the two cannot differ.
        settings = credentials.with_stored_app(self._settings)
        added = connect(settings)
        self._service.context.public_url = settings.public_url
        self._connections.forges.update(added.forges)
        self._connections.receivers.update(added.receivers)
        self._service.worker.wake()
        log.info("set up", app=app.slug)


async def _closed() -> web.Response:
    text = "This server has its credentials. `kraftbot doctor` checks them."
    return await pages.notice(404, "Set-up is closed", text)


def _read_form(form: Mapping[str, str], settings: Settings) -> Registration:
    """Raises `ValueError` with a sentence for the person at the form."""
    name, organisation = form.get("name", ""), form.get("organisation", "")
    if not 0 < len(name) <= _LONGEST_NAME:
        raise ValueError(f"The App needs a name of at most {_LONGEST_NAME} characters.")
    if organisation and not _ACCOUNT.fullmatch(organisation):
        raise ValueError("Give the organisation as it is written in its address, such as acme.")
    api_url = settings.github_api_url
    if form.get("server") and "github_api_url" not in settings.model_fields_set:
        server = _origin(form["server"], "The Enterprise Server's address")
        api_url = api_url if server.host == "github.com" else f"{server}/api/v3"
    public_url = settings.public_url or str(_origin(form.get("address", ""), "The public address"))
    if URL(api_url).host == "api.github.com" and _is_local(URL(public_url).host or ""):
        raise ValueError(f"GitHub cannot reach {public_url}. Start a tunnel, and give its address.")
    return Registration(name, api_url, organisation, public_url.rstrip("/"))


def _origin(address: str, what: str) -> URL:
    with contextlib.suppress(ValueError):
        url = URL(address)
        if url.scheme in ("http", "https") and url.host and url.path_qs == "/":
            return url.origin()
    raise ValueError(f"{what} must look like https://host.example.com, with no path.")


def _is_local(host: str) -> bool:
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return host == "localhost"
