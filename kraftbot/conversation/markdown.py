"""Putting untrusted text in a comment, so that it reads as written and does nothing."""

import re
from collections.abc import Callable, Sequence
from typing import TypeVar

from kraftbot.engine.instructions import fenced, ticks_around
from kraftbot.redaction import redact

T = TypeVar("T")
_GAP = "\u200b"
_FENCED = re.compile(r"^ {0,3}```[^`\n]*\n(.*?)\n {0,3}``` *$", re.MULTILINE | re.DOTALL)
# An address is shown as code too: as a link it could swallow the backtick of a span after it.
_CODE = re.compile(r"(?<!`)`([^`\n]+)`(?!`)|((?:[a-z]{1,10}://|www\.)[^\s`]*)", re.IGNORECASE)
_SYNTAX = re.compile(
    r"[\\`*\[\]~|$]|(?<![^\W_])_|_(?![^\W_])|^[=>]|^-(?= *-|$)|(?<!\S)#(?=#| |$)", re.MULTILINE
)
# More than one space after a bullet would start a code block.
_LIST_MARK = re.compile(r"(?<!\S)([-+]|\d+[.)])[ \t]{2,}")
_ENTITY = re.compile(r"&(?=#?\w+;)")
# Mentions, references to issues, and commands to this bot or any other.
_LIVE = re.compile(r"@(?=\w)|(?:#|\bGH-)(?=\d)|^/(?=\w)", re.MULTILINE | re.IGNORECASE)
_COMMAND_LINE = re.compile(r"^([ \t]*/)(?=[A-Za-z][\w-]*(?:\s|$))", re.MULTILINE)
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\u202a-\u202e\u2066-\u2069]")


def clipped(words: str, limit: int) -> str:
    """Redacted first, so that a cut cannot leave half a secret that no longer matches."""
    words = _CONTROL.sub("", redact(words)).strip()
    return words if len(words) <= limit else f"{words[:limit].rstrip()}… (cut)"


def text(words: str, limit: int = 4_000) -> str:
    """Paragraphs. Code that the writer marked as such stays code."""
    parts = _FENCED.split(clipped(words, limit))
    rendered = (block(part) if index % 2 else _prose(part) for index, part in enumerate(parts))
    return "\n\n".join(filter(None, rendered))


def line(words: str, limit: int = 300) -> str:
    """For a list item."""
    return _prose(" ".join(clipped(words, limit).split()))


def cell(words: str, limit: int = 300) -> str:
    return re.sub(r"(?<!\\)\|", r"\\|", line(words, limit))


def code(words: str) -> str:
    words = " ".join(clipped(words, 300).split())
    ticks = ticks_around(words, least=1)
    return f"{ticks} {words} {ticks}" if "`" in words else f"`{words or ' '}`"


def block(words: str, limit: int = 4_000) -> str:
    shown = _CONTROL.sub("", redact(words)).strip("\n")
    cut = "\n… (cut)" if len(shown) > limit else ""
    return fenced(_COMMAND_LINE.sub(rf"\1{_GAP}", shown[:limit]) + cut)


def exact_block(language: str, content: str) -> str:
    """For suggestions and patches, where every byte counts. `content` ends in a newline."""
    fence = ticks_around(content)
    return f"{fence}{language}\n{content}{fence}"


def quote(rendered: str) -> str:
    return "\n".join(f"> {each}".rstrip() for each in rendered.split("\n"))


def folded(title: str, rendered: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{rendered}\n\n</details>"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def within(things: Sequence[T], limit: int, noun: str, render: Callable[[T], str] = str) -> str:
    """As many lines as fit, and then how many did not. Only those that fit are rendered."""
    lines: list[str] = []
    for thing in things:
        lines.append(render(thing))
        limit -= len(lines[-1]) + 1
        if limit < 0:
            left_out = counted(len(things) - len(lines) + 1, f"more {noun}")
            lines[-1] = f"\n… and {left_out}, cut to fit this comment."
            break
    return "\n".join(lines)


def fitted(rendered: str, limit: int) -> str:
    """The last resort, for text that grew in being escaped."""
    notice = "\n\n… (the rest is cut to fit this comment)"
    if len(rendered) <= limit:
        return rendered
    # At a line's end, since half a code span would set its content free.
    return rendered[: limit - len(notice)].rpartition("\n")[0] + notice


def _prose(words: str) -> str:
    lines = "\n".join(each.strip() for each in words.strip().split("\n"))
    rendered, position = [], 0
    for span in _CODE.finditer(lines):
        # Two spans that touched would run into one.
        between = _escaped(lines[position : span.start()]) or (_GAP if position else "")
        rendered += [between, f"`{span[1] or span[2]}`"]
        position = span.end()
    return "".join(rendered) + _escaped(lines[position:])


def _escaped(words: str) -> str:
    words = _ENTITY.sub("&amp;", _LIVE.sub(lambda live: live[0] + _GAP, words))
    words = _LIST_MARK.sub(r"\1 ", words)
    return _SYNTAX.sub(lambda syntax: "\\" + syntax[0], words).replace("<", "&lt;")
