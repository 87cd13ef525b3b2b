"""Requests under the bot's token: errors, renames and pages."""

import contextlib
import itertools
import json
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar

from yarl import URL

from kraftbot.errors import NotFound, Unauthorized, Unavailable
from kraftbot.forges.transport import Transport, retried, same_origin
from kraftbot.forges.wire import M, Numbered, Rejected, parse, parse_list

N = TypeVar("N", bound=Numbered)

_PAGE_SIZE = 50
# What a renamed repository's old address answers. Which of them depends on the version.
_MOVED = (301, 307, 308)


@dataclass(frozen=True)
class _Answer:
    status: int
    headers: Mapping[str, str]
    body: bytes

    def data(self) -> Any:
        try:
            return json.loads(self.body) if self.body else None
        except ValueError:
            raise Unavailable("Gitea's answer is not JSON") from None

    def error(self) -> Exception:
        said = f"Gitea answered {self.status}"
        if self.status >= 500 or self.status in (408, 429):
            wait = self.headers.get("retry-after", "")
            return Unavailable(said, retry_after=float(wait) if wait.isdecimal() else None)
        # A proxy in between answers with a page.
        with contextlib.suppress(Unavailable, KeyError, TypeError):
            said = str(self.data()["message"] or said)
        if self.status == 401:
            return Unauthorized(said)
        return NotFound(said) if self.status == 404 else Rejected(self.status, said)


@dataclass(frozen=True)
class Client:
    transport: Transport
    site: str
    """The address of Gitea's front page, without the last slash."""
    token: str = field(repr=False)
    root: str = ""
    """What every path is under."""

    def is_ours(self, url: str) -> bool:
        return same_origin(url, URL(self.site))

    async def read(self, path: str, **query: str | int) -> Any:
        """None for an answer without content."""
        url = URL(self._url(path), encoded=True).with_query(query)
        return (await retried(lambda: self._send("GET", str(url)))).data()

    async def get(self, model: type[M], path: str) -> M:
        return parse(model, await self.read(path))

    async def all(self, model: type[N], path: str, **query: str | int) -> list[N]:
        """A whole list, in order of id.

        Gitea's lists differ: some have no link to the next page, some a wrong total, some short
        pages in the middle, and some no pages at all. All are over when a page has nothing new.
        """
        found: dict[int, N] = {}
        for page in itertools.count(1):
            data = await self.read(path, **query, page=page, limit=_PAGE_SIZE)
            entries = {entry.id: entry for entry in parse_list(model, data or [])}
            if entries.keys() <= found.keys():
                break
            found |= entries
        return [found[id] for id in sorted(found)]

    async def write(self, method: str, path: str, body: object = None) -> Any:
        """Sent once: it may have been carried out although its answer was lost."""
        return (await self._send(method, self._url(path), body)).data()

    async def now(self) -> float:
        """By Gitea's clock, which is the one that dates comments."""
        answer = await retried(lambda: self._send("GET", f"{self.site}/api/v1/version"))
        date = answer.headers.get("date")
        return parsedate_to_datetime(date).timestamp() if date else time.time()

    def _url(self, path: str) -> str:
        return f"{self.site}/api/v1{self.root}{path}"

    async def _send(self, method: str, url: str, body: object = None) -> _Answer:
        answer = await self._exchange(method, url, body)
        if answer.status in _MOVED:
            moved_to = str(URL(url).join(URL(answer.headers.get("location", ""))))
            if self.is_ours(moved_to):
                answer = await self._exchange(method, moved_to, body)
        if answer.status >= 300:
            raise answer.error()
        return answer

    async def _exchange(self, method: str, url: str, body: object) -> _Answer:
        headers = {"authorization": f"token {self.token}", "user-agent": "kraftbot"}
        async with self.transport.open(method, url, headers, body) as response:
            return _Answer(response.status, response.headers, await response.read())
