"""Reading what each shipped CLI prints: its usage, the jobs that it left, and why it gave up."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from kraftbot.chain.harnesses import LogFormat
from kraftbot.engine.outcomes import Usage
from kraftbot.tasks.agents.metering import Json, count, dig, parsed, with_cache

_JOBS_NAMED = 20
_JOB_LENGTH = 200


@dataclass(frozen=True)
class Transcript:
    usage: Usage = field(default_factory=Usage)
    jobs: tuple[str, ...] = ()
    """The commands that were still running when the turn ended."""
    error: str = ""
    out_of_budget: bool = False


def read(format: LogFormat | None, stdout: bytes) -> Transcript:
    if format is None:
        return Transcript()
    return _READERS[format]([event for line in stdout.splitlines() for event in parsed(line)])


def _claude(events: Sequence[Json]) -> Transcript:
    jobs: dict[str, object] = {}
    for event in events:
        task = str(event.get("task_id"))
        if event.get("type") == "result":
            break
        if event.get("subtype") == "task_started":
            jobs[task] = event.get("description")
        elif event.get("subtype") == "task_notification":
            jobs.pop(task, None)
    # It prints a further result for each job that ends, with the totals so far.
    result = _last(events, "result")
    models, cost = result.get("modelUsage"), result.get("total_cost_usd")
    used = sum(map(_claude_usage, models.values() if isinstance(models, dict) else ()), Usage())
    known = isinstance(cost, int | float) and 0 <= cost <= 10**9
    return Transcript(
        usage=used.but(cost_usd=cost if known else None),
        jobs=_named(jobs.values()),
        error=str(result.get("result") or result.get("errors")) if result.get("is_error") else "",
        out_of_budget=result.get("subtype") == "error_max_budget_usd",
    )


def _claude_usage(model: object) -> Usage:
    return Usage(
        input_tokens=count(model, "inputTokens"),
        output_tokens=count(model, "outputTokens"),
        cache_read_input_tokens=count(model, "cacheReadInputTokens"),
        cache_creation_input_tokens=count(model, "cacheCreationInputTokens"),
    )


def _codex(events: Sequence[Json]) -> Transcript:
    jobs: dict[str, object] = {}
    for event in events:
        item = str(dig(event, "item", "id"))
        if event.get("type") == "item.started" and dig(event, "item", "command"):
            jobs[item] = dig(event, "item", "command")
        elif event.get("type") == "item.completed":
            jobs.pop(item, None)
    usage = _last(events, "turn.completed").get("usage")
    keys = ("input_tokens", "output_tokens", "cached_input_tokens", "cache_write_input_tokens")
    return Transcript(
        usage=with_cache(*(count(usage, key) for key in keys)),
        jobs=_named(jobs.values()),
        error=str(dig(_last(events, "turn.failed"), "error", "message") or ""),
    )


def _gemini(events: Sequence[Json]) -> Transcript:
    result = _last(events, "result")
    keys = ("input_tokens", "output_tokens", "cached")
    return Transcript(
        usage=with_cache(*(count(result, "stats", key) for key in keys)),
        jobs=_named(_gemini_jobs(events)),
        error=str(dig(result, "error", "message") or ""),
    )


def _gemini_jobs(events: Sequence[Json]) -> Iterable[str]:
    """It never says that a job has ended, so only a later `kill` of its process counts."""
    commands: dict[str, str] = {}
    jobs: dict[str, str] = {}
    for event in events:
        call, command = str(event.get("tool_id")), str(dig(event, "parameters", "command"))
        if dig(event, "parameters", "is_background"):
            commands[call] = command
        elif call in commands and (pid := re.search(r"PID:? (\d+)", str(event.get("output")))):
            jobs[pid[1]] = commands[call]
        elif re.search(r"\bkill\b", command):
            killed = re.findall(r"\d+", command)
            jobs = {pid: job for pid, job in jobs.items() if pid not in killed}
    return jobs.values()


def _last(events: Sequence[Json], kind: str) -> Json:
    return next((event for event in reversed(events) if event.get("type") == kind), {})


def _named(jobs: Iterable[object]) -> tuple[str, ...]:
    return tuple(" ".join(str(job).split())[:_JOB_LENGTH] for job in jobs)[:_JOBS_NAMED]


_READERS: dict[LogFormat, Callable[[Sequence[Json]], Transcript]] = {
    "claude": _claude,
    "codex": _codex,
    "gemini": _gemini,
}
