"""Reading the reports that linters and test runners already write."""

from kraftbot.tasks.reports.model import BadReport, Format, Report, ReportContext

__all__ = ["BadReport", "Format", "Report", "ReportContext", "read_report"]


def read_report(format: Format, data: bytes, context: ReportContext) -> Report:
    """Raises `BadReport` if the report is broken, or does not explain why its tool failed."""
    from kraftbot.tasks.reports.read import read  # Its parsers would weigh on an idle server.

    return read(format, data, context)
