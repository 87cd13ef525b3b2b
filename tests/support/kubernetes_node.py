"""The first process of a one-node cluster, in network, mount and process namespaces of its own.

Usage: FOLDER LISTENER. It relays what connects to the descriptor LISTENER to the API server.
"""

import asyncio
import contextlib
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

NODE = "10.77.0.1"
PODS = "10.78.0.0/24"
NO_FORWARDING = ("priority", "20", "from", PODS, "blackhole")
"""A routing rule in place of the NetworkPolicy, which the network plugin ignores."""
PAUSE = "localhost/pause:latest"

# The kubelet sets three kernel parameters unless it finds them set, so it is shown plain files.
_PREPARE = f"""
mount --bind /proc/sys/net /proc/sys/net
mount --rbind /proc/sys /proc/sys
mount -o remount,bind,ro /proc/sys
echo 10 > ten; echo 1 > one
mount --bind ten /proc/sys/kernel/panic
mount --bind one /proc/sys/kernel/panic_on_oops
mount --bind one /proc/sys/vm/overcommit_memory
for folder in /run /var/log /var/lib; do mount -t tmpfs fresh $folder; done
mount --make-rshared /
ip link set lo up
ip link add node type bridge
ip address add {NODE}/24 dev node
ip link set node up
ip rule add priority 10 iif lo lookup main
ip rule add {" ".join(NO_FORWARDING)}
openssl genrsa -out accounts.key 2048
"""
_CONTAINERD = f"""
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{PAUSE}"
restrict_oom_score_adj = true
disable_hugetlb_controller = true
disable_apparmor = true
cni = {{ bin_dir = "/usr/lib/cni", conf_dir = "/run/cni" }}
"""
_NETWORK = {
    "cniVersion": "0.4.0",
    "name": "pods",
    "plugins": [{"type": "ptp", "ipam": {"type": "host-local", "subnet": PODS}}],
}
_KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "address": NODE,
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "featureGates": {"KubeletInUserNamespace": True},
    "cgroupsPerQOS": False,
    "enforceNodeAllocatable": [],
    "failSwapOn": False,
    "makeIPTablesUtilChains": False,
    "resolvConf": "",
    "oomScoreAdj": 0,
    "evictionHard": {"memory.available": "1Mi"},
    "imageGCHighThresholdPercent": 100,
}
_CONTROLLERS = (
    "serviceaccount,garbagecollector,persistentvolume-binder,pvc-protection,nodelifecycle"
)


def start(name, *args):
    with Path(f"{name}.log").open("ab") as log:
        subprocess.Popen([name, *args], stdout=log, stderr=log)


async def until(*argv):
    while subprocess.run(argv, capture_output=True).returncode:
        await asyncio.sleep(0.2)


async def boot(folder):
    Path("/run/cni").mkdir()
    Path("/run/cni/pods.conflist").write_text(json.dumps(_NETWORK))
    Path("containerd.toml").write_text(_CONTAINERD)
    Path("kubelet.json").write_text(json.dumps(_KUBELET))
    start("containerd", "--config=containerd.toml", f"--root={folder}/containerd")
    start("etcd", "--data-dir=/run/etcd")
    start(
        *("kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", "--cert-dir=certificates"),
        *("--bind-address=127.0.0.1", f"--advertise-address={NODE}"),
        *("--token-auth-file=tokens.csv", "--authorization-mode=RBAC"),
        *("--service-account-key-file=accounts.key", "--service-account-issuer=https://cluster"),
        "--service-account-signing-key-file=accounts.key",
        *("--service-cluster-ip-range=10.79.0.0/24", "--endpoint-reconciler-type=none"),
        "--kubelet-preferred-address-types=InternalIP",
    )
    await until("ctr", "--namespace=k8s.io", "images", "import", "images.tar")
    config = "--kubeconfig=inside.json"
    await until("kubectl", config, "get", "--raw=/readyz")
    alone = (config, "--leader-elect=false", "--secure-port=0")
    start("kube-controller-manager", *alone, f"--controllers={_CONTROLLERS}")
    start("kube-scheduler", *alone)
    start(
        *("kubelet", config, "--config=kubelet.json", f"--root-dir={folder}/kubelet"),
        *(f"--node-ip={NODE}", "--hostname-override=node"),
    )


async def relay(reader, writer):
    async def pump(source, sink):
        with contextlib.suppress(OSError), contextlib.closing(sink):
            while chunk := await source.read(2**16):
                sink.write(chunk)
                await sink.drain()

    with contextlib.suppress(OSError), contextlib.closing(writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", 6443)
        await asyncio.gather(pump(reader, far_writer), pump(far_reader, writer))


async def main(folder, listener):
    os.chdir(folder)
    subprocess.run(["sh", "-ec", _PREPARE], check=True)
    await boot(folder)
    server = await asyncio.start_server(relay, sock=socket.socket(fileno=int(listener)))
    print("started", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
