"""Tasks with no isolation at all, for `kraftbot run` on code that its user trusts."""

import contextlib
import os
import signal
import socket
import subprocess
from collections.abc import AsyncIterator
from pathlib import Path

from kraftbot.git.blocking import in_thread, uninterrupted
from kraftbot.git.children import finished
from kraftbot.sandbox.processes import MARK, end_marked, mark, marked
from kraftbot.sandbox.protocol import Exit, Paths
from kraftbot.sandbox.runner import Folders, Job, Running, Stdio, View, exited, not_started
from kraftbot.sandbox.serving import endpoint, serving
from kraftbot.sandbox.toolchains import toolchain_variables

_PROXIES = ("http_proxy", "https_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")


class Host:
    def __init__(self) -> None:
        self.env = toolchain_variables(os.environ)
        self._ports: dict[Path, int] = {}

    def view(self, folders: Folders) -> View:
        run = folders.run
        # Tasks share the machine's loopback, so each needs a port of its own.
        if run not in self._ports:
            with socket.create_server(("127.0.0.1", 0)) as probe:
                self._ports[run] = probe.getsockname()[1]
        paths = Paths(
            tree=str(folders.tree),
            home=str(folders.home),
            inputs=str(run / "inputs"),
            result=str(run / "result/result.json"),
            tools=str(run / "tools"),
            endpoint=f"http://127.0.0.1:{self._ports[run]}",
        )
        return View(paths, objects=str(folders.mirror / "objects"), tmp=str(run / "tmp"))

    @contextlib.asynccontextmanager
    async def start(self, job: Job, stdio: Stdio) -> AsyncIterator[Running]:
        command, run = job.command, job.folders.run
        for name, folder in command.tools.items():
            (run / "tools").mkdir(exist_ok=True)
            (run / "tools" / name).symlink_to(folder.resolve())
        async with contextlib.AsyncExitStack() as stack:
            if command.endpoint:
                listener = socket.create_server(("127.0.0.1", self._ports[run]))
                await stack.enter_async_context(serving(listener, endpoint(command.endpoint)))
            yield _spawn(job, stdio, stack)


def _spawn(job: Job, stdio: Stdio, stack: contextlib.AsyncExitStack) -> Running:
    own_mark = mark(job.folders)
    proxies = {k: os.environ[k] for k in _PROXIES if k in os.environ and job.command.network}
    try:
        process = subprocess.Popen(
            job.command.argv,
            cwd=job.cwd,
            env={**proxies, **job.env, MARK: own_mark},
            stdin=stdio[0],
            stdout=stdio[1],
            stderr=stdio[2],
            start_new_session=True,
        )
    except OSError as error:
        failure = not_started(job.command.argv[0], str(error.strerror))

        async def fail() -> Exit:
            return failure

        return Running(fail, list)

    async def wait() -> Exit:
        return exited(await finished(process))

    stack.push_async_callback(lambda: uninterrupted(_end(process, own_mark)))
    return Running(wait, lambda: marked(own_mark))


async def _end(process: subprocess.Popen[bytes], own_mark: str) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    await finished(process)
    # A daemon has left the group, but it keeps its environment.
    await in_thread(end_marked, own_mark)
