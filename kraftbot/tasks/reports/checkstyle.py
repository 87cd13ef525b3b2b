"""Checkstyle's XML, which many other linters write too."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from kraftbot.engine.logtext import clip
from kraftbot.tasks.reports.markup import parse_xml
from kraftbot.tasks.reports.model import LEVELS, BadReport, Diagnostic
from kraftbot.tasks.reports.parsing import line_number


def read_checkstyle(data: bytes) -> Iterator[Diagnostic]:
    root = parse_xml(data, "checkstyle", ("checkstyle",))
    if root.find(".//exception") is not None:
        raise BadReport("the checkstyle report says that the tool crashed")
    for file in root.iterfind("file"):
        for error in file.iterfind("error"):
            if error.get("severity") != "ignore":
                yield _diagnostic(error, clip(file.get("name", ""), 1000))


def _diagnostic(error: Element, path: str) -> Diagnostic:
    return Diagnostic(
        message=error.get("message", ""),
        level=LEVELS.get(error.get("severity", "").strip().lower()),
        # The source is a class or module path, whose end names the rule.
        rule=error.get("source", "").rpartition(".")[2],
        path=path,
        line=line_number(error.get("line")),
    )
