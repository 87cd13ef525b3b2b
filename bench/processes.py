"""Starting the contenders, all in the same way, and seeing what they use."""

import asyncio
import contextlib
import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import aiohttp

from tests.support.postgres import free_port

TOOLS = Path(__file__).parents[1] / ".tools"
_PATIENCE_SECONDS = 120


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="bench-", ignore_cleanup_errors=True) as folder:
        yield Path(folder)


async def until(condition: Callable[[], Awaitable[object]], every: float = 0.05) -> None:
    async with asyncio.timeout(_PATIENCE_SECONDS):
        while not await condition():
            await asyncio.sleep(every)


async def run(
    *argv: str | Path, cwd: Path, env: Mapping[str, str] | None = None, ok: Collection[int] = (0,)
) -> str:
    """What it printed, on both streams."""
    process = await asyncio.create_subprocess_exec(
        *argv, cwd=cwd, env=_bare(cwd, env), stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    said = (await process.communicate())[0].decode(errors="replace")
    if process.returncode not in ok:
        raise RuntimeError(f"{argv} exited with {process.returncode}:\n{said[-2000:]}")
    return said


async def timed(work: Awaitable[object]) -> float:
    began = time.perf_counter()
    await work
    return time.perf_counter() - began


@dataclass(frozen=True)
class Server:
    pid: int
    url: str
    http: aiohttp.ClientSession
    ready_after: float

    def cpu_seconds(self, *, children: bool = False) -> float:
        """With `children`, also of the processes that it has run to their end."""
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return sum(map(int, fields[11 : 15 if children else 13])) / os.sysconf("SC_CLK_TCK")

    def memory(self, kind: str = "VmRSS") -> int:
        """Resident bytes, with those of its helper processes."""
        statuses = (Path(f"/proc/{pid}/status").read_text() for pid in _family(self.pid))
        return 1024 * sum(map(int, re.findall(rf"{kind}:\s+(\d+)", "".join(statuses))))


@contextlib.asynccontextmanager
async def serving(
    *argv: str | Path, folder: Path, env: Mapping[str, str], health: str
) -> AsyncIterator[Server]:
    """Run a server, once `health` answers. `{port}` in an argument or a variable is its port."""
    port, log = str(free_port()), folder / "server.log"
    url, began = f"http://127.0.0.1:{port}", time.perf_counter()
    with log.open("ab") as output:
        process = subprocess.Popen(
            [str(arg).replace("{port}", port) for arg in argv],
            env=_bare(folder, {name: text.replace("{port}", port) for name, text in env.items()}),
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            # As a daemon has. The kernel may share out the processor by session.
            start_new_session=True,
        )

    async def is_ready() -> bool:
        if process.poll() is not None:
            raise RuntimeError(f"{argv} ended:\n{log.read_text()[-2000:]}")
        with contextlib.suppress(aiohttp.ClientConnectionError):
            async with http.get(health):
                return True
        return False

    try:
        # Kraft hangs up after five idle seconds, and a request must not meet that moment.
        connector = aiohttp.TCPConnector(keepalive_timeout=2)
        async with aiohttp.ClientSession(url, connector=connector, raise_for_status=True) as http:
            await until(is_ready, every=0.01)
            yield Server(process.pid, url, http, time.perf_counter() - began)
    finally:
        for pid in _family(process.pid):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        process.wait()


def _bare(home: Path, env: Mapping[str, str] | None) -> dict[str, str]:
    """Nobody sees the keys or the settings of whoever runs this."""
    return {"PATH": f"/usr/local/bin:{os.defpath}", "HOME": str(home), **(env or {})}


def _family(pid: int) -> list[int]:
    family = [pid]
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            family += (p for child in children.read_text().split() for p in _family(int(child)))
    return family
