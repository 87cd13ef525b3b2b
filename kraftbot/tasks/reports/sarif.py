"""SARIF 2.1."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TypeVar
from urllib.parse import unquote

from pydantic import Field

from kraftbot.engine.logtext import clip
from kraftbot.tasks.reports.model import LEVELS, BadReport, Diagnostic, Level
from kraftbot.tasks.reports.parsing import Json, parse_json, text_of

_Item = TypeVar("_Item")
_ABSOLUTE = re.compile(r"/|[A-Za-z][\w+.-]*:")
_PLACEHOLDER = re.compile(r"\{(\d{1,3})\}")
_DEEPEST_BASE = 8  # Bases may name each other in a circle.
_LONGEST_PART = 1000  # Results share templates and bases, so a small report could unfold hugely.


class _Message(Json):
    text: str | None = None
    markdown: str | None = None
    id: str | None = None
    arguments: list[str] | None = None


class _Address(Json):
    uri: str | None = None
    uri_base_id: str | None = None
    index: int | None = None


class _Artifact(Json):
    location: _Address | None = None


class _Region(Json):
    start_line: int | None = None


class _PhysicalLocation(Json):
    artifact_location: _Address | None = None
    region: _Region | None = None


class _Location(Json):
    physical_location: _PhysicalLocation | None = None


class _Configuration(Json):
    level: str | None = None


class _Rule(Json):
    id: str | None = None
    default_configuration: _Configuration | None = None
    message_strings: dict[str, _Message] | None = None


class _Component(Json):
    rules: list[_Rule] | None = None


class _Tool(Json):
    driver: _Component = Field(default_factory=_Component)
    extensions: list[_Component] | None = None


class _Suppression(Json):
    status: str | None = None


class _Result(Json):
    message: _Message
    rule_id: str | None = None
    rule_index: int | None = None
    rule: _Rule | None = None
    level: str | None = None
    kind: str | None = None
    baseline_state: str | None = None
    locations: list[_Location] | None = None
    suppressions: list[_Suppression] | None = None

    @property
    def stands(self) -> bool:
        suppressed = any(each.status in (None, "accepted") for each in self.suppressions or ())
        gone = self.kind in ("pass", "notApplicable") or self.baseline_state == "absent"
        return not (suppressed or gone)


class _Notification(Json):
    message: _Message


class _Invocation(Json):
    execution_successful: bool | None = None
    tool_execution_notifications: list[_Notification] | None = None
    tool_configuration_notifications: list[_Notification] | None = None


class _Run(Json):
    tool: _Tool = Field(default_factory=_Tool)
    results: list[_Result] | None = None
    invocations: list[_Invocation] | None = None
    artifacts: list[_Artifact] | None = None
    original_uri_base_ids: dict[str, _Address] | None = None

    @cached_property
    def rules(self) -> dict[str, _Rule]:
        components = [*(self.tool.extensions or ()), self.tool.driver]
        return {rule.id: rule for part in components for rule in part.rules or () if rule.id}


class _Log(Json):
    version: str = "2.1.0"
    runs: list[_Run]


def read_sarif(data: bytes) -> Iterator[Diagnostic]:
    log = parse_json(_Log, text_of(data), "sarif")
    if not log.version.startswith("2.1"):
        raise BadReport(f"the sarif report has version {clip(log.version, 20)}, not 2.1")
    for run in log.runs:
        for invocation in run.invocations or ():
            _require_success(invocation)
        yield from (_diagnostic(result, run) for result in run.results or () if result.stands)


def _require_success(invocation: _Invocation) -> None:
    if invocation.execution_successful is False:
        notes = (
            invocation.tool_execution_notifications or invocation.tool_configuration_notifications
        )
        cause = f" ({clip(notes[0].message.text)})" if notes and notes[0].message.text else ""
        raise BadReport(f"the sarif report says that the tool failed{cause}")


def _diagnostic(result: _Result, run: _Run) -> Diagnostic:
    rule_id = result.rule_id or (result.rule.id if result.rule else None) or ""
    rule = run.rules.get(rule_id) or _at(run.tool.driver.rules, result.rule_index) or _Rule()
    physical = (each.physical_location for each in result.locations or ())
    place = next(filter(None, physical), None) or _PhysicalLocation()
    return Diagnostic(
        message=_text(result.message, rule),
        level=_level(result, rule),
        rule=clip(rule_id or rule.id or ""),
        path=_path(place.artifact_location, run) if place.artifact_location else "",
        line=place.region.start_line if place.region else None,
    )


def _level(result: _Result, rule: _Rule) -> Level | None:
    if result.level:
        return LEVELS.get(result.level.lower())
    if result.kind not in (None, "fail"):
        return "note"
    configured = rule.default_configuration.level if rule.default_configuration else None
    return LEVELS.get((configured or "warning").lower())


def _text(message: _Message, rule: _Rule) -> str:
    shared = (rule.message_strings or {}).get(message.id or "")
    text = message.text or message.markdown or (shared.text if shared else None) or ""

    def argument(placeholder: re.Match[str]) -> str:
        return clip(_at(message.arguments, int(placeholder[1])) or placeholder[0])

    return _PLACEHOLDER.sub(argument, text[:_LONGEST_PART])


def _path(address: _Address, run: _Run) -> str:
    if address.uri is None and (artifact := _at(run.artifacts, address.index)):
        address = artifact.location or address
    uri = (address.uri or "")[:_LONGEST_PART]
    for _ in range(_DEEPEST_BASE):
        base = (run.original_uri_base_ids or {}).get(address.uri_base_id or "")
        if base is None or not base.uri or _ABSOLUTE.match(uri):
            break
        uri, address = f"{base.uri[:_LONGEST_PART].removesuffix('/')}/{uri}", base
    # A `file:` URI is decoded where every format's are.
    return uri if uri.startswith("file:") else unquote(uri)


def _at(items: Sequence[_Item] | None, index: int | None) -> _Item | None:
    return items[index] if items and index is not None and 0 <= index < len(items) else None
