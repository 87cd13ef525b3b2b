"""JUnit XML, in the many dialects of test runners."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from xml.etree.ElementTree import Element

from kraftbot.engine.findings import Finding, new_finding, tag_of
from kraftbot.engine.logtext import abridged, clip, plain_lines
from kraftbot.engine.places import places
from kraftbot.tasks.reports.markup import parse_xml
from kraftbot.tasks.reports.model import BadReport, Report
from kraftbot.tasks.reports.parsing import line_number
from kraftbot.tasks.reports.paths import Paths

_SUITES = ("testsuites", "testsuite")
_DEEPEST_SUITE = 32
_MOST_DOTS = 16
_SOURCE_ENDINGS = (".py", ".java", ".kt", ".scala", ".rb", ".php", ".cs")
_SAYS_NOTHING = ("", "collection failure", "failed", "failure", "error", "test failure")
_DECLARATION = re.compile(rb"<\?xml[^<>]*+>")
_NEXT_DOCUMENT = re.compile(rb"</testsuites>[^<]*+<\?xml")
_DOCTEST_LINE = re.compile(r" \(line \d+\)$")
_FRAME = re.compile(r"\s+at \S")
_FOREIGN_FRAME = re.compile(r"\s+at .*(?:\bnode:|node_modules/|<anonymous>\))")


@dataclass(frozen=True)
class _Case:
    element: Element
    suites: tuple[str, ...]

    def __getitem__(self, attribute: str) -> str:
        return self.element.get(attribute, "")

    @property
    def problems(self) -> list[Element]:
        # node --test records the failure of a test marked "todo", yet does not count it.
        if self.element.find("skipped[@type='todo']") is not None:
            return []
        return [child for child in self.element if child.tag in ("failure", "error")]

    @property
    def ran(self) -> bool:
        return self.element.tag == "testcase" and self.element.find("skipped") is None


def read_junit(data: bytes, task: str, paths: Paths) -> Report:
    findings, passed = [], set()
    for case in _cases(parse_xml(_as_one(data), "junit", _SUITES), ()):
        if case.problems:
            findings.append(_finding(case, task, paths))
        elif case.ran:
            passed.add(_tag(case, task, paths))
    failed = frozenset(finding.tag for finding in findings)
    # Two tests may share a name, and one's passing must not excuse the other.
    return Report(tuple(findings), failed, frozenset(passed - failed))


def _as_one(data: bytes) -> bytes:
    """Cargo prints a document for each test program, one after another."""
    if not _NEXT_DOCUMENT.search(data):
        return data
    return b"<testsuites>" + _DECLARATION.sub(b"", data) + b"</testsuites>"


def _cases(element: Element, suites: tuple[str, ...], depth: int = 0) -> Iterator[_Case]:
    """Every test, and every suite too, since a suite's own set-up can fail."""
    if depth > _DEEPEST_SUITE:
        raise BadReport(f"the junit report nests suites more than {_DEEPEST_SUITE} deep")
    yield _Case(element, suites)
    if element.tag == "testsuite":
        suites = (*suites, clip(element.get("name", "")))
    for child in element:
        if child.tag == "testcase":
            yield _Case(child, suites)
        elif child.tag in _SUITES:
            yield from _cases(child, suites, depth + 1)


def _tag(case: _Case, task: str, paths: Paths) -> str:
    identity = paths.relative("\n".join((*case.suites, case["file"], case["classname"])))
    name = _DOCTEST_LINE.sub("", paths.relative(case["name"]))
    # As hex, because tags ignore case and spacing, while `test[a]` and `test[A]` are two tests.
    return tag_of(task, None, f"{identity}\n{name}".encode().hex())


def _finding(case: _Case, task: str, paths: Paths) -> Finding:
    problems = case.problems
    written = "\n".join("".join(problem.itertext()) for problem in problems).strip()
    output = case.element.findtext("system-err") or case.element.findtext("system-out") or ""
    lines = [
        line
        for line in plain_lines(paths.relative(written or output))
        if line and not _FOREIGN_FRAME.match(line)
    ]
    assertion = _assertion(paths.relative(problems[0].get("message", "")), lines)
    message = f"{_title(case, paths)} failed" + (f": {assertion}" if assertion else "")
    file, line = _place(case, "\n".join(plain_lines(written or output)), paths)
    finding = new_finding(
        "critical", message, task, file, line, detail=abridged(lines), failure=True
    )
    return finding.but(tag=_tag(case, task, paths))


def _title(case: _Case, paths: Paths) -> str:
    group, name = case["classname"], case["name"]
    if group in ("", "test"):  # node --test gives every test that class.
        group = " > ".join(suite for suite in case.suites if suite != "pytest")
    return clip(paths.relative(name if group in name else f"{group}::{name}")) or "A test"


def _assertion(stated: str, traceback: list[str]) -> str:
    lines = plain_lines(stated)
    if stated.strip().lower() in _SAYS_NOTHING:
        lines = [line[1:] for line in traceback if line.startswith("E   ")] or traceback
    if lines and "assert " in lines[0]:
        lines = list(takewhile(str.strip, lines))
    # pytest's "+ where" lines hold addresses, and the detail has them anyway.
    gist = takewhile(
        lambda line: (
            not (_FRAME.match(line) or line.lstrip().startswith(("+  where ", "+ where ")))
        ),
        lines,
    )
    return clip(" ".join(" ".join(gist).split()))


def _place(case: _Case, traceback: str, paths: Paths) -> tuple[str | None, int | None]:
    """The innermost frame that is the repository's own, or else the test's file."""
    for printed, line in places(traceback):
        if file := paths.tracked(printed):
            return file, line or None
    file = next(filter(None, map(paths.tracked, _possible_files(case))), None)
    return file, line_number(case["line"]) if file else None


def _possible_files(case: _Case) -> Iterator[str]:
    yield from (case["file"], case["classname"], *reversed(case.suites), case["name"])
    # pytest names a module that it could not collect where a test's name would be.
    parts = (case["classname"] or case["name"]).partition("$")[0].split(".")[:_MOST_DOTS]
    for length in range(len(parts), 0, -1):
        yield from ("/".join(parts[:length]) + ending for ending in _SOURCE_ENDINGS)
