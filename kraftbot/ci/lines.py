"""A step's log as lines, with the runner's markers understood."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from kraftbot.engine.logtext import plain_lines
from kraftbot.forges.protocol import Annotation

TIMESTAMP = r"\ufeff?\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d++)?Z ?"

_TIMESTAMPS = re.compile(f"^{TIMESTAMP}", re.MULTILINE)
_MARKER = re.compile(r"##\[(\w++)\]")
_ECHOED_SCRIPT = re.compile(r"^\x1b\[36;1m.*\x1b\[0m\r?$", re.MULTILINE)
_SETTINGS = ("shell: ", "with:", "env:")
_WIDTH = 1000


@dataclass(frozen=True)
class Line:
    text: str
    marker: str = ""
    """Such as `error` or `warning`."""

    @property
    def words(self) -> str:
        """What patterns are matched against."""
        return self.text.lstrip()[:_WIDTH]


def without_timestamps(log: str) -> str:
    return _TIMESTAMPS.sub("", log)


def output_lines(log: str) -> list[Line]:
    """What the step printed, without the runner's echo of its script and its settings."""
    lines = map(line_of, plain_lines(_ECHOED_SCRIPT.sub("", without_timestamps(log))))
    shown = ("", "error", "warning")
    return [line for line in _without_headers(lines) if line.text and line.marker in shown]


def line_of(text: str) -> Line:
    marker = _MARKER.match(text)
    return Line(text[marker.end() :], marker[1]) if marker else Line(text)


def file_of(annotation: Annotation) -> str | None:
    """Actions files an annotation that names no file under `.github`."""
    return None if annotation.path == ".github" else annotation.path or None


def _without_headers(lines: Iterator[Line]) -> Iterator[Line]:
    group: list[Line] = []
    for line in lines:
        if group and line.marker in ("group", "endgroup"):
            # A script may open a group called "Run tests" too, but that lists no settings.
            if not any(each.text.startswith(_SETTINGS) for each in group):
                yield from group
            group = []
        if group or (line.marker == "group" and line.text.startswith("Run ")):
            group.append(line)
        else:
            yield line
    yield from group
