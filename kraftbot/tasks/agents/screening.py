"""Which requests a task's token is good for.

A provider's own tools search, fetch and call MCP servers from the provider's machines, so they
would give a network to a task that has none. Tools are allowed by kind, so new ones are refused.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from kraftbot.chain.harnesses import ProviderName

Json = dict[str, Any]


@dataclass(frozen=True)
class _Rules:
    routes: str
    is_local: Callable[[Json], bool]
    """Whether the client runs this tool."""
    remote_keys: tuple[str, ...]
    """Make the provider fetch something, or use what the account has stored, tools included."""
    opaque_keys: tuple[str, ...]
    """Hold schemas and tools' arguments, where any word may be a key."""


def _of_kind(pattern: str) -> Callable[[Json], bool]:
    return lambda tool: bool(re.fullmatch(pattern, str(tool.get("type") or "custom")))


_RULES: dict[ProviderName, _Rules] = {
    "anthropic": _Rules(
        routes=r"/v1/messages(/count_tokens)?",
        is_local=_of_kind(r"custom|(bash|text_editor|memory|tool_search_tool)_\w+"),
        remote_keys=("mcpservers", "container", "url", "fileid"),
        opaque_keys=("inputschema", "input", "inputexamples", "schema"),
    ),
    "openai": _Rules(
        routes=r"/v1/(responses(/compact)?|chat/completions)",
        is_local=_of_kind("function|custom|namespace|local_shell|apply_patch|tool_search"),
        remote_keys=(
            *("websearchoptions", "plugins", "prompt", "conversation", "previousresponseid"),
            *("url", "imageurl", "fileurl", "fileid", "filedata", "models"),
        ),
        opaque_keys=("parameters", "schema", "arguments"),
    ),
    "gemini": _Rules(
        routes=r"/v1(beta)?/models/[\w.-]+:(generateContent|streamGenerateContent|countTokens)",
        is_local=lambda tool: tool.keys() <= {"functiondeclarations"},
        remote_keys=("filedata", "cachedcontent"),
        opaque_keys=(
            *("parameters", "parametersjsonschema", "args"),
            *("response", "responseschema", "responsejsonschema"),
        ),
    ),
}
_SEARCHING_MODEL = re.compile(r"search|:online", re.IGNORECASE)


def is_inference(provider: ProviderName, method: str, path: str) -> bool:
    return method == "POST" and bool(re.fullmatch(_RULES[provider].routes, path, re.ASCII))


def objection(provider: ProviderName, body: Json, model: str, *, network: bool) -> str | None:
    if body.get("background"):
        return "an answer that is made in the background cannot be metered"
    if network:
        return None
    reaching = model if _SEARCHING_MODEL.search(model) else None
    reaching = reaching or next(_reaching_out(_RULES[provider], body), None)
    return reaching and f"'{reaching:.80}' needs a task with `network: true`"


def _reaching_out(rules: _Rules, part: Any) -> Iterator[str]:
    """At any depth, since tools can also be added in the middle of a conversation."""
    for node in _objects(part):
        for key, value in node.items():
            if (
                key in rules.remote_keys
                and value not in (None, [], "")
                and not _is_inline(key, value)
            ):
                yield key
            if (key, value) == ("type", "item_reference"):
                yield value
            if key in ("tools", "tool"):
                remote = (tool for tool in _objects(value) if not rules.is_local(tool))
                yield from (str(tool.get("type") or ", ".join(tool)) for tool in remote)
            if key not in rules.opaque_keys:
                yield from _reaching_out(rules, value)


def _objects(part: Any) -> Iterator[Json]:
    """With their keys in one spelling, since providers take several."""
    if isinstance(part, dict):
        plain = {_plain(key): value for key, value in part.items()}
        if len(plain) < len(part):
            raise ValueError("a key is written twice")
        yield plain
    elif isinstance(part, list):
        for entry in part:
            yield from _objects(entry)


def _plain(key: str) -> str:
    return key.casefold().replace("_", "")


def _is_inline(key: str, value: Any) -> bool:
    if not (key.endswith("url") or (key == "filedata" and isinstance(value, str))):
        return False
    url = value.get("url") if isinstance(value, dict) else value
    return isinstance(url, str) and url.startswith("data:")
