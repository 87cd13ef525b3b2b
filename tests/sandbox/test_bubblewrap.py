"""The operator's programs work, and the rest of their home stays out of sight."""

import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from kraftbot.errors import Unavailable
from kraftbot.sandbox.protocol import WorkspaceSpec
from tests.support.sandbox import Mirror, run, sh

KINDS = ("bubblewrap",)
SECRET = "hunter2"
HOME = {
    ".pyenv/shims/by-pyenv": "#!/bin/sh\nexec $PYENV_ROOT/versions/3/bin/real",
    ".pyenv/versions/3/bin/real": "#!/bin/sh\necho pyenv",
    ".pyenv/versions/3/pip.conf": SECRET,
    ".nvm/versions/node/v22/bin/by-nvm": "->../lib/node_modules/tool/cli",
    ".nvm/versions/node/v22/lib/node_modules/tool/cli": "#!/bin/sh\necho nvm",
    ".nvm/versions/node/v22/include/node/node.h": "",
    ".nvm/versions/node/v22/etc/npmrc": SECRET,
    ".cargo/bin/by-rustup": "#!/bin/sh\ncat $RUSTUP_HOME/toolchains/name",
    ".cargo/credentials.toml": SECRET,
    ".rustup/toolchains/name": "rustup\n",
    "sdk/go/bin/by-go": "#!/bin/sh\ncat $(dirname $0)/../src/name",
    "sdk/go/src/name": "go\n",
    "sdk/go/pkg/tool/compile": "",
    "conda/bin/by-conda": "#!/bin/sh\ncat $(dirname $0)/../share/name",
    "conda/share/name": "conda\n",
    "conda/conda-meta/history": "",
    "conda/.condarc": SECRET,
    "conda/share/kraft/kraft.db": SECRET,
    ".local/bin/by-pipx": "->../share/pipx/venvs/tool/bin/tool",
    ".local/bin/documents": "->../../documents",
    ".local/share/pipx/venvs/tool/bin/tool": "#!/bin/sh\necho pipx",
    ".local/share/keyrings/login": SECRET,
    "bin/by-home": "#!/bin/sh\necho home",
    "documents/diary": SECRET,
    "project/.env": SECRET,
    ".ssh/id_ed25519": SECRET,
}


@pytest.fixture
def home(settings, tmp_path, monkeypatch):
    home = tmp_path / "operator"
    for name, content in HOME.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        if content.startswith("->"):
            (home / name).symlink_to(content[2:])
        else:
            (home / name).write_text(content)
            (home / name).chmod(0o755)
    folders = [str((home / name).parent) for name in HOME if "/by-" in name]
    system = [folder for folder in os.environ["PATH"].split(":") if folder.endswith(".tools/bin")]
    monkeypatch.setenv("PATH", ":".join([*folders, str(home), ".", *system, "/usr/bin", "/bin"]))
    monkeypatch.setenv("HOME", str(home))
    for name in ("PYENV_ROOT", "RUSTUP_HOME"):
        monkeypatch.delenv(name, raising=False)
    return home


async def test_toolchains_work_without_their_credentials(home, new_sandbox, checked_out):
    key = home / "bin/app.pem"
    workspace = await checked_out(await new_sandbox(hidden=[home / "conda/share/kraft", key]))
    key.write_text(SECRET)
    names = ["pyenv", "nvm", "rustup", "go", "conda", "pipx", "home"]
    assert (await sh(workspace, "; ".join(f"by-{name}" for name in names))).split() == names
    assert (await run(workspace, "grep", "-Rls", SECRET, str(home))).stdout == ""
    assert await sh(workspace, f"test ! -e /run; test ! -w {home}/bin; id -un") == "kraftbot\n"


async def test_a_venv_works_without_its_project(home, new_sandbox, checked_out, monkeypatch):
    venv = home / "project/.venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    monkeypatch.setenv("PATH", f"{venv}/bin:{os.environ['PATH']}")
    script = f"python -c 'import ssl, sys; print(sys.prefix)'; ls -A {home}/project"
    assert await sh(await checked_out(await new_sandbox()), script) == f"{venv}\n.venv\n"


async def test_a_toolchain_under_tmp_is_there_for_every_task(new_sandbox, checked_out, monkeypatch):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        Path(folder, "tool").write_text("#!/bin/sh\necho here\n")
        Path(folder, "tool").chmod(0o755)
        monkeypatch.setenv("PATH", f"{folder}:{os.defpath}")
        workspace = await checked_out(await new_sandbox())
        assert [await sh(workspace, "tool") for _ in range(2)] == ["here\n"] * 2


async def test_it_works_on_a_python_built_for_old_kernels(new_sandbox, checked_out, monkeypatch):
    for module, name in ((os, "memfd_create"), (os, "pidfd_open"), (signal, "pidfd_send_signal")):
        monkeypatch.delattr(module, name, raising=False)
    workspace = await checked_out(await new_sandbox())
    assert await sh(workspace, "touch /dev/shm/left; echo ran") == "ran\n"


async def test_a_tasks_environment_never_applies_to_bubblewrap_itself(workspace):
    ran = await run(workspace, "/bin/true", env={"LD_PRELOAD": "/nonexistent.so"})
    assert ran.stderr.count("/nonexistent.so") == 1


async def test_a_script_with_no_first_line_is_the_shells(workspace):
    await sh(workspace, "echo 'echo ran $1' > check; chmod +x check")
    assert (await run(workspace, "./check", "it")).stdout == "ran it\n"


async def test_a_failure_to_set_up_is_not_blamed_on_the_command(sandbox, tmp_path):
    mirror = Mirror(tmp_path / "mirror")
    workspace = await sandbox.open(WorkspaceSpec("one", mirror.path))
    await workspace.checkout(mirror.commit({"a": ""}))
    mirror.path.rename(tmp_path / "moved")
    for network in (False, True):
        with pytest.raises(Unavailable):
            await run(workspace, "true", network=network)
