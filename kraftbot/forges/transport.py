"""HTTP, with every network failure turned into `Unavailable`."""

import asyncio
import base64
import contextlib
import functools
import urllib.request
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from typing import TypeVar

import aiohttp
from yarl import URL

from kraftbot.errors import Unauthorized, Unavailable

# No limit on the whole, which a long log or a queue for connections would run into.
_TIMEOUT = aiohttp.ClientTimeout(total=None, sock_connect=10, sock_read=30)
# GitHub allows 100 requests at a time.
_CONNECTIONS = 50
_RETRY_PAUSES = (0.05, 0.25)

T = TypeVar("T")


class Transport:
    def __init__(self) -> None:
        self._session: aiohttp.ClientSession | None = None

    @contextlib.asynccontextmanager
    async def open(
        self, method: str, url: str, headers: Mapping[str, str], body: object = None
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """Redirects are left to the caller, who knows what may be sent to them."""
        target = URL(url, encoded=True)
        proxy = _proxy(target.scheme, target.host or "")
        try:
            async with self._connected().request(
                method, target, headers=headers, json=body, proxy=proxy, allow_redirects=False
            ) as response:
                yield response
        except (aiohttp.ClientError, TimeoutError) as error:
            # The error's own text may hold a signed address.
            raise Unavailable(f"{target.host} did not answer ({type(error).__name__})") from None

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    def _connected(self) -> aiohttp.ClientSession:
        # Made on first use, since it needs a running loop.
        if self._session is None:
            self._session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=_CONNECTIONS),
                cookie_jar=aiohttp.DummyCookieJar(),
                timeout=_TIMEOUT,
            )
        return self._session


async def retried(read: Callable[[], Awaitable[T]]) -> T:
    """Ride out a blip. Only for a request that does no harm when it is repeated."""
    for pause in _RETRY_PAUSES:
        try:
            return await read()
        except Unavailable as error:
            if error.retry_after is not None or isinstance(error, Unauthorized):
                raise
        await asyncio.sleep(pause)
    return await read()


def same_origin(url: str, ours: URL) -> bool:
    """Whether a credential for `ours` may be sent there."""
    try:
        other = URL(url)
        origin = other.scheme, other.host, other.port
    except ValueError:
        return False
    # Parsers disagree about where the host starts in an address that has a user in it.
    return "@" not in other.raw_authority and origin == (ours.scheme, ours.host, ours.port)


def git_credentials(token: str) -> str:
    """A token as git sends it in Basic authentication, which is as secret as the token."""
    return base64.b64encode(f"x-access-token:{token}".encode()).decode()


@functools.lru_cache(maxsize=64)
def _proxy(scheme: str, host: str) -> str | None:
    # aiohttp's `trust_env` would also send what it finds in ~/.netrc.
    if host in ("localhost", "127.0.0.1", "::1") or urllib.request.proxy_bypass(host):
        return None
    return urllib.request.getproxies().get(scheme)
