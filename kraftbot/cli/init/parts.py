"""What an ecosystem adds to the chain."""

from dataclasses import dataclass

from kraftbot.tasks.reports import Format


@dataclass(frozen=True)
class Check:
    id: str
    run: str
    """Shell text."""
    format: Format | None = None
    report_path: str = ""
    fix: str = ""
    """A program of the project's and its arguments."""


@dataclass(frozen=True)
class Part:
    ecosystem: str
    setup: list[str]
    checks: list[Check]
    """Linters come before formatters, so that a formatter tidies what a linter's fixer wrote."""
    programs: str = ""
    """The folder into which setup installs programs."""
    folder: str = "."
