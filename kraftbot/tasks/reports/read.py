"""From a report's bytes to findings."""

from kraftbot.tasks.reports.checkstyle import read_checkstyle
from kraftbot.tasks.reports.diagnostics import findings_of
from kraftbot.tasks.reports.files import read_files
from kraftbot.tasks.reports.junit import read_junit
from kraftbot.tasks.reports.model import BadReport, Format, Report, ReportContext
from kraftbot.tasks.reports.paths import Paths
from kraftbot.tasks.reports.rdjson import read_rdjson
from kraftbot.tasks.reports.sarif import read_sarif
from kraftbot.tasks.reports.stops import tsc_stopped
from kraftbot.tasks.reports.text import read_text

_STRUCTURED = {"sarif": read_sarif, "checkstyle": read_checkstyle, "rdjson": read_rdjson}
# These tell findings from chatter by whether a line names a file of the repository.
_PRINTED = {"text": read_text, "files": read_files}


def read(format: Format, data: bytes, context: ReportContext) -> Report:
    paths = Paths(context)
    if format == "junit":
        report = read_junit(data, context.task, paths)
    else:
        found = _PRINTED[format](data, paths) if format in _PRINTED else _STRUCTURED[format](data)
        cut_short = format == "text" and tsc_stopped(data)
        report = Report(findings_of(list(found), context, paths), cut_short=cut_short)
    if context.exited_nonzero and not report.findings:
        raise BadReport(f"the {format} report lists nothing that would make the command fail")
    return report
