"""Keeping the event loop for deliveries while they pour in. Stored work can wait; a forge won't."""

import asyncio
import time

_FLOOD_PER_SECOND = 1_000
_TURN_SECONDS = 0.05


class FloodGauge:
    def __init__(self) -> None:
        # A leaky bucket, as the moment at which it will be empty. It holds two turns' worth.
        self._empty_at = 0.0
        self._turns = asyncio.Lock()

    def count(self, deliveries: int) -> None:
        now = time.monotonic()
        filled = max(self._empty_at, now) + deliveries / _FLOOD_PER_SECOND
        self._empty_at = min(filled, now + 2 * _TURN_SECONDS)

    @property
    def is_high(self) -> bool:
        return self._empty_at > time.monotonic() + _TURN_SECONDS

    async def give_way(self) -> None:
        """In a flood, let one caller go on in each turn."""
        async with self._turns:
            if self.is_high:
                await asyncio.sleep(_TURN_SECONDS)
