"""Making a terminal's output plain, short, and comparable between runs."""

import re
from collections.abc import Iterable, Sequence

_WIDTH = 300
_HEAD_LINES, _HEAD_CHARACTERS = 27, 2_700
_TAIL_LINES, _TAIL_CHARACTERS = 12, 1_250

# One class of characters comes first, since `re` then skips quickly over all the others.
_ESCAPES = re.compile(
    r"""
    [\x00-\x08\x0b\x0c\x0e-\x1f\x7f\ufeff]
    (?: (?<=\x1b) (?:
          \[[0-?]*+[ -/]*+[@-~]                 # colours and cursor moves
        | \][^\x07\x1b\n]*+(?:\x07|\x1b\\)?     # titles and links
        | \(B
    ))?
    """,
    re.VERBOSE,
)

# In order: a timestamp goes before its time of day could pass for a line number.
_UNSTEADY = tuple(
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        # pytest cuts its summary lines at the terminal's width, maybe in mid-address.
        (r"(?m)^((?:FAILED|ERROR) \S++) - .*\.\.\.$", r"\1"),
        (r"\b\d{4}[-/]\d\d[-/]\d\d[T _]\d\d[:_-]\d\d[\d:_.,-]*+(?:Z|\+[\d:]++)?", "<time>"),
        (r"\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? (?:\w{3} +\d++|\d++ \w{3} \d{4})", "<time>"),
        (r"(?<![\w.:])\d\d?:\d\d:\d\d(?:[.,]\d++)?", "<time>"),
        (r"\b1[6-9]\d{8}(?:\d{3}){0,3}(?:\.\d++)?\b", "<time>"),
        (r"datetime\(\d{4}(?:, \d++){6}", "<time>"),
        (
            r"(?<![\w.])(?<!\w\[)(?:\d++(?:\.\d++)? ?"
            r"(?:[nuµm]s|(?:milli)?sec(?:ond)?s?|min(?:ute)?s?|[smh])(?![A-Za-z_]) ?)++",
            "<duration> ",
        ),
        (r"(?i)\b(duration\w{0,8}|elapsed|took|time)[\s:=]{1,3}\d[\d.:]*+", r"\1 <duration>"),
        (r"(?i)\b[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\b", "<id>"),
        (r"(?i)\b0x[\da-f]{7,}+|(?<=\bat )0x[\da-f]*+|(?<=\+)0x[\da-f]++", "<address>"),
        (r"\.\.\.[\dxa-f]{1,16}>", "...<address>>"),
        (r"\b(?=\d*+[a-f])[\da-f]{12,}+\b", "<id>"),
        # The file's name stays, because the whole checkout may lie in a temporary folder.
        (r"/(?:_?te?mp|var/folders)/[^\s'\":,)]*?(/[\w-]++\.\w++)?(?![^\s'\":,)])", r"<tmp>\1"),
        (r"\btmp[\w.-]{6,}+", "<tmp>"),
        (
            r"(?i)(?<![a-z\d_])(\w{0,10}seed|p?pid|process|port|goroutine|thread|worker)"
            r"[\s:=#'\"-]{1,4}\d++",
            r"\1 <n>",
        ),
        (r"\(\d++\)(?= panicked)|\(node:\d++\)|==\d++==|\[gw\d++\]|\[ *+\d++%\]|\bid='\d++'", ""),
        (r"(localhost|\b\d{1,3}(?:\.\d{1,3}){3}|::1?\]?)(?::|', )\d++", r"\1:<port>"),
        (r"(\.[A-Za-z]\w{0,9})(?::\d++(?::\d++)?|\(\d++,\d++\))", r"\1"),
        (r"(?m)\b(line|not ok) \d++|^[ \t]*+\d++:\d++(?=\s)", r"\1"),
        (r"\b\d++ (?:passed|skipped|warnings?)\b,?|[-=_⎯]{3,}+", ""),
    )
)


def plain_lines(text: str) -> list[str]:
    """The lines as a terminal would leave them: no colours, and progress bars overwritten."""
    lines = _ESCAPES.sub("", text).split("\n")
    return [line.rstrip().rpartition("\r")[2] for line in lines]


def steady(text: str) -> str:
    """The text without what changes from run to run, such as the order of its lines."""
    text = "\n".join(plain_lines(text))
    for pattern, replacement in _UNSTEADY:
        text = pattern.sub(replacement, text)
    lines = (" ".join(line.split()) for line in text.split("\n"))
    return "\n".join(sorted(filter(None, lines)))


def clip(text: str, width: int = _WIDTH) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def abridged(lines: Sequence[str]) -> str:
    """At most 40 lines and 4,000 characters. The middle goes: causes lead and summaries trail."""
    head = _fitting(lines[:_HEAD_LINES], _HEAD_CHARACTERS)
    rest = lines[len(head) :]
    tail = _fitting(reversed(rest[-_TAIL_LINES:]), _TAIL_CHARACTERS)
    left_out = len(rest) - len(tail)
    gap = [f"… {left_out} more lines …"] if left_out else []
    return "\n".join([*head, *gap, *reversed(tail)])


def _fitting(lines: Iterable[str], room: int) -> list[str]:
    kept = []
    for line in map(clip, lines):
        room -= len(line) + 1
        if room < 0:
            break
        kept.append(line)
    return kept
