"""Turning what linters and compilers remark into findings."""

import re
from collections.abc import Sequence
from typing import get_args

from kraftbot.chain.severity import Severity
from kraftbot.engine.findings import Finding, new_finding, tag_of
from kraftbot.engine.logtext import abridged, clip
from kraftbot.tasks.reports.model import Diagnostic, Level, ReportContext
from kraftbot.tasks.reports.parsing import line_number
from kraftbot.tasks.reports.paths import Paths

_LONGEST_MESSAGE = 1000
# As in "already defined on line 12", which changes whenever something above it does.
_POSITION = re.compile(r"(?<=\bline) \d+|(?<=\w):\d+:\d+")
# As in "too many statements (52/50)", which changes with any edit inside, even for the better.
_ABOUT_SIZE = re.compile(r"too many|too complex|complexity of", re.I)
_SIZE = re.compile(r"\(\d+(?: ?[/>] ?\d+)?\)|(?<=complexity of )\d+")


def findings_of(
    diagnostics: Sequence[Diagnostic], context: ReportContext, paths: Paths
) -> tuple[Finding, ...]:
    unstated: Level = "error" if context.exited_nonzero else "warning"
    levels = [diagnostic.level or unstated for diagnostic in diagnostics]
    severities = _severities(set(levels), context)
    return tuple(
        _finding(diagnostic, severities[level], context.task, paths)
        for diagnostic, level in zip(diagnostics, levels, strict=True)
    )


def _severities(present: set[Level], context: ReportContext) -> dict[str, Severity]:
    severities: dict[str, Severity] = {"error": "important", "warning": "minor", "note": "minor"}
    if context.exited_nonzero and present:
        # Whatever the tool calls them, its worst remarks are why it failed.
        severities[min(present, key=get_args(Level).index)] = "important"
    severities.update(context.severities.items())
    return severities


def _finding(diagnostic: Diagnostic, severity: Severity, task: str, paths: Paths) -> Finding:
    message = _message(diagnostic, paths)
    file = paths.resolve(diagnostic.path)
    line = line_number(diagnostic.line)
    detail = paths.relative(diagnostic.detail).splitlines()
    if diagnostic.path and not file:
        detail.insert(0, f"{diagnostic.path}:{line}" if line else diagnostic.path)
    finding = new_finding(
        severity, message, task, file, line if file else None, detail=abridged(detail)
    )
    return finding.but(tag=diagnostic_tag(task, file, message))


def diagnostic_tag(task: str, file: str | None, message: str) -> str:
    if _ABOUT_SIZE.search(message):
        message = _SIZE.sub("", message)
    return tag_of(task, file, _POSITION.sub("", message))


def _message(diagnostic: Diagnostic, paths: Paths) -> str:
    text, rule = paths.relative(diagnostic.message).strip(), diagnostic.rule
    names_rule = not rule or text.startswith(f"{rule} ") or text.endswith(f"({rule})")
    message = text if names_rule else f"{rule}: {text}".removesuffix(": ")
    return clip(message or "The tool gave no message.", _LONGEST_MESSAGE)
