"""What a failed command's log says, and whether two logs tell of the same failure.

Logs are untrusted, so every pattern here is anchored, bounded or possessive.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from kraftbot.engine.findings import Finding, new_finding, tag_of
from kraftbot.engine.logtext import abridged, clip, plain_lines, steady

__all__ = ["Excerpt", "excerpt_of", "failure_finding", "steady", "telling_lines"]

_TAIL = 25
_LONGEST_BLOCK = 14
_SIGN_WIDTH = 240

# A line that names a failed test or a diagnostic.
_NAMES_FAILURE = re.compile(
    r"""\s*+(?:
        FAIL(?:ED)?:?\s++[^\s(]                         # pytest, unittest, jest, vitest, go
      | ERROR\ \S+\.py\b | ERROR:\ \w++\ \(\w++\.       # pytest, unittest
      | ---\ FAIL: | panic:\  | test\ \S++\ \.\.\.\ FAILED
      | not\ ok\ (?!.*\#\ TODO) | ●\ (?!Console) | ✖\ (?!failing\ tests|\d+\ problem)
      | error\[\w+\]: | \d++:\d++\s++error\s            # rustc, ESLint
      | [\w.]*(?:Error|Exception)(?<!\bError)(?:\ \[\w+\])?(?::|$)
    )
    | [^\s:(]++(?<!\d)(?::\d++(?::\d++)?(?::|\ -)|\(\d++,\d++\):)     # compilers and linters
      \ (?!\w*[Ww]arning|note|in\ |\w+$)\S
    """,
    re.VERBOSE,
)
# A line that says how it failed, or where.
_EXPLAINS = re.compile(
    r"""
      E\ {3} | >\ {3} | _{3,}\ \S | [^\s:]++:\d++:\ (?:\w+$|in\ |$) | [-+]\ \S
    | \s*+(?:
        Traceback\ \( | thread\ '.*\ panicked\ at | \w+_test\.go:\d+: | \u276f\ \S+:\d
      | (?i:assert|expected\b|received\b|actual\b|got\b|want\b|left:|right:)
    )""",
    re.VERBOSE,
)
# A line that says that something failed. The cause may well be elsewhere.
_COMPLAINS = re.compile(
    r"\s*+(?:npm (?:error|ERR!)|g?make\S*+ \*\*\*|\u00d7 |(?i:(?:fatal|error|failed)\b[: ]))"
)
_NOISE = re.compile(
    r"""\s*+(?:
        (?:[-=_~^.|⎯\ ]++)(?:\[\d+/\d+\]⎯*)?$ | [.FEsxX]++\s++\[\s*\d+%\]
      | (?:Compiling|Checking|Downloading|Downloaded|Finished|Collecting)\ \S+\ (?:v\d|\(|profile)
      | (?:duration_ms|failureType|generatedMessage|stack(?:\ backtrace)?):
      | .*(?:\bnode:|\(<anonymous>\)|/node_modules/\S+:\d+:\d+\)?$|/rustc/)
      | \d++:\ (?:__rust|<?(?:core|std)::|<fn)
      | npm\ \S+\ A\ complete\ log | (?:✔|✓|ok\ \d|PASS\b|---\ PASS)
    )""",
    re.VERBOSE,
)
# These locate a diagnostic whose text, or whose file, is on the line before.
_UNDER_HEADING = re.compile(r"\s++(?:--> |\d++:\d++\s++(?:error|warning)\s)")
# Quoted source changes with any edit nearby, though the failure stays the same.
_QUOTED_SOURCE = re.compile(r"[\s>]*+\d*+\s*+\|")


@dataclass(frozen=True)
class Excerpt:
    headline: str
    """The one line that says most."""
    text: str
    identity: str
    """Equal for two runs that failed in the same way."""
    names_failure: bool
    """The log names a failed test or a diagnostic, and does not merely end badly."""


def excerpt_of(log: str) -> Excerpt:
    lines = [line for line in plain_lines(log) if line and not _is(_NOISE, line)]
    named = [at for at in range(len(lines)) if _names_failure(lines, at)]
    complaints = [at for at, line in enumerate(lines) if _is(_COMPLAINS, line)]
    explanations = [at for at, line in enumerate(lines) if _is(_EXPLAINS, line)]
    chosen = _with_blocks(lines, [*named, *complaints, *explanations])
    if not named:
        chosen.update(range(len(lines))[-_TAIL:])
    telling = [lines[at] for at in sorted(chosen)]
    first = (named or complaints or [-1])[0]
    return Excerpt(
        headline=clip(lines[first].strip()) if lines else "",
        text=abridged(telling),
        # From all of them, so that mending a failure that is not shown still counts.
        identity=steady("\n".join(line for line in telling if not _is(_QUOTED_SOURCE, line))),
        names_failure=bool(named),
    )


def telling_lines(log: str) -> str:
    """The lines that a maintainer would look for, or else the end of the log."""
    return excerpt_of(log).text


def failure_finding(task_path: str, command: str, why: str, log: str) -> Finding:
    """The finding for a task that failed and reported none. `why` reads like "exited with 1"."""
    excerpt = excerpt_of(log)
    summary = f"`{clip(' '.join(command.split()))}` {why}"
    message = f"{summary}: {excerpt.headline}" if excerpt.headline else summary
    finding = new_finding("critical", message, task_path, detail=excerpt.text, failure=True)
    return finding.but(tag=tag_of(task_path, None, f"{steady(why)}\n{excerpt.identity}"))


def _is(kind: re.Pattern[str], line: str) -> bool:
    return kind.match(line[:_SIGN_WIDTH]) is not None


def _names_failure(lines: Sequence[str], at: int) -> bool:
    line = lines[at]
    if _is(_NAMES_FAILURE, line):
        return True
    is_heading = at + 1 < len(lines) and _is(_UNDER_HEADING, lines[at + 1])
    return is_heading and not line.startswith(("warning", " "))


def _with_blocks(lines: Sequence[str], starts: Iterable[int]) -> set[int]:
    """Each start with the lines that continue it: those indented under it, or after its colon."""
    chosen: set[int] = set()
    for start in starts:
        chosen.add(start)
        depth = _indent(lines[start])
        for at in range(start + 1, min(start + _LONGEST_BLOCK, len(lines))):
            announced = at == start + 1 and lines[start].endswith(":")
            if _indent(lines[at]) <= depth and not announced:
                break
            chosen.add(at)
    return chosen


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
