"""What all parts of the stand-in share."""

from __future__ import annotations

import asyncio
import itertools
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING

from kraftbot.demo.github.deliveries import Deliveries
from kraftbot.demo.github.faults import Faults
from kraftbot.demo.github.records import Account, App, Exchange, Json, Token
from kraftbot.forges.github.manifest import load_manifest

if TYPE_CHECKING:
    from kraftbot.demo.github.actions import WorkflowRun
    from kraftbot.demo.github.repository import Repository


class Site:
    def __init__(self, root: Path, owner: str, *, enterprise: bool, seed: int) -> None:
        self.root = root
        self.url = ""
        self.api_prefix = "/api/v3" if enterprise else ""
        self.graphql_path = "/api/graphql" if enterprise else "/graphql"
        self.faults = Faults(seed)
        self.deliveries = Deliveries(self.faults, self.changed)
        self.requests: list[Exchange] = []
        self.repos: dict[int, Repository] = {}
        self.installations: dict[int, str] = {}
        """The account that each is on."""
        self.tokens: dict[str, Token] = {}
        self.token_lifetime: float = 3600
        self.manifests: dict[str, tuple[str, Json]] = {}
        """The owner and manifest that each unused code stands for."""
        self.on_rerun: Callable[[WorkflowRun], Awaitable[object]] | None = None
        """Awaited when the bot reruns a workflow, to play the new attempt."""
        # Real ids have outgrown 32 bits.
        self._ids = itertools.count(3_000_000_001)
        self._accounts: dict[str, Account] = {}
        self._apps: dict[str, App] = {}
        self._change = asyncio.Event()

        manifest = load_manifest()
        self.account(owner, organisation=True)
        self.app = App(4242, manifest["name"], owner)
        self.configure(manifest)

    @property
    def api_url(self) -> str:
        return self.url + self.api_prefix

    def configure(self, manifest: Json) -> None:
        self.app.slug = "-".join(manifest.get("name", self.app.slug).lower().split())
        self.app.permissions = {"metadata": "read", **manifest.get("default_permissions", {})}
        self.app.events = list(manifest.get("default_events", ()))
        self.account(self.app.login)

    def next_id(self) -> int:
        return next(self._ids)

    def find_account(self, login: str) -> Account | None:
        return self._accounts.get(login.lower())

    def account(self, login: str, *, organisation: bool = False) -> Account:
        """An account exists from its first mention."""
        if login.lower() not in self._accounts:
            kind = "Organization" if organisation else "Bot" if login.endswith("[bot]") else "User"
            self._accounts[login.lower()] = Account(self.next_id(), login, kind)
        return self._accounts[login.lower()]

    def other_app(self, slug: str) -> App:
        return self._apps.setdefault(slug, App(len(self._apps) + 1, slug, "github"))

    def install(self, account: str) -> int:
        known = (id for id, login in self.installations.items() if login == account)
        installation = next(known, None) or self.next_id()
        self.installations[installation] = account
        return installation

    def find_repo(self, name: str) -> Repository | None:
        """By its name, or else by one that it had."""
        repos = self.repos.values()
        named = (repo for repo in repos if repo.name.lower() == name.lower())
        renamed = (repo for repo in repos if name in repo.former_names)
        return next(itertools.chain(named, renamed), None)

    def subscribes_to(self, event: str) -> bool:
        if event in ("check_run", "check_suite"):
            return self.app.permissions.get("checks") == "write"
        return event in self.app.events

    def changed(self) -> None:
        self._change.set()
        self._change = asyncio.Event()

    def next_change(self) -> asyncio.Event:
        return self._change
