"""What is particular to Docker and Podman."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from kraftbot.errors import Unavailable
from kraftbot.sandbox.protocol import SandboxMissing, WorkspaceSpec
from tests.support.docker import EMPTY_IMAGE, IMAGE
from tests.support.sandbox import run, sh, started

KINDS = ("docker", "podman")
UNDER_BUBBLEWRAP = "kraftbot\n"


def containers(engine):
    return json.loads(engine.request("GET", "/containers/json?all=1"))


async def test_a_container_is_named_labelled_and_spared_by_another_installation(
    engine, workspace, new_sandbox, tmp_path, nap
):
    task = await started(workspace, f"echo; sleep {nap}", session="review-7")
    await new_sandbox(root=tmp_path / "another")
    [container] = containers(engine)
    assert container["Names"][0].startswith("/kraftbot-review-7-")
    assert "kraftbot.installation" in container["Labels"]

    engine.request("POST", f"/containers/{container['Id']}/kill")
    with pytest.raises(Unavailable, match="from outside"):
        await task
    assert containers(engine) == []


async def test_the_gateway_needs_nothing_from_the_image(sandbox, checked_out, tmp_path):
    # The task brings its own program: `cat`, with the loader and library that it needs.
    listed = subprocess.check_output(["ldd", "/bin/cat"], text=True).split()
    files = ["/bin/cat", *(word for word in listed if word.startswith("/"))]
    (tmp_path / "cat").mkdir()
    for file in files:
        shutil.copy(file, tmp_path / "cat")
    workspace = await checked_out(sandbox, image=EMPTY_IMAGE)
    at = f"{workspace.paths('s').tools}/cat"
    loader = next(Path(file).name for file in files if "/ld-" in file)
    argv = (f"{at}/{loader}", "--library-path", at, f"{at}/cat", "/proc/net/tcp")
    ran = await run(workspace, *argv, session="s", network=True, tools={"cat": tmp_path / "cat"})
    assert "0100007F:B818" in ran.stdout  # The proxy's address, as the kernel prints it.


async def test_a_lost_engine_only_delays_work(engine, sandbox, workspace, nap):
    task = await started(workspace, f"echo; sleep {nap}")
    engine.stop()
    try:
        for attempt in (task, run(workspace, "true")):
            with pytest.raises(Unavailable, match="container engine"):
                await attempt
    finally:
        engine.start()
    assert await sh(workspace, "echo back") == "back\n"
    await sandbox.close()
    assert containers(engine) == []


@pytest.mark.parametrize("image", [None, "Not An Image", "../containers"])
async def test_an_image_that_cannot_be_had_is_named(new_sandbox, mirror, image):
    sandbox = await new_sandbox(worker_image="kraftbot-worker")
    with pytest.raises(SandboxMissing, match=image or "kraftbot-worker"):
        await sandbox.open(WorkspaceSpec("one", mirror.path, image))


async def test_auto_uses_a_container_only_for_a_chain_with_an_image(new_sandbox, checked_out):
    sandbox = await new_sandbox(name="auto")
    assert await sh(await checked_out(sandbox, "plain"), "uname -n") == UNDER_BUBBLEWRAP
    assert await sh(await checked_out(sandbox, image=IMAGE), "uname -n") != UNDER_BUBBLEWRAP


async def test_auto_falls_back_to_the_worker_image(new_sandbox, checked_out, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda program: None)
    workspace = await checked_out(await new_sandbox(name="auto"))
    assert await sh(workspace, "uname -n") != UNDER_BUBBLEWRAP
