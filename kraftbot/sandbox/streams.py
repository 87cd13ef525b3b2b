"""A task's standard streams, as plain descriptors that any runner can hand over."""

import asyncio
import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from kraftbot.sandbox.protocol import Output

_CHUNK = 64 * 1024


def stdin_file(content: bytes, folder: Path) -> int:
    """A file and not a pipe, so that a task which never reads it holds nothing up. Blocks."""
    if not content:
        return os.open(os.devnull, os.O_RDONLY)
    with tempfile.TemporaryFile(dir=folder) as file:
        file.write(content)
        file.seek(0)
        return os.dup(file.fileno())


class Log:
    """Passes on what a task prints, up to a limit."""

    def __init__(self, output: Output, limit: int) -> None:
        self._output, self._room = output, limit
        self._loop = asyncio.get_running_loop()
        self.stopped = self._loop.create_future()
        """Done once the limit is passed. Holds the error, if `output` raised one."""

    @contextlib.contextmanager
    def pipe(self, *, stdout: bool) -> Iterator[int]:
        reader, writer = os.pipe()
        os.set_blocking(reader, False)
        self._loop.add_reader(reader, self._pass_on, reader, stdout)
        try:
            yield writer
            while self._pass_on(reader, stdout):
                pass
        finally:
            self._loop.remove_reader(reader)
            os.close(reader)
            os.close(writer)

    def _pass_on(self, reader: int, stdout: bool) -> bool:
        if self.stopped.done():
            self._loop.remove_reader(reader)
            return False
        try:
            chunk = os.read(reader, _CHUNK)
        except BlockingIOError:
            return False
        kept, self._room = chunk[: self._room], self._room - len(chunk)
        try:
            if kept:
                self._output(kept, stdout=stdout)
        except Exception as error:  # Raised again from `run`; here the loop would swallow it.
            self.stopped.set_exception(error)
            return False
        if self._room < 0:
            self.stopped.set_result(None)
        return True
