"""Requests under one credential: retries, renewal, rate limits, pages and GraphQL."""

import time
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from gidgethub import sansio
from yarl import URL

from kraftbot.errors import NotFound, Refused, Unavailable
from kraftbot.forges.github.addresses import Addresses
from kraftbot.forges.github.answers import Answer
from kraftbot.forges.github.limits import Limits
from kraftbot.forges.transport import Transport, retried
from kraftbot.forges.wire import M, parse, parse_list

_HEADERS = {
    **sansio.create_headers("kraftbot", accept="application/vnd.github+json"),
    "x-github-api-version": "2022-11-28",
}
_PAGE_SIZE = 100
# What a renamed repository's old address answers, to a read and to a write.
_MOVED = (301, 307)


class Credential(Protocol):
    async def secret(self) -> str: ...

    def discard(self, secret: str) -> None:
        """GitHub no longer takes it."""


@dataclass(frozen=True)
class Client:
    transport: Transport
    addresses: Addresses
    limits: Limits
    credential: Credential | None
    root: str = ""
    """What every path is under."""

    async def get(self, model: type[M], path: str, **query: str | int) -> M:
        return parse(model, (await self._read("GET", self._url(path, query))).page()[0])

    async def each(
        self, model: type[M], path: str, key: str | None = None, **query: str | int
    ) -> AsyncIterator[M]:
        """The entries of a list, which some answers hold under `key`, a page at a time."""
        url: str | None = self._url(path, {**query, "per_page": _PAGE_SIZE})
        while url:
            if not self.addresses.is_api(url):
                raise Refused("GitHub's next page is on another host")
            data, url = (await self._read("GET", url)).page()
            entries = data.get(key) if key and isinstance(data, dict) else data
            for entry in parse_list(model, entries):
                yield entry

    async def all(
        self, model: type[M], path: str, key: str | None = None, **query: str | int
    ) -> list[M]:
        return [entry async for entry in self.each(model, path, key, **query)]

    async def locate(self, path: str) -> str:
        """Where a download redirects to."""
        answer = await self._read("GET", self._url(path))
        if "location" not in answer.headers:
            raise answer.error()
        return answer.headers["location"]

    async def write(
        self, method: str, path: str, body: object = None, *, content: bool = False
    ) -> Any:
        """Sent once: it may have been carried out although its answer was lost.

        `content` is for what GitHub counts against its limits on creating content.
        """
        answer = await self._send(method, self._url(path), body, content=content)
        return answer.page()[0]

    async def ask(self, model: type[M], path: str, body: object) -> M:
        """A POST that does no harm when it is repeated, and so is retried like a read."""
        return parse(model, (await self._read("POST", self._url(path), body)).page()[0])

    async def query(self, model: type[M], query: str, **variables: object) -> M:
        body = {"query": query, "variables": variables}
        return parse(model, self._data(await self._read("POST", self.addresses.graphql, body)))

    async def mutate(self, mutation: str, **variables: object) -> None:
        body = {"query": mutation, "variables": variables}
        self._data(await self._send("POST", self.addresses.graphql, body, content=True))

    def _url(self, path: str, query: Mapping[str, str | int] | None = None) -> str:
        return str(URL(self.addresses.api + self.root + path, encoded=True).with_query(query))

    def _data(self, answer: Answer) -> object:
        """GraphQL answers 200 whatever happened."""
        document = answer.page()[0]
        if not isinstance(document, dict):
            raise Unavailable("GitHub's answer is not JSON")
        if not document.get("errors"):
            return document.get("data")
        kind, message = (document["errors"][0].get(key, "") for key in ("type", "message"))
        if kind.startswith("RATE_LIMIT"):
            raise self.limits.block(answer.headers, time.time())
        if kind in ("INTERNAL", "SERVICE_UNAVAILABLE") or "Something went wrong" in message:
            raise Unavailable(message)
        raise NotFound(message) if kind == "NOT_FOUND" else Refused(message)

    async def _read(self, method: str, url: str, body: object = None) -> Answer:
        return await retried(lambda: self._send(method, url, body))

    async def _send(self, method: str, url: str, body: object, *, content: bool = False) -> Answer:
        self.limits.check(time.time())
        secret = await self.credential.secret() if self.credential else None
        if content:
            self.limits.spend_write(time.time())
        answer = await self._exchange(method, url, body, secret)
        if answer.status == 401 and self.credential and secret:
            # Nothing was carried out, so even a write may be sent again.
            self.credential.discard(secret)
            secret = await self.credential.secret()
            answer = await self._exchange(method, url, body, secret)
        moved_to = answer.headers.get("location", "")
        if answer.status in _MOVED and self.addresses.is_api(moved_to):
            answer = await self._exchange(method, moved_to, body, secret)
        if answer.is_rate_limit:
            raise self.limits.block(answer.headers, time.time())
        if answer.status >= 400:
            raise answer.error()
        return answer

    async def _exchange(self, method: str, url: str, body: object, secret: str | None) -> Answer:
        headers = _HEADERS | ({"authorization": f"Bearer {secret}"} if secret else {})
        async with self.transport.open(method, url, headers, body) as response:
            self.limits.observe(response.headers)
            return Answer(response.status, response.headers, await response.read())
