"""What a provider's error means for the task."""

import contextlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime

from kraftbot.engine.outcomes import Outcome
from kraftbot.tasks.agents.access import Access
from kraftbot.tasks.agents.metering import Json, dig

_LONGEST_WAIT = 86400
_BAD_KEY = re.compile(r"API_KEY_INVALID|API key (not valid|expired)")
_NO_CREDIT = re.compile(r"insufficient_quota|credit balance is too low|billing_error")
_BUSY = re.compile(r"overloaded|rate_limit|server_error|api_error|RESOURCE_EXHAUSTED|UNAVAILABLE")
_RETRY_DELAY = re.compile(r'"retryDelay":\s*"(\d+(?:\.\d+)?)s"')


@dataclass(frozen=True)
class Trouble:
    outcome: Outcome
    final: bool
    """No later request could go better. Otherwise the CLI may find a way round it."""


def spent(budget: str) -> Outcome:
    return Outcome(status="capped_out", why=f"was stopped: {budget} is spent")


def unreachable(access: Access) -> Trouble:
    return _busy(f"could not reach the model's provider ({access.url_setting})", final=True)


def broken_off() -> Trouble:
    return _busy("got an answer that the model's provider broke off", final=False)


def of_event(event: Json) -> Trouble | None:
    """An error in the middle of an answer that began well."""
    error = event.get("error") or dig(event, "response", "error")
    return broken_off() if error and _BUSY.search(str(error)) else None


def of_answer(
    access: Access, model: str, status: int, headers: Mapping[str, str], text: str, now: float
) -> Trouble | None:
    """The provider's own words are left out: they may quote a part of the key."""
    key = access.key_setting
    if status == 401 or (status == 400 and _BAD_KEY.search(text)):
        return _misconfigured(f"had its key refused by the provider: check {key}", final=True)
    if status == 402 or (status in (400, 429) and _NO_CREDIT.search(text)):
        return _misconfigured(f"was refused: the account of {key} has no credit", final=True)
    if status == 403:
        return _misconfigured(f"was refused: {key} may not use '{model}'", final=False)
    if status == 404 or 300 <= status < 400:
        why = f"found no model '{model}': check its model or profile, and {access.url_setting}"
        return _misconfigured(why, final=False)
    if status in (408, 429) or status >= 500:
        wait = _asked_wait(headers.get("Retry-After", ""), text, now)
        retry_at = None if wait is None else now + min(max(wait, 0), _LONGEST_WAIT)
        return _busy(f"was turned away by the model's provider ({status})", retry_at, final=True)
    return None


def _misconfigured(why: str, *, final: bool) -> Trouble:
    return Trouble(Outcome(status="config_error", why=why), final)


def _busy(why: str, retry_at: float | None = None, *, final: bool) -> Trouble:
    return Trouble(Outcome(status="rate_limited", why=why, retry_at=retry_at), final)


def _asked_wait(header: str, text: str, now: float) -> float | None:
    if re.fullmatch(r"\d+(\.\d+)?", header):
        return float(header)
    with contextlib.suppress(ValueError):
        return parsedate_to_datetime(header).timestamp() - now
    return float(found[1]) if (found := _RETRY_DELAY.search(text)) else None
