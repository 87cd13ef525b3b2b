"""What goes into a report reader, and what comes out."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Literal

from kraftbot.chain.severity import Severity
from kraftbot.engine.findings import Finding

Format = Literal["sarif", "junit", "checkstyle", "rdjson", "text", "files"]
Level = Literal["error", "warning", "note"]

LEVELS: Mapping[str, Level] = {
    "fatal": "error",
    "fatal error": "error",
    "error": "error",
    "warning": "warning",
    "warn": "warning",
    "note": "note",
    "info": "note",
    "help": "note",
    "hint": "note",
    "style": "note",
    "none": "note",
}
"""The tools' own words for a level, in lower case."""


class BadReport(Exception):
    """The report cannot be believed, so its task has failed. The text is a clause saying why."""


@dataclass(frozen=True, kw_only=True)
class ReportContext:
    task: str
    """The task's path, which becomes each finding's `source_plugin`."""
    tree: str
    """The absolute path of the checkout, as the task saw it."""
    files: Collection[str]
    """The repository's tracked paths."""
    cwd: str = "."
    exited_nonzero: bool = False
    severities: Mapping[str, Severity] | Mapping[Level, Severity] = field(default_factory=dict)


@dataclass(frozen=True)
class Report:
    findings: tuple[Finding, ...]
    failed: frozenset[str] = frozenset()
    """The tags of the tests that failed."""
    passed: frozenset[str] = frozenset()
    """The tags that the tests which passed would have had. A skipped test is in neither set."""
    cut_short: bool = False
    """What it lists kept the tool from checking the rest."""


@dataclass(frozen=True)
class Diagnostic:
    """One remark by a linter or compiler, in the tool's own terms."""

    message: str
    level: Level | None = None
    rule: str = ""
    path: str = ""
    line: int | None = None
    detail: str = ""
