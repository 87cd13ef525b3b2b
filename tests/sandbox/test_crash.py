"""A server that is killed in the middle of a repair, and started again."""

import asyncio
import pickle
import sys

from tests.support.sandbox import processes_with, sh

KINDS = ("host", "bubblewrap", "docker", "podman", "kubernetes")
SERVER = """
import asyncio, os, pickle, sys
from kraftbot.sandbox.choose import open_sandbox
from kraftbot.sandbox.protocol import Command, WorkspaceSpec

async def main(settings, mirror, commit, script):
    workspace = await (await open_sandbox(settings)).open(WorkspaceSpec("one", mirror))
    await workspace.checkout(commit)
    await workspace.begin_change()
    await workspace.run("s", Command(["sh", "-c", script]), lambda said, stdout: os.write(1, said))

asyncio.run(main(*pickle.load(sys.stdin.buffer)))
"""


async def test_nothing_is_left(settings, new_sandbox, checked_out, engine, mirror, commit, nap):
    pipe = asyncio.subprocess.PIPE
    server = await asyncio.create_subprocess_exec(
        sys.executable, "-c", SERVER, stdin=pipe, stdout=pipe
    )
    script = f"echo half | tee a.txt new.txt > $KRAFT_RESULT_PATH; sleep {nap} & echo; wait"
    server.stdin.write(pickle.dumps((settings, mirror.path, commit, script)))
    try:
        assert await asyncio.wait_for(server.stdout.readline(), 30) == b"\n"
        assert processes_with(nap)
    finally:
        server.kill()
        await server.wait()

    sandbox = await new_sandbox()
    # A replica that starts leaves the cluster's tasks alone, until it takes their workspace.
    if settings.name == "kubernetes":
        await checked_out(sandbox)
    assert processes_with(nap) == []
    if engine:
        assert engine.request("GET", "/containers/json?all=1").strip() == b"[]"
    script = "git status --short; test ! -e $KRAFT_RESULT_PATH"
    assert await sh(await checked_out(sandbox), script, session="s") == ""
