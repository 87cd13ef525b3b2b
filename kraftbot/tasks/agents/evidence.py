"""What an agent is shown of the repository: the project's guidance, and the diffs."""

import posixpath
import re
from dataclasses import dataclass
from itertools import accumulate
from pathlib import PurePosixPath

from kraftbot.engine.effects import Call
from kraftbot.git.mirror import as_text
from kraftbot.tasks.step import Step

_GUIDANCE_FILES = ("AGENTS.md", "CLAUDE.md")
_GUIDANCE_ROOM = 48_000
_DIFF_ROOM = 100_000
_SINCE_ROOM = 40_000
_FILE_START = re.compile(r"^(?=diff --git )", re.MULTILINE)


@dataclass(frozen=True)
class Diff:
    whole: str
    shown: str
    """As many whole files as fit in a prompt."""
    left_out: tuple[str, ...]


@dataclass(frozen=True)
class Evidence:
    guidance: dict[str, str]
    diff: Diff
    since: Diff | None
    """What changed after this task last reviewed, if it has."""


async def gather(step: Step, call: Call) -> Evidence:
    changed = await step.changed_files()
    parts = await _parts(step, step.item.merge_base)
    since = None
    if step.job.role == "measure" and (last := await _last_reviewed(step, call)):
        # A rebase or a merge brings in the base's changes, which are not the pull request's.
        later = {path: part for path, part in (await _parts(step, last)).items() if path in parts}
        since = fitted(later, _SINCE_ROOM)
    return Evidence(await _guidance(step, changed), fitted(parts, _DIFF_ROOM), since)


async def note_reviewed(step: Step, call: Call) -> None:
    await step.blobs.put(_marker(step, call), step.job.commit.encode())


def fitted(parts: dict[str, str], room: int) -> Diff:
    """Small files first: the largest are the likeliest to be generated."""
    by_size = sorted(parts, key=lambda path: len(parts[path]))
    totals = accumulate(len(parts[path]) for path in by_size)
    fits = {path for path, total in zip(by_size, totals, strict=True) if total <= room}
    return Diff(
        whole="".join(parts.values()),
        shown="".join(part for path, part in parts.items() if path in fits),
        left_out=tuple(path for path in parts if path not in fits),
    )


async def _parts(step: Step, old: str) -> dict[str, str]:
    """Each changed file's diff, by its path."""
    options = ("-r", "--patch", "--find-renames", "--unified=5")
    patch = await step.mirror.git(
        "diff-tree", *options, old, step.job.commit, config={"core.quotePath": "false"}
    )
    parts: dict[str, str] = {}
    for part in _FILE_START.split(as_text(patch))[1:]:
        path = re.split(r' "?b/', part.partition("\n")[0])[-1].removesuffix('"')
        parts[path] = parts.get(path, "") + part
    return parts


async def _guidance(step: Step, changed: list[str]) -> dict[str, str]:
    """Of the root and each folder above a changed file."""
    # From the default branch, or a pull request could instruct its own reviewer.
    files = await step.mirror.files(step.item.fixed_plan.rules_sha, suffixes=_GUIDANCE_FILES)
    folders = {".", *(str(folder) for path in changed for folder in PurePosixPath(path).parents)}
    guidance: dict[str, str] = {}
    room = _GUIDANCE_ROOM
    for path in sorted(files, key=lambda path: (path.count("/"), path)):
        folder, name = posixpath.split(path)
        text = as_text(files[path]).strip()
        applies = name in _GUIDANCE_FILES and (folder or ".") in folders
        if applies and room > 0 and text not in guidance.values():
            guidance[path] = text if len(text) <= room else f"{text[:room]}… (cut)"
            room -= len(text)
    return guidance


async def _last_reviewed(step: Step, call: Call) -> str | None:
    """Not simply the last round's commit: a failed step before this one keeps it from running."""
    item, commit = step.item, as_text(await step.blobs.get(_marker(step, call)) or b"")
    # Without a round, the review was overtaken by a push and its findings were dropped.
    counted = item.run and any(past.sha == commit for past in item.record(item.run.node).rounds)
    is_usable = counted and commit != step.job.commit and await step.mirror.has(commit)
    return commit if is_usable else None


def _marker(step: Step, call: Call) -> str:
    return f"results/{step.item.key}-{call.path}.reviewed"
