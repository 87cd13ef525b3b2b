"""Counting tokens in providers' answers, and making one usage of several accounts of it."""

import json
from collections.abc import Callable, Mapping
from fnmatch import fnmatchcase
from typing import Any

from kraftbot.chain.harnesses import Price, ProviderName
from kraftbot.engine.outcomes import Usage

Json = dict[str, Any]


def parsed(data: bytes) -> list[Json]:
    """The objects in a JSON text. None, if it is something else."""
    try:
        found = json.loads(data)
    except (ValueError, RecursionError):
        return []
    return [each for each in (found if isinstance(found, list) else [found]) if type(each) is dict]


def dig(data: Any, *keys: str) -> Any:
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data


def count(data: Any, *keys: str) -> int:
    found = dig(data, *keys)
    return found if type(found) is int and 0 <= found <= 10**12 else 0


def with_cache(prompt: int, output: int, read: int, written: int = 0) -> Usage:
    """For providers whose count of the prompt includes what was cached."""
    return Usage(
        input_tokens=max(prompt - read - written, 0),
        output_tokens=output,
        cache_read_input_tokens=read,
        cache_creation_input_tokens=written,
    )


def _anthropic(event: Json) -> Usage:
    usage = event.get("usage") or dig(event, "message", "usage")
    # Work such as compaction is counted among the iterations, and not in the totals.
    parts = parts if isinstance(parts := dig(usage, "iterations"), list) else []
    keys = (key for key, _ in _tokens(Usage()))
    return Usage(**{key: max(count(usage, key), sum(count(p, key) for p in parts)) for key in keys})


def _openai(event: Json) -> Usage:
    usage = event.get("usage") or dig(event, "response", "usage")
    prompt, output = (
        ("prompt", "completion") if dig(usage, "prompt_tokens") else ("input", "output")
    )
    return with_cache(
        count(usage, f"{prompt}_tokens"),
        count(usage, f"{output}_tokens"),
        count(usage, f"{prompt}_tokens_details", "cached_tokens"),
        count(usage, f"{prompt}_tokens_details", "cache_write_tokens"),
    )


def _gemini(event: Json) -> Usage:
    usage = event.get("usageMetadata")
    return with_cache(
        count(usage, "promptTokenCount") + count(usage, "toolUsePromptTokenCount"),
        count(usage, "candidatesTokenCount") + count(usage, "thoughtsTokenCount"),
        count(usage, "cachedContentTokenCount"),
    )


_READERS: dict[ProviderName, Callable[[Json], Usage]] = {
    "anthropic": _anthropic,
    "openai": _openai,
    "gemini": _gemini,
}


def usage_after(provider: ProviderName, so_far: Usage, event: Json) -> Usage:
    """An answer's usage, once this event of it has come. Providers send running totals."""
    told = _READERS[provider](event)
    if provider == "anthropic":
        # Its later events leave out the counts that have not changed.
        return Usage(**{key: max(value, getattr(told, key)) for key, value in _tokens(so_far)})
    return told if told.tokens else so_far


def priced(usage: Usage, model: str, prices: Mapping[str, Price]) -> Usage:
    price = next((price for name, price in prices.items() if fnmatchcase(model, name)), None)
    if price is None:
        return usage
    read, write = (price.input if p is None else p for p in (price.cache_read, price.cache_write))
    millionths = (
        usage.input_tokens * price.input
        + usage.output_tokens * price.output
        + usage.cache_read_input_tokens * read
        + usage.cache_creation_input_tokens * write
    )
    return usage.but(cost_usd=millionths / 10**6)


def settled(written: Usage, logged: Usage, metered: Usage) -> Usage:
    """The result file's account, else the log's, but never less than the gateway saw."""
    reported = written if written.tokens else logged
    tokens = reported if reported.tokens > metered.tokens else metered
    cost = logged.cost_usd if written.cost_usd is None else written.cost_usd
    costs = [each for each in (cost, metered.cost_usd) if each is not None]
    return tokens.but(cost_usd=max(costs, default=None))


def _tokens(usage: Usage) -> list[tuple[str, int]]:
    return [(key, value) for key, value in usage if key != "cost_usd"]
