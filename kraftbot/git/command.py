"""Running git on the host, under no configuration but our own."""

import asyncio
import contextlib
import os
import signal
import subprocess
import tempfile
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from kraftbot.git.blocking import uninterrupted
from kraftbot.git.children import finished, read_all

_INHERITED = ("PATH", "SSL_CERT_FILE", "SSL_CERT_DIR", "GIT_SSL_CAINFO", "TMPDIR")
_PROXIES = ("http_proxy", "https_proxy", "no_proxy", "HTTPS_PROXY", "NO_PROXY")
_FIXED = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "LC_ALL": "C",
}


@dataclass(frozen=True)
class Remote:
    url: str
    authorization: str | None = field(default=None, repr=False)
    """An HTTP Authorization value. It travels in git's environment, never in its arguments."""


class GitError(Exception):
    def __init__(self, verb: str, code: int, stdout: bytes, stderr: bytes) -> None:
        self.code, self.stdout = code, stdout
        self.stderr = stderr.decode(errors="replace").strip()
        super().__init__(f"git {verb} failed: {self.stderr}")


async def git(
    git_dir: Path,
    *args: str,
    cwd: Path | None = None,
    stdin: bytes | None = None,
    env: Mapping[str, str] | None = None,
    config: Mapping[str, str] | None = None,
    ok: Collection[int] = (0,),
) -> bytes:
    """Run git on `git_dir` and return what it printed. Cancelling kills it."""
    with _as_file(stdin) as source:
        process = subprocess.Popen(
            ["git", *args],
            cwd=cwd,
            env={**_environment(config or {}), "GIT_DIR": str(git_dir), **(env or {})},
            stdin=source,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
    stdout, stderr, code = await _outcome(process)
    if code not in ok:
        raise GitError(args[0], code, stdout, stderr)
    return stdout


async def _outcome(process: subprocess.Popen[bytes]) -> tuple[bytes, bytes, int]:
    assert process.stdout
    assert process.stderr
    with process.stdout, process.stderr:
        try:
            stdout, stderr = await asyncio.gather(
                read_all(process.stdout), read_all(process.stderr)
            )
            return stdout, stderr, await finished(process)
        except asyncio.CancelledError:
            # SIGTERM, so that git removes its lock files.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)
            await uninterrupted(finished(process))
            raise


@contextlib.contextmanager
def _as_file(data: bytes | None) -> Iterator[int]:
    """Not a pipe, since writing to one fails if git ends without reading it."""
    if not data:
        yield subprocess.DEVNULL
        return
    with tempfile.TemporaryFile() as file:
        file.write(data)
        file.seek(0)
        yield file.fileno()


def _environment(config: Mapping[str, str]) -> dict[str, str]:
    env = {name: os.environ[name] for name in _INHERITED + _PROXIES if name in os.environ}
    settings = {"core.hooksPath": os.devnull, "gc.auto": "0", **config}
    for index, (key, value) in enumerate(settings.items()):
        env[f"GIT_CONFIG_KEY_{index}"] = key
        env[f"GIT_CONFIG_VALUE_{index}"] = value
    return {**env, **_FIXED, "GIT_CONFIG_COUNT": str(len(settings))}
