"""Hidden first lines by which the bot knows its own comments again."""

import re

_MARKER = re.compile(r"<!-- kraftbot:([\w:.-]+) -->")

SUMMARY = "summary"


def of_note(item_born: float, note: int) -> str:
    # An item that was forgotten and made again counts its notes from the start.
    return f"note:{item_born:.0f}.{note}"


def of_finding(tag: str) -> str:
    return f"finding:{tag}"


def tag_in(marker: str) -> str | None:
    return marker.removeprefix("finding:") if marker.startswith("finding:") else None


def marked(marker: str, body: str) -> str:
    return f"<!-- kraftbot:{marker} -->\n{body}"


def read(body: str) -> str | None:
    """Only the first line counts: further down, a quoted log or patch may hold a forged one."""
    found = _MARKER.match(body)
    return found[1] if found else None
