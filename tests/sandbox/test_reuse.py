"""A workspace's next task may get the sandbox of the one before, and must not be able to tell."""

import asyncio
import contextlib
import os
from pathlib import Path

import pytest

from kraftbot.sandbox import cells
from kraftbot.sandbox.protocol import Limits
from tests.support.sandbox import processes_with, run, sh

KINDS = ("bubblewrap", "docker")
# Names the sandbox: when its first process started, and its namespace.
WHICH = "cut -d' ' -f22 /proc/1/stat; readlink /proc/self/ns/pid"
TRACES = {
    "a connection": "s = socket.create_server(('', 0)); socket.create_connection(s.getsockname())",
    "shared memory": "open('/dev/shm/left', 'w')",
    "a limit": "resource.prlimit(1, resource.RLIMIT_NOFILE, (99, 99))",
    "a priority": "os.setpriority(os.PRIO_PROCESS, 1, 19)",
}


@pytest.fixture(autouse=True)
def patient(settings, monkeypatch):
    monkeypatch.setattr(cells, "IDLE_SECONDS", 60)
    # This checkout may be under /tmp, and then its programs would rule out all reuse.
    folders = [folder for folder in os.get_exec_path() if not folder.startswith("/tmp/")]
    monkeypatch.setenv("PATH", ":".join(folders))


async def test_the_next_task_finds_no_process_file_or_variable(workspace, nap):
    litter = f"(sleep {nap} &); mkdir -p /tmp/a/b; chmod 0 /tmp/a /tmp; : > $KRAFT_RESULT_PATH"
    first = await sh(workspace, f"{litter}; {WHICH}", env={"SECRET": "x"}, files={"note": b"x"})
    assert not processes_with(nap)

    look = "touch /tmp/new; rm /tmp/new; find /tmp /kraft/inputs /kraft/result -mindepth 1"
    second = await run(workspace, "sh", "-ec", f'{look}; printf %s "$SECRET"; {WHICH}')

    assert (second.stdout, second.exit.result) == (first, None)


async def test_a_task_cannot_reach_into_the_launcher(workspace):
    for door in ("mem", "environ", "fd/0"):
        ran = await run(workspace, "sh", "-c", f": < /proc/1/{door}")
        assert "Permission denied" in ran.stderr


async def test_a_sandbox_with_a_trace_or_other_limits_is_not_used_again(workspace):
    used = [
        await sh(workspace, f'python3 -Sc "import os, resource, socket; {trace}"; {WHICH}')
        for trace in TRACES.values()
    ]
    used += [await sh(workspace, WHICH), await sh(workspace, WHICH, limits=Limits(processes=99))]

    assert len(set(used)) == len(used)


async def test_a_device_that_a_task_locked_opens_for_the_next(workspace):
    device = Path("/dev/full").stat()
    hosts_own = f'[ "$(stat -c %d:%i /dev/full)" = {device.st_dev}:{device.st_ino} ]'
    await sh(workspace, f"{hosts_own} || chmod 444 /dev/full || true")
    assert await sh(workspace, ": > /dev/full; echo open") == "open\n"


async def test_a_sandbox_serves_one_workspace(sandbox, checked_out):
    used = [await sh(await checked_out(sandbox, name), WHICH) for name in ("one", "two")]
    await sandbox.discard("one")
    used.append(await sh(await checked_out(sandbox, "one"), f"test -f a.txt; {WHICH}"))

    assert len(set(used)) == len(used)


async def test_a_sandbox_that_no_task_comes_for_goes(workspace, tmp_path, monkeypatch):
    def launchers():
        mounts = (Path(f"/proc/{pid}/mountinfo") for pid in processes_with("launcher.pyc"))
        with contextlib.suppress(OSError):
            return [each for each in mounts if tmp_path.name in each.read_text()]
        return launchers()

    await sh(workspace, "true")
    assert launchers()

    monkeypatch.setattr(cells, "IDLE_SECONDS", 0)
    await sh(workspace, "true")

    async with asyncio.timeout(30):
        while launchers():
            await asyncio.sleep(0.01)
