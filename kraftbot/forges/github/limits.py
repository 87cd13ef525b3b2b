"""Staying within an installation's rate limits. Nothing here sleeps: the caller comes back."""

import math
from collections import deque
from collections.abc import Mapping, Sequence

from gidgethub.sansio import RateLimit

from kraftbot.errors import Unavailable

WriteLimits = Sequence[tuple[int, float]]
"""So many writes in so many seconds."""

CONTENT_LIMITS: WriteLimits = ((80, 60), (500, 3600))
_FIRST_BACK_OFF = 60
_LONGEST_BACK_OFF = 900


class Limits:
    def __init__(self, write_limits: WriteLimits = ()) -> None:
        self.remaining: int | None = None
        """Of the hourly REST quota, when GitHub last said."""
        self._windows = [(deque[float](maxlen=count), seconds) for count, seconds in write_limits]
        self._blocked_until = -math.inf
        self._back_off = _FIRST_BACK_OFF

    def check(self, now: float) -> None:
        # GitHub may ban an App that keeps asking while it is limited.
        if now < self._blocked_until:
            raise self._limited(now)

    def spend_write(self, now: float) -> None:
        full = (
            times[0] + seconds for times, seconds in self._windows if len(times) == times.maxlen
        )
        if (wait := max(full, default=now) - now) > 0:
            raise Unavailable("the budget for writing to GitHub is spent", retry_after=wait)
        for times, _ in self._windows:
            times.append(now)

    def observe(self, headers: Mapping[str, str]) -> None:
        quota = RateLimit.from_http(headers)
        if quota is not None and headers.get("x-ratelimit-resource", "core") == "core":
            self.remaining = quota.remaining

    def block(self, headers: Mapping[str, str], now: float) -> Unavailable:
        """Note an answer that says we are limited, and return the error to raise for it."""
        quota = RateLimit.from_http(headers)
        if headers.get("retry-after", "").isdecimal():
            wait = float(headers["retry-after"])
        elif quota is not None and quota.remaining == 0:
            wait = quota.reset_datetime.timestamp() - now
        else:
            wait = self._next_back_off(now)
        self._blocked_until = max(self._blocked_until, now + max(wait, 1))
        return self._limited(now)

    def _next_back_off(self, now: float) -> float:
        # Requests that were under way together count once, and a calm spell starts it afresh.
        if now > self._blocked_until + self._back_off:
            self._back_off = _FIRST_BACK_OFF
        elif now >= self._blocked_until:
            self._back_off = min(self._back_off * 2, _LONGEST_BACK_OFF)
        return self._back_off

    def _limited(self, now: float) -> Unavailable:
        return Unavailable("GitHub's rate limit is reached", retry_after=self._blocked_until - now)
