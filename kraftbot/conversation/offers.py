"""A repair that was not pushed: suggestions where they apply byte for byte, else a patch."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from kraftbot.conversation import markdown as md
from kraftbot.conversation.placement import FORGE_CONTEXT
from kraftbot.engine.records import Offer
from kraftbot.forges.protocol import Inline
from kraftbot.git import diffs
from kraftbot.git.diffs import FileChange, Hunk
from kraftbot.git.mirror import Mirror, as_text
from kraftbot.redaction import redact

_MOST_SUGGESTIONS = 30
_SUGGESTION_LIMIT = 20_000
_WRAPPING = 1_000
_REGULAR_FILES = ("100644", "100755")
_LOST_IN_A_COMMENT = re.compile("[\r\0\ufffd\ufeff]")


@dataclass(frozen=True)
class Split:
    suggestions: Sequence[Inline] = ()
    rest: Sequence[FileChange] = ()
    """The files that suggestions cannot express. A file is all suggestions or all patch."""


async def split(mirror: Mirror, offer: Offer) -> Split:
    if any(commit.merge_base for commit in offer.commits):
        return Split()
    changes = await diffs.line_changes(mirror, offer.head, offer.commits[-1].sha)
    shown = await diffs.line_changes(
        mirror, offer.merge_base, offer.head, changes, context=FORGE_CONTEXT
    )
    edited = [change for change in changes.values() if _is_plain_edit(change, shown)]
    contents = await mirror.blobs({blob for c in edited for blob in (c.old_blob, c.blob)})
    suggestions: list[Inline] = []
    for change in edited:
        found = _suggest(change, shown[change.path], contents)
        if found and len(suggestions) + len(found) <= _MOST_SUGGESTIONS:
            suggestions += found
            del changes[change.path]
    return Split(suggestions, list(changes.values()))


def _is_plain_edit(change: FileChange, shown: Mapping[str, FileChange]) -> bool:
    same_file = (change.old_path, change.old_mode) == (change.path, change.mode)
    return (
        same_file and change.mode in _REGULAR_FILES and bool(change.hunks) and change.path in shown
    )


def _suggest(change: FileChange, shown: FileChange, contents: Mapping[str, bytes]) -> list[Inline]:
    """Nothing, unless suggestions can make the whole of this file's change."""
    before, after = (as_text(contents[blob]) for blob in (change.old_blob, change.blob))
    if _LOST_IN_A_COMMENT.search(before + after) or not before.endswith("\n"):
        return []
    lines = [f"{line}\n" for line in after.split("\n")[:-1]]
    suggestions = []
    for hunk in _with_a_line_to_replace(change.hunks):
        holder = shown.hunk_at(hunk.old.start)
        content = "".join(lines[hunk.new.start - 1 : hunk.new.stop - 1])
        is_exact = content != "\n" and redact(content) == content and after.endswith("\n")
        if not (
            holder and hunk.old[-1] in holder.new and is_exact and len(content) < _SUGGESTION_LIMIT
        ):
            return []
        body = md.exact_block("suggestion", content)
        suggestions.append(Inline(change.path, hunk.old[-1], body, start_line=hunk.old.start))
    return suggestions


def _with_a_line_to_replace(hunks: Sequence[Hunk]) -> list[Hunk]:
    """An insertion takes in the line before it, or after it at the top of a file."""
    widened: list[Hunk] = []
    for hunk in hunks:
        up = int(not hunk.old and hunk.old.start > 1)
        down = int(not hunk.old and not up)
        old, new = (range(side.start - up, side.stop + down) for side in (hunk.old, hunk.new))
        if widened and old.start < widened[-1].old.stop:
            last = widened.pop()
            old, new = range(last.old.start, old.stop), range(last.new.start, new.stop)
        widened.append(Hunk(old, new))
    return widened


def standing(offer: Offer) -> str:
    if offer.standing == "held":
        return "This repair held: the node's checks passed with it."
    if offer.standing == "untested":
        return "This repair is **not tested**: no test or CI has run on it."
    hint = " `/kraft push` puts them on the branch anyway." if offer.pushable else ""
    return f"These commits did not make the node pass, so they were not pushed.{hint}"


async def render(mirror: Mirror, offer: Offer, parts: Split, item_name: str, room: int) -> str:
    """The part of a note that presents the offer."""
    subjects = "\n".join(f"- {md.line(commit.subject)}" for commit in offer.commits[-20:])
    paragraphs = [standing(offer), subjects]
    if parts.suggestions:
        count = md.counted(len(parts.suggestions), "suggestion")
        paragraphs.append(f"The review has it as {count}; commit them together, in one batch.")
        if not parts.rest:
            return "\n\n".join(paragraphs)
    only = parts.rest if parts.suggestions else ()
    patch = await diffs.patch(mirror, offer.head, offer.commits[-1].sha, only)
    is_too_large = len(patch) + sum(map(len, paragraphs)) + _WRAPPING > room
    if is_too_large or redact(patch) != patch:
        why = "is too large for a comment" if is_too_large else "seems to hold a secret"
        command = md.code(f"kraftbot view patch {item_name}")
        paragraphs.append(f"The patch {why}. The operator can print it with {command}.")
    elif patch:
        title = "The rest, as a patch" if parts.suggestions else "The patch"
        paragraphs.append(
            md.folded(f"{title} for <code>git apply</code>", md.exact_block("diff", patch))
        )
    return "\n\n".join(paragraphs)
