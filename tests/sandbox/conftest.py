import dataclasses
import os
import random
import sys
from pathlib import Path

import pytest

from kraftbot.sandbox.choose import SandboxSettings, open_sandbox
from kraftbot.sandbox.protocol import WorkspaceSpec
from tests.support.docker import IMAGE, docker_engine, podman_engine  # noqa: F401
from tests.support.sandbox import PROGRAM, Mirror

FILES = {"a.txt": "one\n", "src/b.txt": "two\n", "tool": (PROGRAM, "#!/bin/sh\necho tool\n")}
ENGINES = ("docker", "podman")


def pytest_generate_tests(metafunc):
    """A test runs under every isolating sandbox, unless its module names its own `KINDS`."""
    if "kind" in metafunc.fixturenames:
        kinds = getattr(metafunc.module, "KINDS", ("bubblewrap", *ENGINES))
        marks = dict.fromkeys(ENGINES, pytest.mark.heavy)
        metafunc.parametrize("kind", [pytest.param(k, marks=marks.get(k, ())) for k in kinds])


@pytest.fixture(scope="session")
def shared_mirror(tmp_path_factory):
    mirror = Mirror(tmp_path_factory.mktemp("shared") / "mirror")
    mirror.commit({"a.txt": "zero\n"}, "First")
    return mirror, mirror.commit(FILES, "Second")


@pytest.fixture
def mirror(shared_mirror):
    return shared_mirror[0]


@pytest.fixture
def commit(shared_mirror):
    return shared_mirror[1]


@pytest.fixture
def engine(kind, request):
    return request.getfixturevalue(f"{kind}_engine") if kind in ENGINES else None


@pytest.fixture
def settings(kind, engine, tmp_path, monkeypatch):
    # Whoever runs the tests, tasks find this Python.
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    home = tmp_path / "kraft"
    if engine:
        return SandboxSettings("docker", home / "sandbox", [home], (), engine.url, IMAGE)
    return SandboxSettings(kind, home / "sandbox", [home])


@pytest.fixture
async def new_sandbox(settings):
    opened = []

    async def new(**changes):
        opened.append(await open_sandbox(dataclasses.replace(settings, **changes)))
        return opened[-1]

    yield new
    for sandbox in opened:
        await sandbox.close()


@pytest.fixture
async def sandbox(new_sandbox):
    return await new_sandbox()


@pytest.fixture
def checked_out(mirror, commit):
    async def check_out(sandbox, name="one", **spec):
        workspace = await sandbox.open(WorkspaceSpec(name, mirror.path, **spec))
        await workspace.checkout(commit)
        return workspace

    return check_out


@pytest.fixture
async def workspace(sandbox, checked_out):
    return await checked_out(sandbox)


@pytest.fixture
def nap():
    """A bounded `sleep` whose argument tells its process from every other."""
    return f"60.{random.SystemRandom().randrange(10**12)}"
