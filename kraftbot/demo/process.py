"""The real `kraftbot serve`, as a child process."""

import asyncio
import contextlib
import json
import os
import sys
from collections.abc import Mapping
from typing import Self

from kraftbot.errors import Misconfiguration

# The demo must neither spend the user's money nor touch their installation.
_NOT_INHERITED = ("KRAFT_", "ANTHROPIC_", "OPENAI_", "GEMINI_", "GOOGLE_")


class ServerProcess:
    def __init__(self, environment: Mapping[str, str]) -> None:
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(_NOT_INHERITED)}
        self._environment = {**inherited, "KRAFT_PORT": "0", **environment}
        self.url = ""
        self.log: list[str] = []

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.stop()

    async def start(self) -> None:
        """Returns once it listens. Raises `Misconfiguration` with what it said, if it will not."""
        self.process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "kraftbot", "serve"),
            env=self._environment,
            stdin=asyncio.subprocess.DEVNULL,
            stderr=asyncio.subprocess.PIPE,
            limit=2**20,
        )
        listening = asyncio.Event()
        self._reader = asyncio.create_task(self._read_log(listening))
        await listening.wait()
        if self._reader.done():
            await self.process.wait()
            raise Misconfiguration("".join(self.log[-20:]).strip())

    async def stop(self, *, kill: bool = False) -> int:
        with contextlib.suppress(ProcessLookupError):
            (self.process.kill if kill else self.process.terminate)()
        await self._reader
        return await self.process.wait()

    async def _read_log(self, listening: asyncio.Event) -> None:
        assert self.process.stderr
        async for line in self.process.stderr:
            self.log.append(line.decode(errors="replace"))
            if not listening.is_set() and b'"event": "listening"' in line:
                self.url = json.loads(line)["url"]
                listening.set()
        listening.set()
