"""Remembering things in a process that runs for months, without growing."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar
from weakref import WeakValueDictionary

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class Cache(Generic[K, V]):
    """Holds the `size` entries that were put last, each for at most `seconds`."""

    def __init__(self, size: int = 4096, seconds: float = math.inf) -> None:
        self._size, self._seconds = size, seconds
        self._entries: dict[K, tuple[V, float]] = {}

    def get(self, key: K) -> V | None:
        value, until = self._entries.get(key, (None, 0))
        return value if time.monotonic() < until else None

    def put(self, key: K, value: V) -> None:
        self.forget(key)
        self._entries[key] = value, time.monotonic() + self._seconds
        if len(self._entries) > self._size:
            self.forget(next(iter(self._entries)))

    def forget(self, key: K) -> None:
        self._entries.pop(key, None)


class Writers:
    """Who can write to which repository."""

    def __init__(self) -> None:
        # Briefly, since someone whose access is taken away must soon stop steering.
        self._known: Cache[tuple[int, str], bool] = Cache(seconds=10)

    async def includes(self, repo: int, login: str, ask: Callable[[str], Awaitable[bool]]) -> bool:
        key = repo, login.lower()
        allowed = self._known.get(key)
        if allowed is None:
            allowed = await ask(login)
            self._known.put(key, allowed)
        return allowed


class Locks:
    """A lock for each key, which lasts while someone holds it or waits for it."""

    def __init__(self) -> None:
        self._locks: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()

    def __call__(self, *key: Hashable) -> asyncio.Lock:
        return self._locks.setdefault(key, asyncio.Lock())
