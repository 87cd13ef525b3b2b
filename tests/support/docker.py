"""Container engines of the tests' own. Import the fixtures into a conftest, and mark tests heavy.

Each engine has its own folder and its own network, mount and process namespaces, so it touches
no other engine, and everything that it started ends with it.
"""

import contextlib
import http.client
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

IMAGE = "localhost/kraftbot-test:latest"
"""Has sh, bash, git, and Python with venv."""
EMPTY_IMAGE = "localhost/kraftbot-empty:latest"
"""Has nothing at all."""

_ROOTFS = Path(__file__).parents[2] / ".tools/image.tar"
_PATH = f"{os.environ['PATH']}:/usr/sbin:/sbin"
_APART = ("unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc")
# Its own /run and /dev/shm keep an engine from the machine's sockets and locks. The shell stays,
# to reap orphans.
_FIRST = ("sh", "-ec", 'mount -t tmpfs run /run; mount -t tmpfs shm /dev/shm; "$@"; exit', "sh")
_PODMAN_CONFIG = """
[containers]
default_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "none"
"""


class Engine:
    def __init__(self, kind, folder):
        self.kind, self.folder = kind, folder
        self.socket = folder / "engine.sock"
        self.url = f"unix://{self.socket}"

    def start(self):
        (self.folder / "containers.conf").write_text(_PODMAN_CONFIG)
        (self.folder / "daemon.json").write_text("{}")
        with (self.folder / "log").open("ab") as log:
            self._process = subprocess.Popen(
                ["setpriv", "--pdeathsig", "KILL", *_APART, *_FIRST, *self._argv()],
                env={"PATH": _PATH, "CONTAINERS_CONF": str(self.folder / "containers.conf")},
                # Podman notes a task that ran out of memory in its working folder.
                cwd=self.folder,
                stdout=log,
                stderr=log,
            )
        deadline = time.monotonic() + 60
        while self._process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(OSError):
                self.request("GET", "/_ping")
                return
            time.sleep(0.05)
        pytest.fail(f"{self.kind} did not start:\n{(self.folder / 'log').read_text()[-3000:]}")

    def stop(self):
        """As if the machine had lost power: its containers end too."""
        children = Path(f"/proc/{self._process.pid}/task/{self._process.pid}/children")
        os.kill(int(children.read_text()), signal.SIGKILL)
        self._process.wait()

    def request(self, method, path, body=None, headers=None):
        with contextlib.closing(http.client.HTTPConnection("engine", blocksize=2**20)) as client:
            client.sock = socket.socket(socket.AF_UNIX)
            client.sock.connect(str(self.socket))
            client.request(method, path, body, headers or {})
            response = client.getresponse()
            answer = response.read()
        assert response.status < 300, answer
        return answer

    def import_image(self, name, tar):
        with tar.open("rb") as body:
            headers = {"Content-Length": str(tar.stat().st_size)}
            self.request("POST", f"/v1.41/images/create?fromSrc=-&repo={name}", body, headers)

    def _argv(self):
        at = self.folder
        if self.kind == "podman":
            return [
                *("podman", f"--root={at}/data", "--runroot=/run/storage"),
                *("system", "service", "--time=0", self.url),
            ]
        return [
            *("dockerd", f"--host={self.url}", f"--config-file={at}/daemon.json"),
            *(f"--data-root={at}/data", "--pidfile=/run/docker.pid"),
            *("--iptables=false", "--bridge=none", "--ip-forward=false"),
            "--default-ulimit=nofile=4096:4096",
        ]


@contextlib.contextmanager
def running_engine(kind):
    program = shutil.which({"docker": "dockerd", "podman": "podman"}[kind], path=_PATH)
    if os.geteuid() or not program or not _ROOTFS.exists():
        pytest.skip(f"needs root, {kind} and the image: run `script/test --all`")
    # Not pytest's folder, whose path is too long for the engine's sockets.
    with tempfile.TemporaryDirectory(prefix="engine-", ignore_cleanup_errors=True) as folder:
        engine = Engine(kind, Path(folder))
        engine.start()
        try:
            engine.import_image(IMAGE, _ROOTFS)
            empty = engine.folder / "empty.tar"
            subprocess.run(["tar", "-cf", empty, "-C", folder, "daemon.json"], check=True)
            engine.import_image(EMPTY_IMAGE, empty)
            yield engine
        finally:
            engine.stop()


@pytest.fixture(scope="session")
def docker_engine():
    with running_engine("docker") as engine:
        yield engine


@pytest.fixture(scope="session")
def podman_engine():
    with running_engine("podman") as engine:
        yield engine
