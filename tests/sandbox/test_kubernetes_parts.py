"""The parts of the Kubernetes sandbox that need no cluster."""

import asyncio
import contextlib
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from kraftbot.errors import MayRecur, Unavailable
from kraftbot.git.command import GitError
from kraftbot.sandbox.kubernetes import packs, pods
from kraftbot.sandbox.kubernetes import workspace as remote
from kraftbot.sandbox.kubernetes.files import Supplies
from kraftbot.sandbox.kubernetes.keeper import canary, parcels
from kraftbot.sandbox.kubernetes.keeper.objects import Objects
from kraftbot.sandbox.kubernetes.keeper.parcels import Parcels
from kraftbot.sandbox.kubernetes.link import LONGEST_LINE, Link, NotStarted, RemoteError
from kraftbot.sandbox.kubernetes.tunnels import Tunnels
from kraftbot.sandbox.processes import end
from kraftbot.sandbox.protocol import MIB, SandboxMissing
from tests.support.sandbox import Mirror


@pytest.fixture
async def links():
    """The server's end and the keeper's."""
    readers = [asyncio.StreamReader(LONGEST_LINE) for _ in range(2)]
    ends = [Link(own, other.feed_data) for own, other in (readers, readers[::-1])]
    serving = [asyncio.create_task(link.serve()) for link in ends]
    yield ends
    await end(*serving)


async def test_a_cancelled_call_returns_only_once_its_handler_has_ended(links):
    server, keeper = links
    begun, ended = asyncio.Event(), []

    async def work():
        try:
            begun.set()
            await asyncio.sleep(60)
        finally:
            await asyncio.sleep(0.05)
            ended.append(True)

    keeper.offer(work)
    call = asyncio.create_task(server.call("work"))
    await begun.wait()
    await end(call)
    assert (call.cancelled(), ended) == (True, [True])


@pytest.mark.parametrize("last_words", [b"", b"Traceback\n"], ids=["ended", "garbled"])
async def test_a_lost_link_makes_calls_unavailable(last_words):
    reader = asyncio.StreamReader()
    link = Link(reader, lambda _: reader.feed_data(last_words) if last_words else reader.feed_eof())
    serving = asyncio.create_task(link.serve())
    for _ in ("under way", "later"):
        with pytest.raises(Unavailable, match="lost"):
            await link.call("work")
    await serving


@pytest.mark.parametrize(("raised", "counted"), [(NotStarted, False), (Unavailable, True)])
async def test_only_a_pod_that_never_started_is_waited_for_without_end(links, raised, counted):
    server, keeper = links

    async def run():
        raise raised("no room")

    keeper.offer(run)
    with pytest.raises(Unavailable, match="no room") as caught, remote._suspecting_the_task():
        await server.call("run")
    assert isinstance(caught.value, MayRecur) == counted


async def test_a_connection_that_is_not_read_holds_up_only_itself(links):
    server, keeper = links
    far, near = Tunnels(server), Tunnels(keeper)
    sent = []

    async def flood(connection):
        _, writer = await asyncio.open_connection(sock=connection)
        with contextlib.closing(writer):
            for _ in range(16):
                writer.write(bytes(MIB))
                await writer.drain()
                sent.append(connection)
            writer.write_eof()
            await asyncio.sleep(60)

    async def connect(ticket, port, id):
        await far.accept(id, flood)

    server.offer(connect)
    (idle, one), (eager, other) = socket.socketpair(), socket.socketpair()
    carrying = [asyncio.create_task(near.carry(0, 0, each)) for each in (one, other)]
    reader, writer = await asyncio.open_connection(sock=eager)
    with idle, contextlib.closing(writer):
        assert await reader.read() == bytes(16 * MIB)
        assert len(sent) < 16 + 4
        await end(*carrying)


async def test_a_tree_from_a_keeper_is_checked(links, mirror, commit, tmp_path):
    server, keeper = links
    theirs = Mirror(tmp_path / "theirs")
    Objects(keeper, theirs.path, Parcels(keeper, tmp_path))
    await packs.send_commit(server, mirror.path, commit)
    assert theirs.show(commit, "a.txt") == b"one\n"

    def tree_with(name):
        blob = theirs.git("hash-object", "-w", "--stdin", stdin=b"x").strip()
        listing = theirs.git("ls-tree", commit) + b"100644 blob %s\t%s\n" % (blob, name)
        return theirs.git("mktree", stdin=listing).decode().strip()

    async def fetch(tree):
        return await packs.fetch_tree(server, mirror.path, tree, commit, "rules".__eq__)

    assert await fetch(tree_with(b"new")) == ["new"]
    with pytest.raises(RemoteError, match="'rules', which was refused"):
        await fetch(tree_with(b"rules"))
    with pytest.raises(GitError, match="hasDotgit"):
        await fetch(tree_with(b".git"))
    with pytest.raises(RemoteError, match="id of an object"):
        await fetch("--output=x")


@pytest.mark.parametrize("in_the_image", [True, False])
async def test_a_tool_is_sent_only_if_the_keepers_image_lacks_that_version(
    links, tmp_path, monkeypatch, in_the_image
):
    server, keeper = links
    for folder in ("volume", "cli"):
        (tmp_path / folder).mkdir()
    (tmp_path / "cli/run").write_text("new")
    kept, sent = Parcels(keeper, tmp_path / "volume"), []

    async def append(parcel, chunk):
        sent.append(chunk)
        await kept.append(parcel, chunk)

    keeper.offer(append)
    if not in_the_image:
        monkeypatch.setattr(parcels, "fingerprint", lambda tool: "another version's")
    place = await Supplies(tmp_path).send_tool(server, tmp_path / "cli")
    assert (tmp_path / "volume" / place / "run").read_text() == "new"
    assert bool(sent) != in_the_image


def a_pod(status=None, **state):
    containers = {"containerStatuses": [{"state": state}]}
    spec = {"containers": [{"image": "python:9"}]}
    return [{"metadata": {}, "spec": spec, "status": {**containers, **(status or {})}}]


def evicted(message):
    return a_pod({"phase": "Failed", "reason": "Evicted", "message": message})


def unpulled(message):
    return a_pod(waiting={"reason": "ErrImagePull", "message": message})


@pytest.mark.parametrize(
    ("found", "raised", "named"),
    [
        pytest.param([], Unavailable, "deleted", id="deleted"),
        pytest.param(
            evicted("The node was low on resource: ephemeral-storage."),
            Unavailable,
            "low",
            id="evicted",
        ),
        pytest.param(
            a_pod({"phase": "Failed"}, terminated={"exitCode": 137}),
            Unavailable,
            "outside",
            id="killed",
        ),
        pytest.param(unpulled("code = Unknown desc = EOF"), Unavailable, "EOF", id="registry-down"),
        pytest.param(unpulled("python:9: not found"), SandboxMissing, "python:9", id="no-image"),
    ],
)
def test_what_the_cluster_does_to_a_pod_is_not_the_tasks_fault(found, raised, named):
    with pytest.raises(raised, match=named):
        pods.ended(found)


def test_running_out_of_memory_is_the_tasks_fault():
    assert pods.ended(a_pod(terminated={"exitCode": 137, "reason": "OOMKilled"}))["out_of_memory"]
    assert pods.ended(a_pod(running={})) is None


@pytest.mark.parametrize(
    "message",
    [
        "Pod ephemeral local storage usage exceeds the total limit of containers 1Gi. ",
        'Container main exceeded its local ephemeral storage limit "1Gi". ',
        'Usage of EmptyDir volume "tmp" exceeds the limit "1Gi". ',
    ],
)
def test_an_eviction_for_the_pods_own_storage_is_the_tasks_fault(message):
    assert pods.ended(a_pod({"phase": "Running"}, terminated={"exitCode": 137})) is None
    assert pods.ended(evicted(message))["out_of_storage"]


def test_the_policy_lets_the_canary_in_and_nothing_out():
    policy, _ = yaml.safe_load_all((Path(__file__).parents[2] / "deploy/tasks.yaml").read_text())
    assert policy["spec"] == {
        "podSelector": {},
        "policyTypes": ["Ingress", "Egress"],
        "ingress": [{"from": [{"podSelector": {}}], "ports": [{"port": canary.PORT}]}],
    }


def test_the_client_is_not_imported_until_it_is_chosen():
    script = "import sys, kraftbot.service.service; print('kubernetes_asyncio' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script]) == b"False\n"
