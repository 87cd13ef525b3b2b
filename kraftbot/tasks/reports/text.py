"""What compilers and linters print for people, amid whatever else they print."""

import re
from collections.abc import Iterator
from dataclasses import replace

from kraftbot.engine.logtext import plain_lines
from kraftbot.tasks.reports.model import LEVELS, Diagnostic
from kraftbot.tasks.reports.parsing import line_number, text_of
from kraftbot.tasks.reports.paths import Paths

_LONGEST_LINE = 2000
_LONGEST_DETAIL = 1500

_ONE_LINE = re.compile(
    r"""\s*+(?:vet:\ )?(?P<path>(?:file:)?[^:]+?)
    (?: :(?P<line>\d++)(?::\d++){0,3}+(?::|\ -|(?=\ ))
      | \((?P<tsc_line>\d++)(?:,\ ?\d++)*+\)\ ?:
      | :(?=\ (?:error|warning):)               # about a whole file
    )\s*+(?P<text>\D.*|\d++\D.*)""",
    re.VERBOSE,
)
# rustc and Ruff put the place under the message; ESLint puts the file over its messages.
_ARROW = re.compile(r"\s*+--> (?P<path>[^:]++):(?P<line>\d++)")
_ROW = re.compile(r"\s++(?P<line>\d++):\d++\s++(?P<level>error|warning)\s++(?P<text>.+)")
_INDENTED_OR_QUOTED = re.compile(r"\s|\d++ ++[|+-]")

_LEADING_LEVEL = re.compile(
    rf"(?P<level>{'|'.join(LEVELS)})(?:\[(?P<rule>[^]]++)\]| (?P<code>[A-Z]++\d++))?:\s*+", re.I
)
_TRAILING_LEVEL = re.compile(r" \[(?P<level>Error|Warning)(?:/(?P<rule>[^] ]++))?\]$")


def read_text(data: bytes, paths: Paths) -> Iterator[Diagnostic]:
    current: Diagnostic | None = None
    heading = ""
    for whole in plain_lines(text_of(data)):
        line = whole[:_LONGEST_LINE]
        found = _diagnostic(line, heading, paths)
        if current and _continues(current, line, found):
            if len(current.detail) < _LONGEST_DETAIL:
                more = found.message if found else line
                current = replace(current, detail=f"{current.detail}{more}\n")
            continue
        if current:
            yield current
        current = found
        if not line[:1].isspace():
            heading = line
    if current:
        yield current


def _continues(current: Diagnostic, line: str, found: Diagnostic | None) -> bool:
    """Indented lines explain the diagnostic above them, as do notes on the same line of code."""
    if found is None:
        return _INDENTED_OR_QUOTED.match(line) is not None
    return found.level == "note" and (found.path, found.line) == (current.path, current.line)


def _diagnostic(line: str, heading: str, paths: Paths) -> Diagnostic | None:
    if match := _ARROW.match(line):
        found = _worded(heading, match["path"], match["line"])
    elif match := _ROW.match(line):
        text = f"{match['level']}: {' '.join(match['text'].split())}"
        found = _worded(text, heading, match["line"])
    elif match := _ONE_LINE.match(line):
        found = _worded(match["text"], match["path"], match["line"] or match["tsc_line"])
    else:
        return None
    return found if paths.tracked(found.path) or _is_unmistakable(found) else None


def _is_unmistakable(found: Diagnostic) -> bool:
    """Times and addresses also read `x:1: y`, so an untracked file needs a folder and a level."""
    is_path = "/" in found.path and " " not in found.path
    return is_path and found.line is not None and found.level in ("error", "warning")


def _worded(text: str, path: str, line: str | None) -> Diagnostic:
    # Ruff's mark for "fixable" comes and goes with the code around the finding.
    text = text.replace(" [*] ", " ", 1)
    found = Diagnostic(text, path=path, line=line_number(line))
    match = _LEADING_LEVEL.match(text) or _TRAILING_LEVEL.search(text)
    if match is None:
        return found
    return replace(
        found,
        message=text[: match.start()] + text[match.end() :],
        level=LEVELS.get(match["level"].lower()),
        rule=match["rule"] or match.groupdict().get("code") or "",
    )
