"""GitHub's rules for lines: where a comment may go, how it follows a push, what it suggests."""

import io
import re
from collections.abc import Sequence

from kraftbot.demo.github.gitstore import Hunk
from kraftbot.demo.github.records import Note, Thread, invalid

_SUGGESTION = re.compile(
    r"^ {0,3}(?P<fence>(?P<mark>[`~])(?P=mark){2,})suggestion[ \t]*\n"
    r"(?P<lines>.*?)^ {0,3}(?P=fence)(?P=mark)*[ \t]*$",
    re.MULTILINE | re.DOTALL,
)


def check_place(note: Note, hunks: Sequence[Hunk]) -> None:
    sides = [hunk.old if note.side == "LEFT" else hunk.new for hunk in hunks]
    lines = next((side for side in sides if note.line in side), None)
    if lines is None:
        raise invalid("pull_request_review_thread.line must be part of the diff")
    if note.start_line is None:
        return
    if note.start_line >= note.line:
        raise invalid("pull_request_review_thread.start_line must precede the end line")
    if note.start_line not in lines:
        raise invalid("pull_request_review_thread.start_line must be part of the same hunk")


def follow(note: Note, hunks: Sequence[Hunk]) -> int | None:
    """Where the note's last line is after these context-free hunks, unless they touch it."""
    first, shift = note.start_line or note.line, 0
    for hunk in hunks:
        if hunk.old.stop <= first:
            shift += len(hunk.new) - len(hunk.old)
        elif hunk.old.start <= note.line:
            return None
    return note.line + shift


def suggestion(body: str) -> list[bytes] | None:
    """The lines of a comment's suggestion block, if it has one."""
    block = _SUGGESTION.search(body.replace("\r\n", "\n"))
    return block["lines"].encode().split(b"\n")[:-1] if block else None


def apply_suggestions(content: bytes, threads: Sequence[Thread]) -> bytes:
    """Replace whole lines. A block cannot change their endings, or add a final newline."""
    lines = io.BytesIO(content).readlines()
    ending = b"\r\n" if b"\r\n" in content else b"\n"
    untouched = len(lines)
    for thread in sorted(threads, key=lambda thread: thread.line or 0, reverse=True):
        suggested = suggestion(thread.body)
        if suggested is None or thread.note.side == "LEFT":
            raise invalid("The comment has no suggestion that can be applied")
        if thread.line is None:
            raise invalid("Outdated suggestions cannot be applied")
        if thread.line > untouched:
            raise invalid("Only one suggestion per line can be applied in a batch")
        untouched = (thread.start_line or thread.line) - 1
        lines[untouched : thread.line] = [line + ending for line in suggested]
    changed = b"".join(lines)
    return changed if content.endswith(b"\n") else changed.removesuffix(ending)
