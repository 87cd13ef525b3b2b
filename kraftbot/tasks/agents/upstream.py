"""The gateway's far side: asking the provider, with the real key."""

import asyncio
import io
import json
import time
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass

import aiohttp

from kraftbot.chain.harnesses import ProviderName
from kraftbot.redaction import MASK
from kraftbot.tasks.agents import troubles
from kraftbot.tasks.agents.access import Access
from kraftbot.tasks.agents.metering import Json
from kraftbot.tasks.agents.troubles import Trouble

KEY_HEADERS: dict[ProviderName, str] = {
    "anthropic": "x-api-key",
    "openai": "authorization",
    "gemini": "x-goog-api-key",
}
# Not those that choose an organization or a project to bill.
_PASSED_HEADERS = (
    *("accept", "user-agent", "anthropic-version", "anthropic-beta", "x-goog-api-client"),
    *("openai-beta", "originator", "session-id", "x-codex-beta-features"),
    "x-openai-internal-codex-responses-lite",
)
_PASSED_PARAMETERS = ("beta", "alt")
_TIMEOUT = aiohttp.ClientTimeout(sock_connect=15, sock_read=600)
# Giving up throws a paid session away, so short waits are sat out.
_BACKOFF_SECONDS = (1, 3, 9)
_LONGEST_PAUSE = 15
_SHORTEST_KEY = 12


@dataclass(frozen=True)
class Question:
    path: str
    query: Mapping[str, str]
    headers: Mapping[str, str]
    body: Json
    model: str


@dataclass(frozen=True)
class Failure:
    status: int
    body: bytes
    trouble: Trouble | None


class Upstream:
    def __init__(self, access: Access) -> None:
        self._access = access
        self._client = aiohttp.ClientSession(timeout=_TIMEOUT, trust_env=True)

    async def close(self) -> None:
        await self._client.close()

    async def ask(self, question: Question) -> aiohttp.ClientResponse | Failure:
        for backoff in _BACKOFF_SECONDS:
            answer = await self._ask_once(question)
            pause = _pause(answer, backoff) if isinstance(answer, Failure) else None
            if pause is None:
                return answer
            await asyncio.sleep(pause)
        return await self._ask_once(question)

    async def lines(self, answer: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
        """Whole ones, so that no key slips through in two pieces."""
        pending = bytearray()
        async for chunk in answer.content.iter_any():
            *ends, rest = chunk.split(b"\n")
            for end in ends:
                yield self._masked(bytes(pending) + end + b"\n")
                pending.clear()
            pending += rest
        if pending:
            yield self._masked(bytes(pending))

    async def _ask_once(self, question: Question) -> aiohttp.ClientResponse | Failure:
        access = self._access
        try:
            answer = await self._post(question)
            if answer.status < 300:
                return answer
            async with answer:
                body = self._masked(await answer.read())
        except (aiohttp.ClientError, TimeoutError):
            return Failure(502, b"", troubles.unreachable(access))
        status, text = answer.status, body.decode(errors="replace")
        trouble = troubles.of_answer(
            access, question.model, status, answer.headers, text, time.time()
        )
        return Failure(status if status >= 400 else 404, body, trouble)

    async def _post(self, question: Question) -> aiohttp.ClientResponse:
        access, path, key = self._access, question.path, self._access.key
        if access.provider == "openai":
            # By OpenAI's custom, a base URL already ends in the version.
            path, key = path.removeprefix("/v1"), f"Bearer {key}"
        headers = _only(question.headers, _PASSED_HEADERS)
        headers |= {KEY_HEADERS[access.provider]: key, "content-type": "application/json"}
        return await self._client.post(
            access.url + path,
            params=_only(question.query, _PASSED_PARAMETERS),
            headers=headers,
            # Written anew, so that the provider reads exactly what was screened.
            data=io.BytesIO(json.dumps(question.body).encode()),
            # The key must not follow one to another host.
            allow_redirects=False,
        )

    def _masked(self, data: bytes) -> bytes:
        key = self._access.key
        # A local server's make-believe key may be an ordinary word.
        return data.replace(key.encode(), MASK.encode()) if len(key) >= _SHORTEST_KEY else data


def _pause(failure: Failure, backoff: float) -> float | None:
    """How long to wait before asking again, if that is worth it."""
    outcome = failure.trouble and failure.trouble.outcome
    if not outcome or outcome.status != "rate_limited":
        return None
    pause = backoff if outcome.retry_at is None else outcome.retry_at - time.time()
    return pause if pause <= _LONGEST_PAUSE else None


def _only(given: Mapping[str, str], names: tuple[str, ...]) -> dict[str, str]:
    return {name: given[name] for name in names if name in given}
