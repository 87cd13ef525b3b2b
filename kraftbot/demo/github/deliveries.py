"""Sending signed deliveries in the background, and remembering how each went."""

import asyncio
import contextlib
import json
import secrets
import time
import uuid
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from typing import Literal
from urllib.parse import urlencode

import aiohttp

from kraftbot.demo.github.faults import Faults
from kraftbot.demo.github.records import Json
from webhooks.signature import sign

_TIMEOUT = aiohttp.ClientTimeout(total=10)


@dataclass(frozen=True)
class Delivery:
    guid: str
    event: str
    payload: Json

    def __str__(self) -> str:
        return ".".join(filter(None, [self.event, self.payload.get("action")]))


@dataclass(frozen=True)
class Attempt:
    id: int
    delivery: Delivery
    status: int
    """0 if nobody answered."""
    redelivery: bool
    at: float


class Deliveries:
    def __init__(self, faults: Faults, changed: Callable[[], None]) -> None:
        self.url: str | None = None
        self.secret = secrets.token_hex(20)
        self.content_type: Literal["json", "form"] = "json"
        self.history: list[Attempt] = []
        self._faults, self._changed = faults, changed
        self._queue: asyncio.Queue[tuple[Delivery, bool]] = asyncio.Queue()
        self._held: list[Delivery] | None = None

    def send(self, event: str, payload: Json) -> None:
        delivery = Delivery(str(uuid.uuid4()), event, payload)
        if self._held is None:
            self._enqueue(delivery)
        else:
            self._held.append(delivery)

    def redeliver(self, delivery: Delivery) -> None:
        self._queue.put_nowait((delivery, True))

    def hold(self) -> None:
        """Keep new deliveries back until `release`."""
        self._held = self._held or []

    def release(self, order: Literal["sent", "reversed", "shuffled"] = "sent") -> None:
        held, self._held = self._held or [], None
        if order == "reversed":
            held.reverse()
        elif order == "shuffled":
            self._faults.random.shuffle(held)
        for delivery in held:
            self._enqueue(delivery)

    async def settled(self) -> None:
        """Wait until every delivery that is not held has been tried."""
        await self._queue.join()

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        # A new connection each time, or a restarted receiver would lose a delivery to a stale one.
        connector = aiohttp.TCPConnector(force_close=True)
        async with aiohttp.ClientSession(connector=connector, timeout=_TIMEOUT) as session:
            sender = asyncio.create_task(self._send_all(session))
            try:
                yield
            finally:
                sender.cancel()
                with contextlib.suppress(asyncio.CancelledError):
                    await sender

    def _enqueue(self, delivery: Delivery) -> None:
        self._queue.put_nowait((delivery, False))
        if self._faults.strike("duplicate", str(delivery)):
            self.redeliver(delivery)

    async def _send_all(self, session: aiohttp.ClientSession) -> None:
        while True:
            delivery, again = await self._queue.get()
            status = await self._post(session, delivery)
            number = len(self.history) + 1
            self.history.append(Attempt(number, delivery, status, again, time.time()))
            self._queue.task_done()
            self._changed()

    async def _post(self, session: aiohttp.ClientSession, delivery: Delivery) -> int:
        if self.url is None or self._faults.strike("drop", str(delivery)):
            return 0
        text, content_type = json.dumps(delivery.payload), "application/json"
        if self.content_type == "form":
            text, content_type = urlencode({"payload": text}), "application/x-www-form-urlencoded"
        body = text.encode()
        headers = {
            "Content-Type": content_type,
            "User-Agent": "GitHub-Hookshot/stand-in",
            "X-GitHub-Event": delivery.event,
            "X-GitHub-Delivery": delivery.guid,
            "X-Hub-Signature-256": sign(body, self.secret.encode()),
        }
        try:
            async with session.post(self.url, data=body, headers=headers) as response:
                return response.status
        except (aiohttp.ClientError, TimeoutError):
            return 0
