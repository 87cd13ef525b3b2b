"""Jinja, set up so that no template can forget to escape or to redact."""

import functools
import time
import zlib
from datetime import UTC, datetime
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markdown_it import MarkdownIt
from markupsafe import Markup

from kraftbot.conversation import markdown as md
from kraftbot.redaction import redact

_UNITS = (("d", 86_400), ("h", 3_600), ("min", 60))
_STATUS_WORDS = {"needs_human": "needs a person", "active": "running"}
# Code spans and escapes, but no links, images or HTML.
_CODE_SPANS = MarkdownIt("zero").enable(["backticks", "escape", "entity"])


@functools.cache
def environment() -> Environment:
    jinja = Environment(
        loader=PackageLoader("kraftbot.web"),
        autoescape=True,
        finalize=_redacted,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    jinja.globals["static"] = _static
    jinja.filters.update(
        ago=_ago,
        clipped=md.clipped,
        counted=md.counted,
        duration=_duration,
        number="{:,}".format,
        usd=_usd,
        utc=_utc,
        with_code=_with_code,
        words=_words,
    )
    return jinja


def _redacted(value: object) -> object:
    return redact(value) if type(value) is str else value


@functools.cache
def _static(name: str) -> str:
    """With a checksum, so that no browser keeps an old copy past an upgrade."""
    content = Path(__file__).with_name("static").joinpath(name).read_bytes()
    return f"/static/{name}?v={zlib.crc32(content):x}"


def _duration(seconds: float) -> str:
    for unit, size in _UNITS:
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{max(seconds, 0):.{1 if seconds < 10 else 0}f} s"


def _ago(at: float) -> str:
    seconds = time.time() - at
    return "just now" if seconds < 60 else f"{_duration(seconds)} ago"


def _utc(at: float) -> str:
    return f"{datetime.fromtimestamp(at, UTC):%Y-%m-%dT%H:%M:%SZ}"


def _usd(cost: float | None) -> str:
    return "—" if cost is None else f"${cost:,.2f}"


def _with_code(text: str) -> Markup:
    return Markup(_CODE_SPANS.renderInline(redact(text)))


def _words(name: str) -> str:
    return _STATUS_WORDS.get(name, name.replace("_", " "))
