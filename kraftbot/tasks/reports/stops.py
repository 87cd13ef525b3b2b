"""Runs that stopped early. Were one excused for the base's sake, it would hide all the rest."""

import re

from kraftbot.engine.logtext import plain_lines
from kraftbot.tasks.reports.parsing import text_of

_CLOSING_WORDS = 4_000
_PYTEST_OR_MYPY = re.compile(
    r"^!+ (stopping after|Interrupted|KeyboardInterrupt|_pytest.outcomes.Exit)"
    r"|errors prevented further checking\)$",
    re.MULTILINE,
)

_TSC_ERROR = re.compile(r"(?P<place>\S.{0,1000}?[:-] )?error TS(?P<code>\d{4,5}): ")
_TSC_SETTINGS = re.compile(r"\.json[(:]\d")
# The parser's codes. Others of the 1000s, such as 1192 for a missing export, are the checker's.
_TSC_SYNTAX = {
    *(1002, 1003, 1005, 1007, 1010, 1011, 1012, 1034, 1068, 1084, 1109, 1110, 1121),
    *range(1124, 1141),
    *(1142, 1144, 1145, 1146, 1160, 1161, 1177, 1178, 1179, 1180, 1181, 1185, 1198, 1199),
    *(1209, 1260, 1351, 1352, 1353, 1357, 1359, 1381, 1382),
    *range(1385, 1391),
    *range(1433, 1444),
    *(1472, 1477, 1478, 1487, 1488, 1489, 1490, 2657, 2754, 2809, 2819, 6188, 6189),
    *range(8002, 8018),  # TypeScript's syntax in a JavaScript file.
    *(17002, 17006, 17007, 17008, 17014, 17015, 17021, 18026, 18029, 18030),
}
# It skips an option that it cannot read, and goes on.
_TSC_UNREAD_OPTION = {5023, 5024, 5025, 6046}


def says_it_stopped(log: str) -> bool:
    return _PYTEST_OR_MYPY.search(log[-_CLOSING_WORDS:]) is not None


def tsc_stopped(printed: bytes) -> bool:
    """tsc does not say so, but checks no types after an error in syntax or in its settings."""
    if b" TS" not in printed:
        return False
    errors = filter(None, map(_TSC_ERROR.match, plain_lines(text_of(printed))))
    return any(_stops_tsc(error["place"], int(error["code"])) for error in errors)


def _stops_tsc(place: str | None, code: int) -> bool:
    if place is None or _TSC_SETTINGS.search(place):
        return code not in _TSC_UNREAD_OPTION
    return code in _TSC_SYNTAX
