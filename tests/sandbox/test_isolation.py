"""The trust rules, under every sandbox that isolates."""

import asyncio
import socket

import pytest

from kraftbot.sandbox.protocol import MIB, Ending, Limits
from tests.support.sandbox import processes_with, run, sh, started


async def test_a_task_sees_nothing_of_the_server_or_of_other_tasks(
    sandbox, workspace, checked_out, tmp_path, nap
):
    (tmp_path / "kraft/key.pem").write_text("hunter2")
    await sh(await checked_out(sandbox, "other"), "echo hunter2 | tee a.txt ~/note")
    sibling = await started(workspace, f"echo hunter2 | tee $KRAFT_RESULT_PATH /tmp/x; sleep {nap}")
    script = f"""
        grep -rl hunter2 . ~ /tmp/x /dev/shm $(dirname $KRAFT_RESULT_PATH)
        ls -d {tmp_path}/kraft /etc/shadow; grep -l 'sleep.{nap[:-1]}[0-9]' /proc/*/cmdline; true
    """
    assert (await run(workspace, "sh", "-c", script)).stdout == ""
    sibling.cancel()
    await asyncio.wait([sibling])


async def test_a_task_has_no_privileges_and_writes_only_its_own_folders(workspace, tmp_path):
    paths = workspace.paths("s")
    script = f"""
        grep -E 'CapEff|NoNewPrivs' /proc/self/status
        for path in / /usr /etc /proc/sys/kernel/core_pattern {paths.inputs} {paths.tools}/cli \
            $(cat .git/objects/info/alternates) . ~ /tmp /dev/shm; do
          if [ -w $path ]; then echo $path; fi
        done
    """
    (tmp_path / "cli").mkdir()
    printed = await sh(workspace, script, session="s", tools={"cli": tmp_path / "cli"})
    privileges = ["CapEff:", "0" * 16, "NoNewPrivs:", "1"]
    assert printed.split() == [*privileges, ".", paths.home, "/tmp", "/dev/shm"]


async def test_a_task_has_a_loopback_of_its_own(workspace):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = server.getsockname()
        script = f"import socket; print(socket.socket().connect_ex({address}) != 0)"
        script += f"; socket.create_server({address})"
        ran = await run(workspace, "python3", "-c", script)
    assert (ran.stdout, ran.exit.code) == ("True\n", 0)


# Each is bounded, should its limit fail to hold.
@pytest.mark.parametrize(
    ("named", "limits", "script"),
    [
        pytest.param(
            "memory",
            {"memory_bytes": 64 * MIB},
            "python3 -c 'import time; a = b\"x\" * 2**27; time.sleep(20)'",
            id="memory",
        ),
        pytest.param(
            "processes",
            {"processes": 16},
            "for i in $(seq 24); do sleep {nap} & done; wait",
            id="processes",
        ),
        pytest.param(
            "disk",
            {"disk_bytes": 8 * MIB},
            "for f in ~/big /tmp/big big; do head -c 4000000 /dev/zero > $f; done; sleep {nap}",
            id="disk",
        ),
        pytest.param("log", {"log_bytes": MIB}, "yes | head -c 9000000; sleep {nap}", id="log"),
    ],
)
async def test_a_greedy_task_loses_only_itself(workspace, nap, named, limits, script):
    script = script.format(nap=nap)
    ran = await run(workspace, "sh", "-c", script, limits=Limits(seconds=20, **limits))
    assert ran.exit.ending is Ending.OVER_LIMIT
    assert named in ran.exit.why
    assert len(ran.stdout) <= MIB
    assert processes_with(nap) == []
    assert await workspace.read("big", 10) is None
    assert await workspace.read("a.txt", 10) == b"one\n"


async def test_reserved_and_shared_memory_is_not_held_against_a_task(workspace):
    script = """if True:
        import mmap, os, time
        reserved = mmap.mmap(-1, 2**32, flags=mmap.MAP_PRIVATE, prot=0)
        shared = b"x" * 2**25
        os.fork(); os.fork(); time.sleep(0.3)
    """
    ran = await run(workspace, "python3", "-c", script, limits=Limits(memory_bytes=96 * MIB))
    assert ran.exit.code == 0


async def test_only_a_filling_workspace_writes_the_shared_cache(sandbox, checked_out):
    write = "mkdir -p $PIP_CACHE_DIR; echo {} > $PIP_CACHE_DIR/six"
    read = "cat $PIP_CACHE_DIR/six"
    await sh(await checked_out(sandbox, "base", cache="r", fills_cache=True), write.format("good"))
    first = await checked_out(sandbox, "first", cache="r")
    assert await sh(first, f"{read}; {write.format('bad')}") == "good\n"
    reopened = await checked_out(sandbox, "first", cache="r", fills_cache=True)
    await sh(reopened, write.format("worse"))
    assert await sh(await checked_out(sandbox, "second", cache="r"), read) == "good\n"
    assert await sh(await checked_out(sandbox, "third", cache="other"), "ls -A ~") == ""
