"""How an agent is asked to write its result file, and what it says that it did not review."""

from collections.abc import Iterator, Sequence

from kraftbot.chain.tasks import AgentTask
from kraftbot.engine.outcomes import Role
from kraftbot.sandbox.protocol import Paths
from kraftbot.tasks.agents.metering import parsed

SUMMARY_FILE = "kraft-session-summary.md"

_PATHS_NAMED = 10
_STATUS = (
    '- `status`: "done"; "done_with_concerns" if you finished but doubt the result, with why in '
    '`concerns`; "failed" if you could not finish, with why in `concerns`; or "needs_context" if '
    "only a maintainer can tell you what you need, with all your questions in `question`."
)
_FINDINGS = (
    "- `findings`: a list, empty if there are none. A review that finds defects is still "
    '"done". Each is an object with `severity` ("critical", "important" or "minor"), `message`, '
    '`source_plugin` (always "{source}"), `file` (from the repository\'s root), `line` (a number, '
    "in the checkout) and, if it restates an earlier finding, that one's tag in `same_as`."
)
_UNREVIEWED = (
    "- `unreviewed`: the paths of the changed files whose changes you did not read, or an empty "
    "list. The maintainers are shown it, so leave none out."
)
_COMMIT = (
    "- `commit_message`, if you changed files: an imperative subject of at most 60 characters "
    "that says what you changed, then a blank line and the reason."
)
_SUMMARY = (
    '- `session_summary_ref`: "{file}". Write that file at the repository\'s root: the cause, '
    "what you changed, what you ran, and what you tried in vain. The next repair reads it, and "
    "it is never committed."
)
_VERDICT = "- `verdict`: one of {verdicts}, with your reasoning in `concerns`."
_SUGGESTION = (
    '- `suggested_action`, with "failed": an object with `action` ("retry", "skip" or "abandon") '
    "and a `reason` of one sentence."
)
_USAGE = (
    "- `usage` (with `input_tokens`, `output_tokens`, `cache_read_input_tokens` and "
    "`cache_creation_input_tokens`), `cost_usd` and `model`, as far as your tools tell you. Leave "
    "out what you do not know; never guess."
)
_FIELDS: dict[Role, tuple[str, ...]] = {
    "repair": (_COMMIT, _SUMMARY.format(file=SUMMARY_FILE), _SUGGESTION),
    "judge": (_VERDICT.format(verdicts='"continue", "stop_needs_human" and "stop_downgrade"'),),
    "recovery": (_COMMIT, _SUGGESTION),
    "escalation": (_COMMIT, _SUGGESTION),
    "gate_review": (
        _VERDICT.format(verdicts='"approve", "reject", "fixed" and "undecided"'),
        _COMMIT,
    ),
}


def instructions(role: Role, task: AgentTask, paths: Paths, *, asks_usage: bool) -> Iterator[str]:
    measures = (_FINDINGS.format(source=task.skill or task.id), _UNREVIEWED)
    fields = _FIELDS.get(role, (*measures, *([_COMMIT] if task.commits else [])))
    yield "# The result file"
    yield (
        f"Before you end, write one JSON object to {paths.result} ($KRAFT_RESULT_PATH). It is "
        "all that kraftbot reads: without it the task fails, whatever you did. Its keys:"
    )
    yield "\n".join([_STATUS, *fields, *([_USAGE] if asks_usage else [])])


def unreviewed(result: bytes | None) -> list[str] | None:
    """None if the agent did not say."""
    said = next(iter(parsed(result or b"")), {}).get("unreviewed")
    return [path for path in said if isinstance(path, str)] if isinstance(said, list) else None


def coverage_remarks(skipped: Sequence[str] | None, left_out: Sequence[str]) -> Iterator[str]:
    if left_out:
        handed = f"The diff was too large for its prompt, so it got {_named(left_out)} in a file."
        yield f"{handed} They may have gone unreviewed." if skipped is None else handed
    if skipped:
        yield f"It did not review {_named(skipped)}."


def _named(paths: Sequence[str]) -> str:
    more = f" and {len(paths) - _PATHS_NAMED} more" if len(paths) > _PATHS_NAMED else ""
    return ", ".join(path[:200] for path in paths[:_PATHS_NAMED]) + more
