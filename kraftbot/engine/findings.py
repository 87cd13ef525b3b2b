"""Findings, and the tags that identify them across rounds."""

import hashlib
from collections.abc import Iterable

from kraftbot.chain.severity import Severity
from kraftbot.values import Value


class Finding(Value):
    tag: str
    severity: Severity
    message: str
    source_plugin: str
    file: str | None = None
    line: int | None = None
    detail: str = ""
    """Log lines or a traceback. Shown as code, and no part of the finding's identity."""
    task: str = ""
    """The path of the task that reported it."""
    failure: bool = False
    """It stands for a failed task or test, so nobody can dismiss or downgrade it."""
    has_thread: bool = False
    """It is someone else's comment on the pull request, so we do not post it again."""

    @property
    def place(self) -> str:
        if self.file and self.line:
            return f"{self.file}:{self.line}"
        return self.file or ""


def tag_of(source_plugin: str, file: str | None, message: str) -> str:
    identity = "\0".join((source_plugin, file or "", " ".join(message.lower().split())))
    return hashlib.sha256(identity.encode()).hexdigest()[:16]


def new_finding(
    severity: Severity,
    message: str,
    source_plugin: str,
    file: str | None = None,
    line: int | None = None,
    *,
    detail: str = "",
    failure: bool = False,
) -> Finding:
    return Finding(
        tag=tag_of(source_plugin, file, message),
        severity=severity,
        message=message,
        source_plugin=source_plugin,
        file=file,
        line=line,
        detail=detail,
        failure=failure,
    )


def tags(findings: Iterable[Finding]) -> set[str]:
    return {finding.tag for finding in findings}
