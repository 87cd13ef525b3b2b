"""Finding the line of the pull request's diff on which a finding can be shown, if there is one."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from kraftbot.engine.records import Tracked
from kraftbot.git import diffs
from kraftbot.git.mirror import Mirror

FORGE_CONTEXT = 3
"""The unchanged lines that a forge shows around a change, and lets us comment on."""


@dataclass(frozen=True)
class Anchor:
    commit: str
    path: str
    line: int


async def anchors(mirror: Mirror, findings: Iterable[Tracked]) -> dict[str, Anchor]:
    """By tag. Each finding is anchored at the first of its occurrences that can be."""
    groups = defaultdict(list)
    for tracked in findings:
        groups[tracked.merge_base, tracked.head, tracked.measured].append(tracked)
    found: dict[str, Anchor] = {}
    for commits, group in groups.items():
        if all([await mirror.has(commit) for commit in commits]):
            found |= await _anchors(mirror, group, *commits)
    return found


async def _anchors(
    mirror: Mirror, group: Sequence[Tracked], merge_base: str, head: str, measured: str
) -> dict[str, Anchor]:
    spots = [
        (f.tag, f.file, f.line) for each in group for f in each.occurrences if f.file and f.line
    ]
    if spots and measured != head:
        moves = await diffs.line_changes(mirror, head, measured, {path for _, path, _ in spots})
        on_head = (
            (tag, moves[path].old_path, moves[path].old_line(line))
            if path in moves
            else (tag, path, line)
            for tag, path, line in spots
        )
        spots = [(tag, path, line) for tag, path, line in on_head if line]
    if not spots:
        return {}
    paths = {path for _, path, _ in spots}
    shown = await diffs.line_changes(mirror, merge_base, head, paths, context=FORGE_CONTEXT)
    return {
        tag: Anchor(head, path, line)
        for tag, path, line in reversed(spots)
        if path in shown and shown[path].hunk_at(line)
    }
