"""Reading the reports that linters and test runners already write."""

from kraftbot.tasks.reports.model import BadReport, Format, Report, ReportContext
from kraftbot.tasks.reports.read import read_report

__all__ = ["BadReport", "Format", "Report", "ReportContext", "read_report"]
