"""The kinds of failure that callers tell apart."""


class Unavailable(Exception):
    """Something we depend on is down or busy. The work is tried again, and nothing fails."""

    def __init__(self, reason: str, *, retry_after: float | None = None) -> None:
        super().__init__(reason)
        self.retry_after = retry_after


class Unauthorized(Unavailable):
    """Our credentials are not taken. Someone will mend that, and no work may be lost meanwhile."""


class MayRecur(Unavailable):
    """The work itself may have caused it, and would again. So it gets only a few more tries."""


class Refused(Exception):
    """The request was understood and turned down, so asking again would not help."""


class NotFound(Refused):
    """What the request named does not exist, or is no longer ours to see."""


class NotYet(Refused):
    """Turned down until something else has happened, such as a check or a review."""


class Misconfiguration(Exception):
    """Something that a person set up is wrong. The message says what, and how to mend it."""
