"""A limit on how much runs at once, shared out so that a busy repository starves no other."""

import asyncio
import contextlib
import heapq
import itertools
from collections import Counter
from collections.abc import AsyncIterator


class Slots:
    def __init__(self, limit: int) -> None:
        self._free = limit
        self._held: Counter[str] = Counter()
        self._waiting: dict[str, list[tuple[float, int, asyncio.Future[None]]]] = {}
        self._arrivals = itertools.count()

    @contextlib.asynccontextmanager
    async def hold(self, owner: str, rank: float = 0) -> AsyncIterator[None]:
        """Among one owner's waiters, the lowest rank goes first."""
        turn = asyncio.get_running_loop().create_future()
        heapq.heappush(self._waiting.setdefault(owner, []), (rank, next(self._arrivals), turn))
        self._share_out()
        try:
            await turn
            yield
        finally:
            if not turn.cancelled():
                self._free += 1
                self._held -= Counter([owner])
                self._share_out()

    def _share_out(self) -> None:
        while self._free and self._waiting:
            owner = min(self._waiting, key=self._held.__getitem__)
            # Taking it out and putting it back sends the owner to the end of the line.
            waiters = self._waiting.pop(owner)
            _, _, turn = heapq.heappop(waiters)
            if waiters:
                self._waiting[owner] = waiters
            if not turn.cancelled():
                self._free -= 1
                self._held[owner] += 1
                turn.set_result(None)
