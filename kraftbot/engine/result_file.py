"""The JSON file that a task writes, and the status that follows from it and the exit code."""

import posixpath
import re
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)

from kraftbot.chain.severity import Severity
from kraftbot.engine.findings import Finding, new_finding
from kraftbot.engine.outcomes import Action, Outcome, Suggestion, TaskStatus, Usage
from kraftbot.values import Value

T = TypeVar("T")
_TEXT_LIMIT = 10_000
# Half an emoji, as JavaScript leaves when it cuts a string, is valid JSON but is no text.
_ESCAPES = re.compile(rb"(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f]..", re.IGNORECASE)


def _or_nothing(value: Any, handler: ValidatorFunctionWrapHandler) -> Any:
    try:
        return handler(value)
    except ValidationError:
        return None


def _entries(value: Any) -> Any:
    """Anything but a list counts as one entry that is no finding."""
    if value is None:
        return []
    return value if isinstance(value, list) else [None]


def _not_a_flag(value: Any) -> Any:
    return None if isinstance(value, bool) else value


def _storable(text: str) -> str:
    text = text.replace("\0", "")
    return text if len(text) <= _TEXT_LIMIT else f"{text[:_TEXT_LIMIT]}… (cut)"


Lenient = Annotated[T | None, WrapValidator(_or_nothing)]
"""A wrongly typed optional field costs only itself."""
Text = Annotated[str, StringConstraints(strip_whitespace=True), AfterValidator(_storable)]
Required = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1), AfterValidator(_storable)
]
Tokens = Lenient[Annotated[int, Field(ge=0, le=10**12)]]
Cost = Lenient[Annotated[float, Field(ge=0, le=10**9)]]


class _Written(Value):
    model_config = ConfigDict(use_attribute_docstrings=True)


class WrittenFinding(_Written):
    severity: Severity
    message: Required
    """What is wrong, and why it matters."""
    source_plugin: Required
    """Who found it."""
    file: Lenient[Text] = None
    """Relative to the repository's root."""
    line: Lenient[Annotated[int, Field(gt=0, lt=2**31), BeforeValidator(_not_a_flag)]] = None
    same_as: Lenient[str] = None
    """The tag of an earlier finding that this one restates."""

    def finding(self) -> Finding:
        file = posixpath.normpath(self.file) if self.file else None
        return new_finding(self.severity, self.message, self.source_plugin, file, self.line)


class WrittenSuggestion(_Written):
    action: Action
    reason: Lenient[Text] = None

    def suggestion(self) -> Suggestion:
        return Suggestion(action=self.action, reason=" ".join((self.reason or "").split()))


class WrittenUsage(_Written):
    input_tokens: Tokens = None
    output_tokens: Tokens = None
    cache_creation_input_tokens: Tokens = None
    cache_read_input_tokens: Tokens = None


class ResultFile(_Written):
    status: TaskStatus
    concerns: Lenient[Text] = None
    """Why the task doubts its result, or a judge's or gate review's reasoning."""
    question: Lenient[Text] = None
    """With needs_context, all that the task needs to know."""
    session_summary_ref: Lenient[Text] = None
    """The session summary's path, relative to the repository's root."""
    findings: Annotated[list[Lenient[WrittenFinding]], BeforeValidator(_entries)] = Field(
        default_factory=list
    )
    verdict: Lenient[Text] = None
    suggested_action: Lenient[WrittenSuggestion] = None
    commit_message: Lenient[Text] = None
    """For the commit that holds what the task changed."""
    usage: Lenient[WrittenUsage] = None
    cost_usd: Cost = None
    total_cost_usd: Cost = None
    model: Lenient[Text] = None


def read_outcome(data: bytes | None, exit_code: int, *, required: bool = False) -> Outcome:
    """`required` is for agents, whose clean exit proves nothing."""
    data = (data or b"").removeprefix(b"\xef\xbb\xbf").strip()
    if not data:
        if exit_code != 0:
            return Outcome(status="failed", why=f"exited with {exit_code}")
        if required:
            return Outcome(status="failed", why="ended without writing a result file")
        return Outcome(status="done")
    try:
        whole = _ESCAPES.sub(lambda escape: escape[1] or rb"\ufffd", data)
        return _outcome(ResultFile.model_validate_json(whole))
    except ValidationError as error:
        return Outcome(status="failed", why=f"wrote a result file that {_fault(error)}")


def _fault(error: ValidationError) -> str:
    detail = error.errors()[0]
    match detail["type"]:
        case "json_invalid":
            return f"is not valid JSON in UTF-8 ({detail['ctx']['error']})"
        case "missing":
            return "has no status"
        case "literal_error":
            return f"has the status {detail['input']!r:.40}, and not {detail['ctx']['expected']}"
    return "is not a JSON object"


def _outcome(result: ResultFile) -> Outcome:
    kept = [(entry.finding(), entry.same_as) for entry in result.findings if entry]
    action = result.suggested_action
    return Outcome(
        status=result.status,
        why="reported that it failed" if result.status == "failed" else "",
        concerns=result.concerns or "",
        question=result.question or "",
        verdict=result.verdict or "",
        suggestion=action.suggestion() if action else None,
        commit_message=result.commit_message or "",
        summary_ref=result.session_summary_ref or "",
        findings=tuple(finding for finding, _ in kept),
        same_as=tuple((finding.tag, earlier) for finding, earlier in kept if earlier),
        dropped=len(result.findings) - len(kept),
        usage=Usage(
            **(result.usage.model_dump(exclude_none=True) if result.usage else {}),
            cost_usd=result.total_cost_usd if result.cost_usd is None else result.cost_usd,
        ),
        model=result.model or "",
    )
