import subprocess
import sys

import pytest

from kraftbot.sandbox import bubblewrap
from kraftbot.sandbox.choose import SandboxSettings, open_sandbox
from kraftbot.sandbox.protocol import SandboxMissing, WorkspaceSpec


@pytest.fixture
def opening(tmp_path):
    """Opens a sandbox whose container engine is not running."""
    url = f"unix://{tmp_path}/none"
    return lambda name: open_sandbox(SandboxSettings(name, tmp_path / "root", docker_url=url))


async def test_with_nothing_usable_auto_says_how_to_get_either(opening, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SandboxMissing, match=r"apt install bubblewrap.*Start Docker"):
        await opening("auto")


@pytest.mark.parametrize(("switch", "mend"), [("1", "apparmor.d"), ("0", "max_user_namespaces")])
async def test_a_bubblewrap_that_fails_is_explained(opening, tmp_path, monkeypatch, switch, mend):
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho 'uid map: Permission denied' >&2; exit 1")
    (tmp_path / "bwrap").chmod(0o755)
    (tmp_path / "switch").write_text(switch)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(bubblewrap, "_APPARMOR_SWITCH", tmp_path / "switch")
    with pytest.raises(SandboxMissing, match=f"Permission denied.*{mend}"):
        await opening("bubblewrap")


async def test_an_image_with_no_engine_is_not_run_some_other_way(opening, tmp_path):
    sandbox = await opening("auto")
    with pytest.raises(SandboxMissing, match="Start Docker"):
        await sandbox.open(WorkspaceSpec("one", tmp_path, image="python:3.12"))
    with pytest.raises(ValueError, match="cannot name"):
        await sandbox.discard("..")
    await sandbox.close()


def test_the_container_client_is_not_imported_until_it_is_needed():
    script = "import sys, kraftbot.sandbox.choose; print({'aiodocker', 'aiohttp'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", script]) == b"set()\n"
