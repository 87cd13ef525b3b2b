"""One agent's way to its model. The sandbox holds a throwaway token, and never the key."""

import asyncio
import contextlib
import json
import re
import secrets
from collections.abc import AsyncIterator, Mapping
from typing import Protocol

import aiohttp
from aiohttp import web

from kraftbot.chain.harnesses import Price
from kraftbot.engine.outcomes import Usage
from kraftbot.sandbox.protocol import MIB
from kraftbot.tasks.agents import metering, screening, troubles
from kraftbot.tasks.agents.access import Access
from kraftbot.tasks.agents.troubles import Trouble
from kraftbot.tasks.agents.upstream import KEY_HEADERS, Failure, Question, Upstream

_LARGEST_REQUEST = 32 * MIB
# A budget is checked between requests, so this bounds how far it can be overrun.
_REQUESTS_AT_ONCE = 4
_DRAIN_SECONDS = 60
_BYTES_PER_TOKEN = 4


class Meter(Protocol):
    @property
    def used(self) -> Usage: ...

    async def record(self, used: Usage) -> None: ...

    async def exhausted(self) -> str | None: ...


class _Refusal(Exception):
    def __init__(self, status: int, why: str) -> None:
        error = {"type": "invalid_request_error", "code": status, "message": f"kraftbot: {why}"}
        self.answer = web.json_response({"type": "error", "error": error}, status=status)


class Gateway:
    def __init__(
        self, access: Access, meter: Meter, prices: Mapping[str, Price], *, network: bool
    ) -> None:
        self.token = f"kraft-{secrets.token_hex(16)}"
        self.model = ""
        """The first that answered."""
        self.asked = False
        self.trouble: Trouble | None = None
        """What ended the session, or else what went wrong with the latest request."""
        self.shut = asyncio.Event()
        self._access, self._meter, self._prices, self._network = access, meter, prices, network
        self._upstream = Upstream(access)
        self._room = asyncio.Semaphore(_REQUESTS_AT_ONCE)
        self._exchanges: set[asyncio.Task[web.StreamResponse]] = set()

    @contextlib.asynccontextmanager
    async def serving(self) -> AsyncIterator["Gateway"]:
        try:
            yield self
            if self._exchanges:
                await asyncio.wait(self._exchanges, timeout=_DRAIN_SECONDS)
        finally:
            self.token = ""
            for exchange in self._exchanges:
                exchange.cancel()
            await asyncio.gather(*self._exchanges, return_exceptions=True)
            await self._upstream.close()

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        try:
            self._admit(request)
        except _Refusal as refusal:
            return refusal.answer
        await self._room.acquire()
        exchange = asyncio.create_task(self._exchange(request))
        self._exchanges.add(exchange)
        exchange.add_done_callback(self._exchanges.discard)
        exchange.add_done_callback(lambda _: self._room.release())
        # Usage comes last in an answer, so a client that hangs up must not end the reading of it.
        return await asyncio.shield(exchange)

    def _admit(self, request: web.BaseRequest) -> None:
        shown = (request.headers.get(name, "") for name in KEY_HEADERS.values())
        tokens = (text.removeprefix("Bearer ").encode(errors="replace") for text in shown)
        if not (self.token and any(secrets.compare_digest(t, self.token.encode()) for t in tokens)):
            raise _Refusal(401, "this is not the task's token")
        if not screening.is_inference(self._access.provider, request.method, request.path):
            raise _Refusal(403, "the task's token is for inference only")

    async def _exchange(self, request: web.BaseRequest) -> web.StreamResponse:
        self.asked = True
        try:
            question = await self._read(request)
            if budget := await self._meter.exhausted():
                self._note(Trouble(troubles.spent(budget), final=True))
            self._refuse_if_shut()
            answer = await self._ask(question)
            if isinstance(answer, Failure):
                self._note(answer.trouble)
                self._refuse_if_shut()
                return web.Response(
                    status=answer.status, body=answer.body, content_type="application/json"
                )
        except _Refusal as refusal:
            return refusal.answer
        async with answer:
            return await self._relay(request, question, answer)

    async def _ask(self, question: Question) -> aiohttp.ClientResponse | Failure:
        try:
            return await self._upstream.ask(question)
        except asyncio.CancelledError:
            # The provider has the question, and charges for it whether or not we wait.
            await self._charge(question, Usage())
            raise

    async def _read(self, request: web.BaseRequest) -> Question:
        try:
            body = json.loads(await request.clone(client_max_size=_LARGEST_REQUEST).read())
            if not isinstance(body, dict):
                raise ValueError("it is not a JSON object")
            in_path = re.search(r"/models/(.+):", request.path)
            model = in_path[1] if in_path else str(body.get("model"))[:100]
            why = screening.objection(self._access.provider, body, model, network=self._network)
        except (ValueError, RecursionError, OSError, web.HTTPException) as fault:
            raise _Refusal(400, f"the request cannot be read: {fault}") from None
        if why:
            raise _Refusal(400, why)
        if request.path.endswith("/chat/completions") and body.get("stream"):
            body["stream_options"] = {"include_usage": True}
        return Question(request.path, request.query, request.headers, body, model)

    async def _relay(
        self, request: web.BaseRequest, question: Question, answer: aiohttp.ClientResponse
    ) -> web.StreamResponse:
        self._note(None)
        self.model = self.model or question.model
        streams = answer.content_type == "text/event-stream"
        # None of the provider's headers: they describe the operator's account.
        response = web.StreamResponse()
        response.content_type = "text/event-stream" if streams else "application/json"
        usage, whole = Usage(), bytearray()
        try:
            with contextlib.suppress(ConnectionError):
                await response.prepare(request)
            async for line in self._upstream.lines(answer):
                if not streams:
                    whole += line
                elif line.startswith(b"data:"):
                    usage = self._take(line.removeprefix(b"data:"), usage)
                with contextlib.suppress(ConnectionError):
                    await response.write(line)
        except (aiohttp.ClientError, TimeoutError):
            self._note(troubles.broken_off())
        finally:
            await self._charge(question, self._take(bytes(whole), usage))
        return response

    def _take(self, data: bytes, usage: Usage) -> Usage:
        for event in metering.parsed(data):
            usage = metering.usage_after(self._access.provider, usage, event)
            if trouble := troubles.of_event(event):
                self._note(trouble)
        return usage

    async def _charge(self, question: Question, usage: Usage) -> None:
        if usage.tokens:
            usage = metering.priced(usage, question.model, self._prices)
        elif not question.path.endswith(("count_tokens", "countTokens")):
            # An answer that ended before its count must still wear the token budget down.
            usage = Usage(input_tokens=len(json.dumps(question.body)) // _BYTES_PER_TOKEN)
        await self._meter.record(self._meter.used + usage)

    def _note(self, trouble: Trouble | None) -> None:
        if not self.shut.is_set():
            self.trouble = trouble
        if trouble and trouble.final:
            self.shut.set()

    def _refuse_if_shut(self) -> None:
        # With a status that no CLI retries, so that it ends by itself and says what it used.
        if self.trouble and self.trouble.final:
            raise _Refusal(400, f"the task {self.trouble.outcome.why}")
