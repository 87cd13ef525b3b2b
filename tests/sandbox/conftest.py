import dataclasses
import os
import random
import sys
from pathlib import Path

import pytest

from kraftbot.sandbox.choose import SandboxSettings, open_sandbox
from kraftbot.sandbox.protocol import WorkspaceSpec
from tests.agents.conftest import give_key, model  # noqa: F401
from tests.support.docker import IMAGE, docker_engine, podman_engine  # noqa: F401
from tests.support.kubernetes import ON_A_CLUSTER, cluster, shared_cluster  # noqa: F401
from tests.support.kubernetes_images import WORKER
from tests.support.sandbox import PROGRAM, Mirror

FILES = {"a.txt": "one\n", "src/b.txt": "two\n", "tool": (PROGRAM, "#!/bin/sh\necho tool\n")}
ENGINES = ("docker", "podman")
# A pod takes seconds. A keeper runs the local workspace's code, so by default the cluster gets
# only the cases that depend on pods or on the link. EVERY_CASE=1 gives it the rest too.
ON_KUBERNETES = (
    "test_a_task_takes_input_and_gives_output",
    "test_a_session_that_runs_again_ends_its_earlier_self",
    "test_discarding_ends_tasks_and_frees_the_name",
    "test_an_error_in_the_callers_output_ends_the_task",
    "test_a_task_runs_its_tools_and_streams_from_its_endpoint",
    "test_a_task_has_no_privileges_and_writes_only_its_own_folders",
    "test_only_what_the_operator_allows_is_reached",
    "test_nothing_is_left",
)


def pytest_generate_tests(metafunc):
    """A test runs under every isolating sandbox, unless its module names its own `KINDS`."""
    if "kind" in metafunc.fixturenames:
        kinds = getattr(metafunc.module, "KINDS", ("bubblewrap", *ENGINES, "kubernetes"))
        chosen = metafunc.function.__name__ in ON_KUBERNETES or os.environ.get("EVERY_CASE")
        if not chosen and len(kinds) > 1:
            kinds = [kind for kind in kinds if kind != "kubernetes"]
        marks = {**dict.fromkeys(ENGINES, pytest.mark.heavy), "kubernetes": ON_A_CLUSTER}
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
def settings(kind, engine, tmp_path, monkeypatch, request):
    # Whoever runs the tests, tasks find this Python.
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    home = tmp_path / "kraft"
    if kind == "kubernetes":
        request.getfixturevalue("cluster")
        return SandboxSettings(kind, home / "sandbox", worker_image=WORKER)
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
