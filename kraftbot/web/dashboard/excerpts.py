"""A stretch of a task's log as plain, redacted text. A log is never read whole."""

import asyncio
from dataclasses import dataclass
from os.path import commonprefix

from kraftbot.engine.logtext import plain_lines
from kraftbot.redaction import redact
from kraftbot.store.blobs import Blobs, log_of

LENGTH = 128 * 1024
# Read on both sides, to find the ends of lines and any secret that a cut runs through.
_MARGIN = 8 * 1024


@dataclass(frozen=True)
class Excerpt:
    text: str
    start: int
    end: int
    has_more: bool


async def read(blobs: Blobs, session: str, start: int, *, growing: bool) -> Excerpt:
    offset = max(0, start - _MARGIN)
    data = await blobs.get(log_of(session), offset, LENGTH + 3 * _MARGIN) or b""
    return await asyncio.to_thread(_cut, data, offset, start - offset, growing)


async def read_tail(blobs: Blobs, session: str, length: int, *, growing: bool) -> Excerpt:
    start = max(0, (await blobs.size(log_of(session)) or 0) - length)
    return await read(blobs, session, start, growing=growing)


def _cut(data: bytes, offset: int, wanted: int, growing: bool) -> Excerpt:
    start, end = _line_start(data, wanted), _line_start(data, wanted + LENGTH)
    has_more = end < len(data)
    if growing and not has_more:
        # The last line may be half a secret, whose other half is not written yet.
        end = max(start, data.rfind(b"\n") + 1)
    whole = _plain(data)

    def place(position: int) -> int:
        """Where a position in `data` lies in `whole`, or else where its secret's mask begins."""
        before = _plain(data[:position])
        if not whole.startswith(before):
            before = commonprefix([before, whole])  # noqa: RUF071
        return len(before)

    text = whole[place(start) : len(whole) if end == len(data) else place(end)]
    return Excerpt(text, offset + start, offset + end, has_more)


def _line_start(data: bytes, position: int) -> int:
    """The first at or after `position`, unless the line there is very long."""
    if position == 0 or position >= len(data):
        return min(position, len(data))
    return data.find(b"\n", position - 1, position + _MARGIN // 2) + 1 or position


def _plain(data: bytes) -> str:
    return redact("\n".join(plain_lines(data.decode(errors="replace"))))
