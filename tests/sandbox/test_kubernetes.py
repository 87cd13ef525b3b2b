"""What is particular to Kubernetes: replicas that share a namespace, and pods that vanish."""

import asyncio
import json
import os

import pytest

from kraftbot.errors import MayRecur
from kraftbot.sandbox.kubernetes import manifests
from kraftbot.sandbox.kubernetes import workspace as remote
from kraftbot.sandbox.kubernetes.settings import ClusterSettings
from kraftbot.sandbox.launcher import CANARY
from kraftbot.sandbox.protocol import SandboxMissing, WorkspaceSpec
from tests.agents.model import by_role
from tests.agents.rig import MEND, REPAIRS, toy
from tests.support.chains import node
from tests.support.chains import sh as script
from tests.support.docker import IMAGE
from tests.support.kubernetes_images import WORKER
from tests.support.sandbox import Mirror, processes_with, run, sh, started

KINDS = ("kubernetes",)


async def eventually(look):
    async with asyncio.timeout(60):
        while not (found := await asyncio.to_thread(look)):
            await asyncio.sleep(0.1)
    return found


def task_pods(cluster):
    return [p["metadata"] for p in cluster.list("pods") if p["metadata"].get("ownerReferences")]


async def test_an_agent_repairs_a_pull_request_and_a_deleted_pod_costs_no_attempt(
    kind, cluster, idle_bot, model, give_key, nap, monkeypatch
):
    monkeypatch.setattr(remote, "LINGER_SECONDS", 1)
    give_key("ANTHROPIC")
    await idle_bot.start(toy(), sandbox=kind, worker_image=WORKER)
    first_time = f"touch ~/tried; echo half > half.txt; sleep {nap}"
    model.script = by_role(repair=f"[ -e ~/tried ] || {{ {first_time}; }}; {REPAIRS}")
    check = node("check", script("lint", "! grep BAD a.txt"), repair=[MEND], attempts=1)
    pull = await (await idle_bot.repo(check)).open_pull({"a.txt": "BAD\n"})

    await eventually(lambda: processes_with(f"sleep\0{nap}"))
    names = [pod["name"] for pod in task_pods(cluster)]
    cluster.kubectl("delete", "pod", "--wait=false", "--ignore-not-found", *names)
    await eventually(lambda: len(pull.heads) == 2)
    await idle_bot.settle(60)

    assert await pull.read("a.txt") == b"good\n"
    assert pull.check_state == "success"
    [repaired] = (await idle_bot.item(pull)).pushed
    assert repaired.paths == ("a.txt",)
    assert len(await idle_bot.events(pull, "fix_cycle_started")) == 1
    await eventually(lambda: not cluster.list("pods"))


async def test_another_replica_goes_on_with_nothing_but_the_volume(
    workspace, new_sandbox, checked_out, mirror, commit, tmp_path, nap
):
    await workspace.begin_change()
    stale = await started(workspace, f"touch ~/kept half; echo; sleep {nap}", session="s")
    second = await new_sandbox(root=tmp_path / "second")
    assert await second.workspaces() == ["one"]
    assert processes_with(nap)

    own_mirror = Mirror(tmp_path / "mirror")
    own_mirror.git("fetch", "--quiet", str(mirror.path), "main:main")
    moved = await second.open(WorkspaceSpec("one", own_mirror.path))
    await moved.checkout(commit)
    assert processes_with(nap) == []
    for too_late in (stale, workspace.undo_edits()):
        with pytest.raises(MayRecur):
            await too_late

    await moved.begin_change()
    edit = "ls ~; git status --short; echo x | tee a.txt src/b.txt new $(printf 'caf\\351') >&2"
    assert await sh(moved, edit, session="s") == "kept\n"
    changes = await moved.take_changes(lambda path: path in ("src/b.txt", "new"))
    assert changes.paths == ["a.txt", os.fsdecode(b"caf\xe9")]
    assert list(changes.dropped) == ["new", "src/b.txt"]
    assert own_mirror.show(changes.tree, "a.txt") == b"x\n"
    assert (await moved.read("src/b.txt", 9), await moved.read("new", 9)) == (b"two\n", None)


async def test_each_replica_has_a_base_workspace_that_goes_when_it_has_long_gone(
    cluster, sandbox, new_sandbox, checked_out, tmp_path
):
    second = await new_sandbox(root=tmp_path / "second")
    await checked_out(second, "r-base", fills_cache=True)
    await sandbox.discard("r-base")
    assert (await sandbox.workspaces(), await second.workspaces()) == ([], ["r-base"])

    await second.close()
    lease = f"kraft-replica-{(tmp_path / 'second/replica').read_text()}"
    long_ago = json.dumps({"spec": {"renewTime": "2020-01-01T00:00:00.000000Z"}})
    cluster.kubectl("patch", "lease", lease, "--patch", long_ago)
    await new_sandbox()
    await eventually(lambda: not cluster.list("persistentvolumeclaims"))


async def test_a_task_runs_only_once_it_is_cut_off_and_then_in_the_chains_image(
    cluster, sandbox, checked_out, monkeypatch
):
    with pytest.raises(SandboxMissing, match="no image 'no:such:image'"):
        await run(await checked_out(sandbox, image="no:such:image"), "true")
    workspace = await checked_out(sandbox, image=IMAGE)
    look = """
        id -u; echo "$OWN"; echo $PATH | cut -d: -f3
        for path in ran /var/run/secrets /volume /opt/kraftbot; do test ! -e $path; done
    """
    with cluster.leaking():
        monkeypatch.setattr(manifests, "POLICY_SECONDS", 0)
        with pytest.raises(SandboxMissing, match="does not enforce the NetworkPolicy"):
            await sh(workspace, "touch ran")
        monkeypatch.setattr(manifests, "POLICY_SECONDS", 59.5)
        late = asyncio.create_task(sh(workspace, look))
        await eventually(lambda: processes_with(f"{CANARY}\0{manifests.POLICY_SECONDS}"))
        await asyncio.wait([late], timeout=0.5)
        assert not late.done()
    assert await late == "10001\nthe image's\n/opt/own/bin\n"


async def test_what_the_cluster_lacks_is_named(new_sandbox, checked_out):
    with pytest.raises(SandboxMissing, match=r"'default'.*rbac.yaml.*403"):
        await new_sandbox(cluster=ClusterSettings(namespace="default"))
    with pytest.raises(SandboxMissing, match="no image 'kraftbot-worker'"):
        await checked_out(await new_sandbox(worker_image="kraftbot-worker"))


def test_the_servers_pod_is_admitted(kind, cluster):
    [deployment] = cluster.list("deployments", "--namespace=kraftbot")
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "server"}}
    pod["spec"] = deployment["spec"]["template"]["spec"]
    create = ("create", "--namespace=kraftbot", "--dry-run=server", "--filename=-")
    assert "created" in cluster.kubectl(*create, stdin=json.dumps(pod))
