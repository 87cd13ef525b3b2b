"""Creating the App from its manifest: a browser takes that to GitHub, and brings back a code."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from pydantic import Field
from yarl import URL

from kraftbot.forges.github import wire
from kraftbot.forges.github.addresses import Addresses
from kraftbot.forges.github.client import Client
from kraftbot.forges.github.limits import Limits
from kraftbot.forges.github.manifest import load_manifest
from kraftbot.forges.transport import Transport
from kraftbot.forges.wire import parse


class CreatedApp(wire.App):
    html_url: str
    pem: str = Field(repr=False)
    webhook_secret: str = Field(repr=False)


@dataclass(frozen=True)
class Registration:
    name: str
    api_url: str
    organisation: str
    """Empty for the account of whoever is signed in to GitHub."""
    public_url: str

    def manifest(self, redirect_url: str) -> dict[str, Any]:
        return load_manifest() | {
            "name": self.name,
            "url": self.public_url,
            "hook_attributes": {"url": webhook_url(self.public_url)},
            "redirect_url": redirect_url,
        }

    def form_action(self, state: str) -> URL:
        owner = f"organizations/{self.organisation}/" if self.organisation else ""
        return (Addresses(self.api_url).web / f"{owner}settings/apps/new").with_query(state=state)

    async def redeem(self, code: str) -> CreatedApp:
        client = Client(Transport(), Addresses(self.api_url), Limits(), credential=None)
        try:
            path = f"/app-manifests/{quote(code, safe='')}/conversions"
            return parse(CreatedApp, await client.write("POST", path))
        finally:
            await client.transport.close()


def webhook_url(public_url: str) -> str:
    return f"{public_url.rstrip('/')}/webhooks/github"


def install_url(app_page: str) -> str:
    """From the App's own page, whose path differs on Enterprise Server."""
    return f"{app_page}/installations/new"
