"""A one-node Kubernetes of the tests' own, with deploy/ applied. Mark its tests `ON_A_CLUSTER`.

The server gets the token of deploy/'s service account, so it has only the rights given there.
"""

import contextlib
import json
import os
import secrets
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support import kubernetes_node
from tests.support.kubernetes_images import ROOTFS, write_images

NAMESPACE = "kraftbot-tasks"
ON_A_CLUSTER = (pytest.mark.heavy, pytest.mark.xdist_group("kubernetes"))

_CHECKOUT = Path(__file__).parents[2]
_PATH = f"{_CHECKOUT}/.tools/kubernetes/bin:{os.environ['PATH']}:/usr/sbin:/sbin"
_APART = ("unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc")
# The shell stays, to reap orphans.
_FIRST = ("sh", "-c", '"$@"; exit', "sh", sys.executable, "-I", kubernetes_node.__file__)
_VOLUMES = 80
_START_SECONDS = 180


class Cluster:
    def __init__(self, folder):
        self.folder = folder
        self.kubeconfig = folder / "server.json"

    def start(self):
        admin = secrets.token_hex()
        (self.folder / "tokens.csv").write_text(f"{admin},admin,admin,system:masters\n")
        self._write_config("inside.json", 6443, admin)
        write_images(self.folder)
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port = listener.getsockname()[1]
            self._boot(listener.fileno())
        self._write_config("admin.json", port, admin)
        self.kubectl("apply", "--kustomize", _CHECKOUT / "deploy")
        self.kubectl("create", "--filename=-", stdin=json.dumps(self._volumes()))
        token = self.kubectl("create", "token", "kraftbot", "--namespace=kraftbot", "--duration=9h")
        self._write_config(self.kubeconfig.name, port, token.strip())
        self.kubectl("wait", "--for=create", "node/node", "serviceaccount/default")
        self.kubectl("wait", "--for=condition=Ready", "node/node", "--timeout=60s")

    def stop(self):
        """As if the machine had lost power: its pods end too."""
        tasks = f"/proc/{self._process.pid}/task/{self._process.pid}"
        with contextlib.suppress(OSError, ValueError):
            os.kill(int(Path(tasks, "children").read_text()), signal.SIGKILL)
        self._process.communicate()
        # Their cgroups are all that lies outside the namespaces.
        for container in self.folder.glob("containerd/io.containerd.runtime.v2.task/k8s.io/*"):
            for pattern in (f"k8s.io/{container.name}", f"*/k8s.io/{container.name}"):
                for cgroup in Path("/sys/fs/cgroup").glob(pattern):
                    with contextlib.suppress(OSError):
                        cgroup.rmdir()

    def kubectl(self, *args, stdin=None):
        argv = ["kubectl", f"--kubeconfig={self.folder}/admin.json"]
        env = {"PATH": _PATH, "HOME": str(self.folder)}
        done = subprocess.run([*argv, *args], input=stdin, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def list(self, kind, *args):
        return json.loads(self.kubectl("get", kind, "--output=json", *args))["items"]

    def empty(self):
        """Without waiting for the kubelet, which would cost each test seconds."""
        self.kubectl("delete", "pods,persistentvolumeclaims", "--all", "--force", "--wait=false")

    @contextlib.contextmanager
    def leaking(self):
        """Pods can reach each other, as where no NetworkPolicy is in force."""
        self._change_rule("delete")
        try:
            yield
        finally:
            self._change_rule("add")

    def _change_rule(self, verb):
        inside = ("nsenter", f"--net=/proc/{self._process.pid}/ns/net")
        rule = ("ip", "rule", verb, *kubernetes_node.NO_FORWARDING)
        subprocess.run([*inside, *rule], env={"PATH": _PATH}, check=True)

    def _boot(self, listener):
        with (self.folder / "node.log").open("ab") as log:
            self._process = subprocess.Popen(
                ["setpriv", "--pdeathsig", "KILL", *_APART, *_FIRST, self.folder, str(listener)],
                env={"PATH": _PATH, "HOME": str(self.folder)},
                stdout=subprocess.PIPE,
                stderr=log,
                pass_fds=[listener],
            )
        said = self._process.stdout
        if not (select.select([said], [], [], _START_SECONDS)[0] and said.readline()):
            logs = [f"{log.name}: {log.read_text()[-1500:]}" for log in self.folder.glob("*.log")]
            pytest.fail("\n".join(["The cluster did not start.", *logs]))

    def _write_config(self, name, port, token):
        authority = str(self.folder / "certificates/apiserver.crt")
        cluster = {"server": f"https://127.0.0.1:{port}", "certificate-authority": authority}
        context = {"cluster": "test", "user": "test", "namespace": NAMESPACE}
        config = {
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": context}],
            "current-context": "test",
        }
        (self.folder / name).write_text(json.dumps(config))

    def _volumes(self):
        """Folders in place of a provisioner. Each serves one claim, and is never used again."""
        volumes = []
        for name in (f"volume-{number}" for number in range(_VOLUMES)):
            (folder := self.folder / name).mkdir()
            folder.chmod(0o777)
            spec = {
                "capacity": {"storage": "1Ti"},
                "accessModes": ["ReadWriteOnce"],
                "hostPath": {"path": str(folder)},
            }
            kind = {"apiVersion": "v1", "kind": "PersistentVolume"}
            volumes.append({**kind, "metadata": {"name": name}, "spec": spec})
        return {"apiVersion": "v1", "kind": "List", "items": volumes}


@contextlib.contextmanager
def running_cluster():
    programs = (shutil.which(name, path=_PATH) for name in ("kubelet", "containerd"))
    if os.geteuid() or not all(programs) or not ROOTFS.exists():
        pytest.skip("needs root, Kubernetes and the image: run `script/test --all`")
    # Not pytest's folder, whose path is too long for the kubelet's sockets.
    with tempfile.TemporaryDirectory(prefix="cluster-", ignore_cleanup_errors=True) as folder:
        cluster = Cluster(Path(folder))
        try:
            cluster.start()
            yield cluster
        finally:
            cluster.stop()


@pytest.fixture(scope="session")
def shared_cluster():
    with running_cluster() as cluster:
        yield cluster


@pytest.fixture
def cluster(shared_cluster, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(shared_cluster.kubeconfig))
    # Tests that run in a pod must not reach that pod's cluster.
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    yield shared_cluster
    shared_cluster.empty()
