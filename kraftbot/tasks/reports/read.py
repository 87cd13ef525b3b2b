"""From a report's bytes to findings."""

from collections.abc import Iterable

from kraftbot.tasks.reports.checkstyle import read_checkstyle
from kraftbot.tasks.reports.diagnostics import findings_of
from kraftbot.tasks.reports.junit import read_junit
from kraftbot.tasks.reports.model import BadReport, Diagnostic, Format, Report, ReportContext
from kraftbot.tasks.reports.paths import Paths
from kraftbot.tasks.reports.rdjson import read_rdjson
from kraftbot.tasks.reports.sarif import read_sarif
from kraftbot.tasks.reports.text import read_text

_READERS = {"sarif": read_sarif, "checkstyle": read_checkstyle, "rdjson": read_rdjson}


def read_report(format: Format, data: bytes, context: ReportContext) -> Report:
    """Raises `BadReport` if the report is broken, or does not explain why its tool failed."""
    paths = Paths(context)
    if format == "junit":
        report = read_junit(data, context.task, paths)
    else:
        found: Iterable[Diagnostic]
        found = read_text(data, paths) if format == "text" else _READERS[format](data)
        report = Report(findings_of(list(found), context, paths))
    if context.exited_nonzero and not report.findings:
        raise BadReport(f"the {format} report lists nothing that would make the command fail")
    return report
