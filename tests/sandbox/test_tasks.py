"""What a task gets and gives, under every sandbox."""

import asyncio

import aiohttp.web
import pytest

from kraftbot.errors import Unavailable
from kraftbot.sandbox.protocol import RESULT_LIMIT, Command, Ending, Exit, Limits, UnsafePath
from tests.support.sandbox import processes_with, run, sh, started

KINDS = ("host", "bubblewrap", "docker", "podman", "kubernetes")


async def test_a_task_takes_input_and_gives_output(workspace):
    paths = workspace.paths("s")
    script = f"""
        cat - b.txt {paths.inputs}/context.json; echo "$GREETING" > /dev/stderr
        echo done > $KRAFT_RESULT_PATH.new; mv $KRAFT_RESULT_PATH.new {paths.result}; exit 127
    """
    ran = await run(
        *(workspace, "sh", "-c", script),
        session="s",
        cwd="src",
        env={"GREETING": "héllo"},
        files={"context.json": b"{}"},
        stdin=b"in\n" * 50_000,
    )
    assert ran.exit == Exit(Ending.EXITED, code=127, result=b"done\n")
    assert ran.stdout == "in\n" * 50_000 + "two\n{}"
    assert ran.stderr == "héllo\n"


async def test_the_environment_is_clean(new_sandbox, checked_out, monkeypatch):
    monkeypatch.setenv("KRAFT_GITEA_TOKEN", "hunter2")
    workspace = await checked_out(await new_sandbox())
    printed = (await run(workspace, "env", session="s")).stdout
    env, paths = dict(line.split("=", 1) for line in printed.splitlines()), workspace.paths("s")
    assert "hunter2" not in printed
    assert (env["CI"], env["HOME"]) == ("true", paths.home)
    assert env["PATH"].startswith(f"{paths.tree}/.venv/bin:{paths.tree}/node_modules/.bin:")


async def test_home_and_a_venv_last_but_tmp_and_the_result_do_not(new_sandbox, checked_out):
    first = await new_sandbox()
    script = "python3 -m venv --without-pip .venv; touch ~/kept $TMPDIR/lost $KRAFT_RESULT_PATH"
    await sh(await checked_out(first), script, session="s")
    await first.close()
    workspace = await checked_out(await new_sandbox())
    script = "ls ~; ls $TMPDIR/lost; python -c 'import sys; print(sys.prefix)'"
    ran = await run(workspace, "sh", "-c", script, session="s")
    assert ran.stdout == f"kept\n{workspace.paths('s').tree}/.venv\n"
    assert ran.exit.result is None


async def test_what_cannot_start_is_told_from_what_fails(workspace):
    cases = {
        "no-such-program": {"argv": ["no-such-program"]},
        "./a.txt": {"argv": ["./a.txt"]},
        "nowhere": {"argv": ["true"], "cwd": "nowhere"},
        "../..": {"argv": ["true"], "cwd": "../.."},
        "empty": {"argv": []},
        "NUL": {"argv": ["true"], "env": {"A": "\0--bind"}},
    }
    for named, case in cases.items():
        exit = (await run(workspace, *case.pop("argv"), **case)).exit
        assert exit.ending is Ending.NOT_STARTED
        assert named in exit.why
    assert (await run(workspace, "sh", "-c", "./tool; kill -9 $$")).exit.code == 137


async def test_a_result_that_is_no_small_file_is_not_read(workspace):
    cases = {"link": "ln -s /etc/passwd", "regular": "mkfifo", "larger": "truncate -s {}"}
    for named, make in cases.items():
        script = f"{make.format(RESULT_LIMIT + 1)} $KRAFT_RESULT_PATH"
        exit = (await run(workspace, "sh", "-c", script)).exit
        assert (exit.code, exit.result) == (0, None)
        assert named in exit.result_fault


async def test_files_are_read_and_removed_without_following_links(workspace, tmp_path):
    (tmp_path / "secret").write_text("hunter2")
    await sh(workspace, f"ln -s {tmp_path}/secret link; ln -s {tmp_path} out; mkfifo pipe")
    for path in ("link", "out/secret", "pipe", "src", "../home/x", str(tmp_path / "secret")):
        with pytest.raises(UnsafePath):
            await workspace.read(path, 100)
        with pytest.raises(UnsafePath):
            await workspace.remove(path)
    with pytest.raises(UnsafePath, match="larger"):
        await workspace.read("a.txt", 3)
    assert await workspace.read("./src/b.txt", 4) == b"two\n"
    await workspace.remove("src/b.txt")
    await workspace.remove("src/b.txt")
    assert await workspace.read("src/b.txt", 4) is None


async def test_a_repair_is_taken_and_the_next_task_gets_a_sound_repository(workspace, mirror):
    await sh(workspace, "echo x > report.xml; echo x > a.txt")
    assert await workspace.undo_edits() == ["a.txt"]
    await workspace.begin_change()
    script = """
        git log --format=%s; echo mended > a.txt; git diff --name-only; git commit -qam 'Mend a'
        echo new > new.txt; git config --global alias.a b; git config alias.c d
        printf '#!/bin/sh\nexit 1' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit
    """
    assert await sh(workspace, script) == "Second\nFirst\na.txt\n"
    changes = await workspace.take_changes(lambda path: False)
    assert (changes.paths, changes.message) == (["a.txt", "new.txt"], "Mend a")
    assert mirror.show(changes.tree, "a.txt") == b"mended\n"
    repaired = mirror.commit_tree(changes.tree, "main")
    await workspace.checkout(repaired)
    script = """
        git rev-parse HEAD; git status --short; git commit -q --allow-empty -m x
        ! git config --get-regexp alias
    """
    assert await sh(workspace, script) == f"{repaired}\n?? report.xml\n"


async def test_tasks_run_side_by_side(workspace, commit):
    waiting = await started(workspace, "echo x > a.txt; echo; until [ -e go ]; do sleep .02; done")
    await workspace.checkout(commit)
    assert await sh(workspace, "cat a.txt; touch go") == "x\n"
    assert (await waiting).code == 0


async def test_no_process_outlives_its_task(workspace, nap):
    daemon = "import os, sys; os.fork() and sys.exit(); os.setsid(); print(flush=True)"
    daemon += f"; os.execvp('sleep', ['sleep', '{nap}'])"
    await sh(workspace, f'sleep {nap} & python3 -c "{daemon}" | head -n 1')
    assert processes_with(nap) == []


async def test_a_task_ends_at_its_time_limit(workspace, nap):
    ran = await run(workspace, "sleep", nap, limits=Limits(seconds=0.1))
    assert ran.exit.ending is Ending.TIMED_OUT
    assert processes_with(nap) == []


async def test_a_cancelled_task_is_gone_whenever_the_cancel_comes(workspace, nap):
    for delay in (0, 0.004, 0.01, 0.1):
        task = asyncio.create_task(run(workspace, "sleep", nap))
        await asyncio.sleep(delay)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert processes_with(nap) == []


async def test_a_session_that_runs_again_ends_its_earlier_self(workspace, nap):
    earlier = await started(workspace, f"echo; sleep {nap}", session="s")
    assert await sh(workspace, "echo again", session="s") == "again\n"
    assert processes_with(nap) == []
    with pytest.raises(Unavailable):
        await earlier


async def test_discarding_ends_tasks_and_frees_the_name(sandbox, workspace, checked_out, nap):
    task = await started(workspace, f"mkdir -p ~/a/b; chmod 0 ~/a/b ~/a; echo; sleep {nap}")
    assert await sandbox.workspaces() == ["one"]
    await sandbox.discard("one")
    await sandbox.discard("one")
    assert (await sandbox.workspaces(), processes_with(nap)) == ([], [])
    with pytest.raises(Unavailable):
        await task
    assert await sh(await checked_out(sandbox), "ls ~") == ""


async def test_an_error_in_the_callers_output_ends_the_task(workspace, nap):
    def output(chunk, *, stdout):
        raise LookupError

    with pytest.raises(LookupError):
        await workspace.run("s", Command(["sh", "-c", f"echo; sleep {nap}"]), output)
    assert processes_with(nap) == []


async def test_a_task_runs_its_tools_and_streams_from_its_endpoint(workspace, tmp_path):
    async def model(request):
        response = aiohttp.web.StreamResponse()
        await response.prepare(request)
        await response.write(f"{request.path} {await request.text()}\n".encode())
        try:
            await asyncio.sleep(60)
        finally:
            hung_up.set()

    hung_up, paths = asyncio.Event(), workspace.paths("s")
    (tmp_path / "cli").mkdir()
    (tmp_path / "cli/ask.py").write_text(
        "import http.client, sys\n"
        "c = http.client.HTTPConnection(sys.argv[1].removeprefix('http://'))\n"
        "c.request('POST', '/v1/messages', b'hi')\n"
        "print(c.getresponse().readline().decode(), end='')"
    )
    script = f"python3 {paths.tools}/agent/ask.py {paths.endpoint}"
    tools = {"agent": tmp_path / "cli"}
    said = await sh(workspace, script, session="s", endpoint=model, tools=tools)
    assert said == "/v1/messages hi\n"
    await asyncio.wait_for(hung_up.wait(), 5)
