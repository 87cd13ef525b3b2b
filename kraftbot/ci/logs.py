"""Cutting a job's log, of any size, down to an excerpt of the step that failed."""

import asyncio
import math
import re
from collections import deque
from collections.abc import AsyncIterator
from datetime import datetime

from kraftbot.ci.lines import TIMESTAMP, line_of, without_timestamps
from kraftbot.ci.signs import shipped_signs
from kraftbot.engine.logtext import plain_lines
from kraftbot.forges.protocol import CiJob

_BLOCK = 16 * 1024
_LONGEST_LINE = 4 * 1024
_HEAD, _MIDDLE, _TAIL = 16 * 1024, 16 * 1024, 96 * 1024
# The API gives a step's times in whole seconds, and not by the clock that stamps the log.
_SLACK = 1

_STEP_START = re.compile(
    rf"^(?P<time>{TIMESTAMP})?"
    r"(?:##\[group\]Run |(?P<chore>Post job cleanup|Cleaning up orphan|Complete job name: ))",
    re.MULTILINE,
)


async def read_log(chunks: AsyncIterator[bytes], job: CiJob) -> str:
    """The failing step's start and end, and the failures between them, without timestamps."""
    steps = _Steps(job.step_times)
    async for block in _blocks(chunks):
        steps.feed(block.decode("utf-8", errors="replace"))
        # Chunks that have already arrived are handed over without a pause.
        await asyncio.sleep(0)
    return steps.finish()


async def _blocks(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """Whole lines, a few at a time. An endless line loses its middle."""
    unfinished = b""
    async for chunk in chunks:
        for start in range(0, len(chunk), _BLOCK):
            block = unfinished + chunk[start : start + _BLOCK]
            lines, newline, unfinished = block.rpartition(b"\n")
            if len(unfinished) > _LONGEST_LINE:
                unfinished = unfinished[: _LONGEST_LINE // 2] + unfinished[-_LONGEST_LINE // 2 :]
            yield lines + newline
    if unfinished:
        yield unfinished + b"\n"


class _Excerpt:
    """The start and the end of a text, and the first failures from the part between them."""

    def __init__(self) -> None:
        self._head = ""
        self._middle = ""
        self._tail: deque[str] = deque()
        self._tail_size = 0

    def add(self, lines: str) -> None:
        if not self._tail:
            fits = lines.rfind("\n", 0, _HEAD - len(self._head)) + 1
            self._head, lines = self._head + lines[:fits], lines[fits:]
        if lines:
            self._tail.append(lines)
            self._tail_size += len(lines)
        while self._tail_size > _TAIL and len(self._tail) > 1:
            dropped = self._tail.popleft()
            self._tail_size -= len(dropped)
            if len(self._middle) < _MIDDLE:
                self._middle += _failures_in(dropped)

    def text(self) -> str:
        return "".join([self._head, self._middle, *self._tail])


def _failures_in(text: str) -> str:
    """Were these lost, a red test followed by a shutdown would read as a mere shutdown."""
    failures = shipped_signs().failures
    lines = ((text, line_of(text)) for text in dict.fromkeys(plain_lines(text)))
    return "".join(
        f"{text}\n" for text, line in lines if line.marker == "error" or failures.match(line.words)
    )


class _Steps:
    """Splits a log into steps, and keeps those most likely to be the one that failed.

    The failed step's times count for most, then having an error. Where several steps with errors
    fit equally well, all are kept, so that the classifier must account for each.
    """

    def __init__(self, times: tuple[float, float] | None) -> None:
        self._times = times
        self._kept = _Excerpt()
        self._kept_rank = (False, False, False, False)
        self._begin(-math.inf, is_chore=False)

    def feed(self, lines: str) -> None:
        position = 0
        for start in _STEP_START.finditer(lines):
            at = _seconds(start["time"])
            if not self._is_inside_failed_step(at):
                self._add(lines[position : start.start()])
                self._end(at)
                self._begin(at, is_chore=bool(start["chore"]))
                position = start.start()
        self._add(lines[position:])

    def finish(self) -> str:
        self._end(math.inf)
        return self._kept.text()

    def _begin(self, at: float, *, is_chore: bool) -> None:
        self._step = _Excerpt()
        self._began = at
        self._is_chore = is_chore
        self._has_error = False

    def _add(self, lines: str) -> None:
        self._step.add(without_timestamps(lines))
        self._has_error = self._has_error or "##[error]" in lines

    def _end(self, at: float) -> None:
        on_time = self._spans_failed_step(self._began, at)
        is_work = self._has_error or not self._is_chore
        # A failed step has an error, unless its runner was lost and the log just stops.
        looks_failed = self._has_error or (is_work and at == math.inf)
        rank = (on_time and looks_failed, self._has_error, is_work, on_time)
        if rank == self._kept_rank and self._has_error:
            self._kept.add(self._step.text())
        elif rank >= self._kept_rank:
            self._kept, self._kept_rank = self._step, rank

    def _is_inside_failed_step(self, at: float) -> bool:
        """A composite action's parts, and a script's own groups, look like steps too."""
        return self._times is not None and self._times[0] + _SLACK < at < self._times[1] - _SLACK

    def _spans_failed_step(self, began: float, ended: float) -> bool:
        if self._times is None:
            return False
        return began <= self._times[0] + _SLACK and ended >= self._times[1] - _SLACK


def _seconds(timestamp: str | None) -> float:
    """NaN, which is neither before nor after anything, if there is no telling."""
    try:
        return datetime.fromisoformat((timestamp or "").strip("\ufeff ")).timestamp() // 1
    except ValueError:
        return math.nan
