"""What an answer of GitHub's means."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from gidgethub.sansio import decipher_response

from kraftbot.errors import NotFound, Unauthorized, Unavailable
from kraftbot.forges.wire import Rejected


@dataclass(frozen=True)
class Answer:
    status: int
    headers: Mapping[str, str]
    body: bytes

    def page(self) -> tuple[Any, str | None]:
        """The decoded body of a success, and the address of the next page."""
        if self.status not in (200, 201, 202, 204):
            raise self.error()
        try:
            data, _, following = decipher_response(self.status, self.headers, self.body)
        except ValueError:
            raise Unavailable("GitHub's answer is not JSON") from None
        return data, following

    @property
    def is_rate_limit(self) -> bool:
        if self.status != 403:
            return self.status == 429
        spent = self.headers.get("x-ratelimit-remaining") == "0"
        said = any(words in self.message.lower() for words in ("rate limit", "abuse detection"))
        return spent or said or "retry-after" in self.headers

    @cached_property
    def message(self) -> str:
        try:
            data = json.loads(self.body)
            errors = data.get("errors") or []
            details = map(_detail, errors if isinstance(errors, list) else [errors])
            return ": ".join([data["message"], *details])
        except (ValueError, KeyError, TypeError, AttributeError):
            return f"GitHub answered {self.status}"

    def error(self) -> Exception:
        if self.status >= 500 or self.status == 408:
            return Unavailable(f"GitHub answered {self.status}")
        if self.status == 401:
            return Unauthorized(self.message)
        if self.status in (404, 410):
            return NotFound(self.message)
        needed = self.headers.get("x-accepted-github-permissions")
        if needed and "not accessible by integration" in self.message:
            return Rejected(self.status, f"{self.message}: the App needs the permission {needed}")
        return Rejected(self.status, self.message)


def _detail(error: object) -> str:
    if isinstance(error, dict):
        return str(error.get("message") or f"{error.get('field')} is {error.get('code')}")
    return str(error)
