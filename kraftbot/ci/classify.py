"""Why a CI job failed. When unsure it is the code, for a rerun could turn a real failure green."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from kraftbot.ci.findings import job_findings
from kraftbot.ci.lines import Line, file_of, output_lines
from kraftbot.ci.signs import Cause, Sign, shipped_signs
from kraftbot.engine.logtext import clip
from kraftbot.forges.protocol import Annotation, CiJob

__all__ = ["Cause", "Diagnosis", "classify", "job_findings"]

_BY_CONCLUSION: dict[str, Cause] = {
    "startup_failure": "neither",
    "action_required": "neither",
    "timed_out": "code",
}
_EXIT = re.compile(r"(?:Error: )?Process completed with exit code (-?\d{1,10})")
# A runner that shuts down interrupts, terminates and then kills its step.
_SIGNALLED = frozenset({130, 137, 143})


@dataclass(frozen=True)
class Diagnosis:
    cause: Cause
    evidence: str
    """The line that decided it. It is the job's own text, so untrusted."""
    rate_limited: bool = False
    """A rerun should wait."""
    once: bool = False
    """The job may have brought this on itself, so it earns a single rerun."""


@dataclass(frozen=True)
class _Testimony:
    """What a job said, without the aftermath that any failure has."""

    lines: Sequence[str]
    errors: Sequence[str]
    """Errors that name no file, as the runner's own do."""
    located: Sequence[str]
    """Errors in a file."""
    last_words: Sequence[str]
    exit_codes: frozenset[int]


def classify(job: CiJob, log: str, extra_patterns: Sequence[str] = ()) -> Diagnosis:
    """`log` is the failing step's. `extra_patterns` are a repository's signs of infrastructure."""
    if job.conclusion in _BY_CONCLUSION:
        return Diagnosis(_BY_CONCLUSION[job.conclusion], _conclusion(job))
    signs = (*shipped_signs().signs, *_own_signs(extra_patterns))
    said = _testimony(job, log)
    suggested = _first_sign(signs, said, job)
    if suggested and suggested.cause != "infrastructure":
        return suggested
    if failure := _real_failure(said):
        return Diagnosis("code", clip(failure))
    if suggested:
        doubt = _unexplained(said, signs)
        return Diagnosis("code", clip(doubt)) if doubt else suggested
    if job.conclusion == "cancelled":
        return Diagnosis("cancelled", _conclusion(job))
    return Diagnosis("code", clip([*said.errors, *said.last_words, _conclusion(job)][0]))


def _conclusion(job: CiJob) -> str:
    return f"The job ended as {job.conclusion}."


def _own_signs(phrases: Sequence[str]) -> list[Sign]:
    patterns = [f".*{re.escape(phrase.strip())}" for phrase in phrases if phrase.strip()]
    sign = {"cause": "infrastructure", "heard_from": "tool", "patterns": patterns}
    return [Sign.model_validate(sign)] if patterns else []


def _testimony(job: CiJob, log: str) -> _Testimony:
    failures = [each for each in job.annotations if each.level == "failure"]
    annotated = [Line(each.message, "error") for each in failures if not _is_in_code(each)]
    printed = output_lines(log)
    everything = [*annotated, *printed]
    output = _telling(printed)
    errors = _telling([line for line in everything if line.marker == "error"])
    exits = (_EXIT.match(line.words) for line in everything)
    return _Testimony(
        lines=output,
        errors=errors,
        located=[each.message or each.title or "?" for each in failures if _is_in_code(each)],
        last_words=(output or errors)[-1:],
        exit_codes=frozenset(int(match[1]) for match in exits if match),
    )


def _is_in_code(annotation: Annotation) -> bool:
    """What GitHub has against a workflow, it files under that workflow."""
    file = file_of(annotation)
    return file is not None and not file.startswith(".github/workflows/")


def _telling(lines: Sequence[Line]) -> list[str]:
    aftermath = shipped_signs().aftermath
    return [line.words for line in lines if line.words and not aftermath.match(line.words)]


def _first_sign(signs: Sequence[Sign], said: _Testimony, job: CiJob) -> Diagnosis | None:
    for sign in signs:
        for line in _credible(sign, said, job):
            if sign.patterns.match(line):
                return Diagnosis(sign.cause, clip(line), sign.rate_limited, sign.once)
    return None


def _credible(sign: Sign, said: _Testimony, job: CiJob) -> Sequence[str]:
    """The lines in which this sign would mean what it says."""
    if sign.heard_from == "tool":
        # What a tool last said is not why it ended, if something else cut it short.
        cut_short = job.conclusion == "cancelled" or said.exit_codes & _SIGNALLED
        return () if cut_short else said.last_words
    if sign.cause == "code" or (sign.cause == "superseded" and job.conclusion == "cancelled"):
        return said.errors
    # A process that chose its exit code had a working runner, and may have written the error.
    if said.exit_codes - _SIGNALLED:
        return ()
    if sign.heard_from == "setup":
        return () if said.exit_codes else [*said.last_words, *said.errors]
    return said.errors


def _real_failure(said: _Testimony) -> str | None:
    failures = filter(shipped_signs().failures.match, [*said.errors, *said.lines])
    return said.located[0] if said.located else next(failures, None)


def _unexplained(said: _Testimony, signs: Sequence[Sign]) -> str | None:
    """An error or a complaint that is no sign of infrastructure."""
    known = [sign.patterns for sign in signs if sign.cause == "infrastructure"]
    doubts = [*said.errors, *filter(shipped_signs().complaints.match, said.lines)]
    return next((line for line in doubts if not any(sign.match(line) for sign in known)), None)
