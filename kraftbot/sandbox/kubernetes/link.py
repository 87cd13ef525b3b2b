"""Calls in both directions over one stream of bytes, as a line of JSON each."""

import asyncio
import base64
import contextlib
import itertools
import json
from collections.abc import Awaitable, Callable
from typing import Any

from kraftbot.errors import MayRecur, Unavailable
from kraftbot.git.blocking import uninterrupted
from kraftbot.sandbox.processes import end
from kraftbot.sandbox.protocol import MIB, SandboxMissing, UnsafePath

LONGEST_LINE = 128 * MIB
CHUNK = 256 * 1024
"""How much of a file or a connection to send at once, so that other calls get their turn."""

_BEAT_SECONDS = 5
_SILENCE_SECONDS = 30
_BYTES = "\0bytes"

Handler = Callable[..., Awaitable[Any]]


class RemoteError(Exception):
    """The other end failed in a way that callers do not tell apart."""


class NotStarted(Unavailable):
    """A task's pod never got as far as its command, so the task cannot be the cause."""


_PASSED_ON = {
    kind.__name__: kind for kind in (Unavailable, MayRecur, NotStarted, UnsafePath, SandboxMissing)
}


class Link:
    """Calls start in the order in which they were made, and then run side by side."""

    def __init__(self, reader: asyncio.StreamReader, write: Callable[[bytes], None]) -> None:
        self._reader, self._write = reader, write
        self._handlers: dict[str, Handler] = {}
        self._ids = itertools.count()
        self._answers: dict[int, asyncio.Future[list[Any]]] = {}
        self._working: dict[int, asyncio.Task[Any]] = {}
        self.lost = False

    def offer(self, *handlers: Handler) -> None:
        """Let the other end call these, by their names."""
        self._handlers |= {handler.__name__: handler for handler in handlers}

    def tell(self, name: str, *args: object) -> int:
        """Call, and want no answer."""
        id = next(self._ids)
        self._send("call", id, name, args)
        return id

    async def call(self, name: str, *args: object) -> Any:
        """Cancelling this cancels the handler, and waits until that has ended."""
        if self.lost:
            raise _lost()
        id = self.tell(name, *args)
        answer = self._answers[id] = asyncio.get_running_loop().create_future()
        try:
            error, value = await asyncio.shield(answer)
        except asyncio.CancelledError:
            self._send("cancel", id)
            await uninterrupted(answer)
            raise
        if error:
            raise _PASSED_ON.get(error, RemoteError)(value)
        return value

    async def serve(self, on_message: Callable[[], None] = lambda: None) -> None:
        """Until the stream ends, falls silent or is garbled. No handler outlives this."""
        beating = asyncio.create_task(self._beat())
        try:
            with contextlib.suppress(OSError, ValueError):
                while line := await self._next_line():
                    on_message()
                    self._take(json.loads(line, object_hook=_decode))
        finally:
            self.lost = True
            for answer in self._answers.values():
                answer.set_result(_failure(_lost()))
            await end(beating, *self._working.values())

    async def _next_line(self) -> bytes:
        async with asyncio.timeout(_SILENCE_SECONDS):
            return await self._reader.readline()

    async def _beat(self) -> None:
        while True:
            await asyncio.sleep(_BEAT_SECONDS)
            self._send("beat")

    def _take(self, message: object) -> None:
        match message:
            case ["call", int(id), str(name), list(args)]:
                self._working[id] = asyncio.create_task(self._handle(name, args))
                self._working[id].add_done_callback(lambda _: self._answer(id))
            case ["cancel", int(id)] if id in self._working:
                self._working[id].cancel()
            case ["answer", int(id), error, value] if id in self._answers:
                self._answers.pop(id).set_result([error, value])

    async def _handle(self, name: str, args: list[object]) -> Any:
        return await self._handlers[name](*args)

    def _answer(self, id: int) -> None:
        work = self._working.pop(id)
        error = Unavailable("The call was cancelled.") if work.cancelled() else work.exception()
        self._send("answer", id, *(_failure(error) if error else [None, work.result()]))

    def _send(self, *message: object) -> None:
        if not self.lost:
            self._write(json.dumps(message, default=_encode).encode() + b"\n")


def _lost() -> Unavailable:
    return MayRecur("The link to the workspace's pod was lost.")


def _failure(error: BaseException) -> list[str]:
    kind = type(error).__name__
    return [kind, str(error) if kind in _PASSED_ON else f"{kind}: {error}"]


def _encode(data: bytes) -> dict[str, str]:
    return {_BYTES: base64.b64encode(data).decode()}


def _decode(found: dict[str, Any]) -> object:
    return base64.b64decode(found[_BYTES]) if _BYTES in found else found
