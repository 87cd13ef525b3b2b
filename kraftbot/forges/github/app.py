"""The App itself: who it is, and what it missed."""

import contextlib
from collections import defaultdict
from dataclasses import replace
from urllib.parse import quote

from kraftbot.errors import Refused, Unavailable
from kraftbot.forges.github import wire
from kraftbot.forges.github.client import Client
from kraftbot.forges.github.credentials import InstallationToken, Tokens
from kraftbot.forges.github.limits import Limits
from kraftbot.forges.memory import Cache, Locks
from kraftbot.forges.protocol import Identity
from kraftbot.forges.wire import Numbered
from webhooks.github import is_never_used

# Our answers to a body that is malformed or too large, which it would be again.
_HOPELESS = (400, 413)
_FAILURES_THAT_MAKE_AN_OUTAGE = 5


class App:
    def __init__(self, client: Client, tokens: Tokens) -> None:
        self._client, self._tokens = client, tokens
        self._about: wire.App | None = None
        self._identity: Identity | None = None
        self._asked_for: Cache[int, bool] = Cache(seconds=600)
        self._locks = Locks()

    async def about(self) -> wire.App:
        async with self._locks("about"):
            self._about = self._about or await self._client.get(wire.App, "/app")
            return self._about

    async def identity(self) -> Identity:
        async with self._locks("identity"):
            self._identity = self._identity or await self._look_up_identity()
            return self._identity

    async def redeliver(self, since: float) -> None:
        async with self._locks("redeliver"):
            outage, in_a_row = None, 0
            for delivery in await self._missed(since):
                try:
                    await self._ask_again(delivery)
                    in_a_row = 0
                except Unavailable as error:
                    # After a long outage there are thousands, and a stray 502 must not end them.
                    outage, in_a_row = error, in_a_row + 1
                    if error.retry_after is not None or in_a_row == _FAILURES_THAT_MAKE_AN_OUTAGE:
                        break
            if outage:
                raise outage

    async def _ask_again(self, delivery: int) -> None:
        # A redelivery takes a while to show in the history.
        if self._asked_for.get(delivery):
            return
        # One that GitHub no longer has must not cost us the others.
        with contextlib.suppress(Refused):
            await self._client.write("POST", f"/app/hook/deliveries/{delivery}/attempts")
        self._asked_for.put(delivery, True)

    async def _missed(self, since: float) -> list[int]:
        """The latest attempt at each delivery that is worth another, oldest delivery first."""
        attempts: defaultdict[str, list[wire.Delivery]] = defaultdict(list)
        # Newest first, and unfiltered: GitHub's filter for failures may leave out timeouts.
        async for attempt in self._client.each(wire.Delivery, "/app/hook/deliveries"):
            if attempt.delivered_at < int(since):
                break
            if not is_never_used(attempt.event, attempt.action):
                attempts[attempt.guid].append(attempt)
        missed = [tries for tries in attempts.values() if not any(map(_is_final, tries))]
        missed.sort(key=lambda tries: (tries[-1].delivered_at, tries[-1].id))
        return [tries[0].id for tries in missed]

    async def _look_up_identity(self) -> Identity:
        slug = (await self.about()).slug
        login = f"{slug}[bot]"
        # Commits are linked by the id of the bot's account, which is not the App's.
        client = replace(self._client, credential=await self._any_token(), limits=Limits())
        account = await client.get(Numbered, f"/users/{quote(login)}")
        return Identity(login, slug, self._client.addresses.email(account.id, login))

    async def _any_token(self) -> InstallationToken | None:
        """A JWT may not look up an account, and on a private server nor may a stranger."""
        async for installation in self._client.each(wire.Installation, "/app/installations"):
            if installation.suspended_at is None:
                return InstallationToken(self._tokens, (installation.id, None))
        return None


def _is_final(attempt: wire.Delivery) -> bool:
    return 200 <= attempt.status_code < 300 or attempt.status_code in _HOPELESS
