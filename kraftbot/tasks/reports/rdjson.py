"""reviewdog's diagnostic format: one document (rdjson), or a diagnostic a line (rdjsonl)."""

from collections.abc import Iterator

from kraftbot.tasks.reports.model import LEVELS, BadReport, Diagnostic, Level
from kraftbot.tasks.reports.parsing import Json, parse_json, text_of

# It is a protocol buffer, whose JSON may give an enum's number for its name.
_NUMBERED = {"1": "error", "2": "warning", "3": "info"}


class _Position(Json):
    line: int | None = None


class _Range(Json):
    start: _Position | None = None


class _Location(Json):
    path: str | None = None
    range: _Range | None = None


class _Code(Json):
    value: str | None = None


class _Entry(Json):
    """A diagnostic, or a document that holds them."""

    message: str | None = None
    location: _Location | None = None
    severity: str | None = None
    code: _Code | None = None
    source: object = None
    diagnostics: list["_Entry"] | None = None

    @property
    def level(self) -> Level | None:
        word = (self.severity or "").lower()
        return LEVELS.get(_NUMBERED.get(word, word))


def read_rdjson(data: bytes) -> Iterator[Diagnostic]:
    for text in _documents(text_of(data)):
        entry = parse_json(_Entry, text, "rdjson")
        if not entry.model_fields_set:
            raise BadReport("the rdjson report has neither `diagnostics` nor a `message`")
        if entry.message is not None or entry.location:
            yield _diagnostic(entry, None)
        for inner in entry.diagnostics or ():
            yield _diagnostic(inner, entry.level)


def _documents(text: str) -> list[str]:
    lines = [line for line in map(str.strip, text.split("\n")) if line]
    one_a_line = all(line.startswith("{") and line.endswith("}") for line in lines)
    return lines if one_a_line else [text]


def _diagnostic(entry: _Entry, default: Level | None) -> Diagnostic:
    location = entry.location or _Location()
    start = location.range.start if location.range else None
    return Diagnostic(
        message=entry.message or "",
        level=entry.level or default,
        rule=(entry.code.value or "") if entry.code else "",
        path=location.path or "",
        line=start.line if start else None,
    )
