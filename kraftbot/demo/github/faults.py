"""What can be made to go wrong.

A fault strikes `times` times (None: until `clear`), each time with probability `chance`, where
the regular expression `match` is found in a request (`POST /repos/acme/shop/check-runs`) or in a
delivery (`issue_comment.created`).
"""

import random
import re
import time
from dataclasses import dataclass
from typing import Literal

Kind = Literal["fail", "lose", "drop", "duplicate"]


@dataclass
class Fault:
    kind: Kind
    times: int | None
    match: str
    chance: float
    status: int | None = None


@dataclass(frozen=True)
class RateLimit:
    until: float
    secondary: bool
    account: str | None
    retry_after: bool


class Faults:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self._faults: list[Fault] = []
        self._limits: list[RateLimit] = []

    def fail(
        self, times: int | None = 1, *, match: str = "", chance: float = 1, status: int = 502
    ) -> None:
        """Answer requests with an error, and do nothing."""
        self._faults.append(Fault("fail", times, match, chance, status))

    def lose_answers(
        self, times: int | None = 1, *, match: str = "", chance: float = 1, hang_up: bool = False
    ) -> None:
        """Carry out writes, and then answer 502 or close the connection."""
        self._faults.append(Fault("lose", times, match, chance, None if hang_up else 502))

    def drop_deliveries(self, times: int | None = 1, *, match: str = "", chance: float = 1) -> None:
        """They stay in the history as timed out, and can be asked for again."""
        self._faults.append(Fault("drop", times, match, chance))

    def duplicate_deliveries(
        self, times: int | None = 1, *, match: str = "", chance: float = 1
    ) -> None:
        self._faults.append(Fault("duplicate", times, match, chance))

    def rate_limit(
        self,
        seconds: float,
        *,
        secondary: bool = False,
        account: str | None = None,
        retry_after: bool = True,
    ) -> None:
        """Limit one account's installation, or all. Not every secondary limit says how long."""
        self._limits.append(RateLimit(time.time() + seconds, secondary, account, retry_after))

    def clear(self) -> None:
        self._faults.clear()
        self._limits.clear()

    def strike(self, kind: Kind, subject: str) -> Fault | None:
        for fault in self._faults:
            applies = fault.kind == kind and fault.times != 0 and re.search(fault.match, subject)
            if applies and self.random.random() < fault.chance:
                fault.times = fault.times and fault.times - 1
                return fault
        return None

    def limit_on(self, account: str) -> RateLimit | None:
        current = (limit for limit in self._limits if limit.until > time.time())
        return next((limit for limit in current if limit.account in (None, account)), None)
