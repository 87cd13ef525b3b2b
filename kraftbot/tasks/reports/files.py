"""The files that a formatter would change, as its check lists them."""

import re
from collections.abc import Iterator

from kraftbot.engine.logtext import plain_lines
from kraftbot.tasks.reports.model import Diagnostic
from kraftbot.tasks.reports.parsing import text_of
from kraftbot.tasks.reports.paths import Paths

_LONGEST_LINE = 2000
_LISTED = re.compile(
    r"""(?P<lead>
        would\ reformat:?\ | \ *+-->\                               # Black, Ruff
      | \[(?:warn|error)\]\                                         # Prettier
      | error:\ (?:cannot\ format\ |failed\ to\ parse\ )?           # Black, Ruff, isort
    )?(?P<path>[^:]+?)(?::.*|\ Imports\ are\ .*)?""",
    re.VERBOSE | re.IGNORECASE,
)
_UNREADABLE = re.compile(r"^(\[error\]|error: (cannot format|failed to parse))", re.IGNORECASE)
_FILE_NAME = re.compile(r"\S+\.\w+")


def read_files(data: bytes, paths: Paths) -> Iterator[Diagnostic]:
    """With no line and one message, a file that the base has unformatted too is known again."""
    listed = {}
    for line in plain_lines(text_of(data)):
        match = _LISTED.fullmatch(line[:_LONGEST_LINE])
        if match and (paths.tracked(match["path"]) or _is_unmistakable(match)):
            listed[match["path"]] = line if match["lead"] else ""
    for path, line in listed.items():
        # gofmt lists files and still exits with 0, so the level cannot come from the exit code.
        fault = "cannot be parsed" if _UNREADABLE.search(line) else "is not formatted"
        yield Diagnostic(f"The file {fault}.", "error", path=path, detail=line)


def _is_unmistakable(match: re.Match[str]) -> bool:
    """A file that setup generated is not tracked, and yet may be why the check failed."""
    return bool(match["lead"] and _FILE_NAME.fullmatch(match["path"]))
