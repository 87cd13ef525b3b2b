"""The sandbox whose workspaces are volumes in a namespace that replicas share."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

import structlog

from kraftbot.errors import Unavailable
from kraftbot.git.blocking import in_thread
from kraftbot.sandbox import images
from kraftbot.sandbox.addresses import AllowList
from kraftbot.sandbox.kubernetes.cluster import Cluster, named
from kraftbot.sandbox.kubernetes.files import Supplies
from kraftbot.sandbox.kubernetes.keepers import Keepers
from kraftbot.sandbox.kubernetes.manifests import REPLICA_LABEL, WORKSPACE_NOTE, Volume
from kraftbot.sandbox.kubernetes.replica import RENEW_SECONDS, Replica
from kraftbot.sandbox.kubernetes.settings import ClusterSettings
from kraftbot.sandbox.kubernetes.workspace import RemoteWorkspace
from kraftbot.sandbox.processes import end
from kraftbot.sandbox.protocol import Sandbox, SandboxMissing, Workspace, WorkspaceSpec
from kraftbot.sandbox.runner import check_workspace_name

log = structlog.get_logger()


async def open_kubernetes(
    settings: ClusterSettings, worker_image: str, root: Path, allowed: AllowList
) -> Sandbox:
    """Ends nobody's tasks: other replicas are at work in the same namespace."""
    supplies = await in_thread(Supplies, root)
    cluster = await Cluster.connect(settings.namespace)
    keepers = Keepers(cluster, Replica(cluster, root), settings, worker_image)
    try:
        await _tidy(keepers)
    except Unavailable as error:
        await cluster.close()
        why = f"Tasks need the namespace {settings.namespace!r} and the rights of deploy/rbac.yaml."
        raise SandboxMissing(f"{why} {error}") from error
    return KubernetesSandbox(keepers, supplies, allowed)


class KubernetesSandbox:
    def __init__(self, keepers: Keepers, supplies: Supplies, allowed: AllowList) -> None:
        self._keepers, self._supplies, self._allowed = keepers, supplies, allowed
        self._cluster, self._replica = keepers.cluster, keepers.replica.id
        self._open: dict[Volume, RemoteWorkspace] = {}
        self._tidying = asyncio.create_task(_keep_tidy(keepers))

    async def open(self, spec: WorkspaceSpec) -> Workspace:
        check_workspace_name(spec.name)
        images.check_name(spec.image or self._keepers.worker_image)
        volume = await self._volume_of(spec)
        if volume not in self._open:
            self._open[volume] = RemoteWorkspace(
                volume, spec, self._keepers, self._supplies, self._allowed
            )
        self._open[volume].spec = spec
        return self._open[volume]

    async def discard(self, name: str) -> None:
        check_workspace_name(name)
        for volume in (Volume(name), Volume(name, self._replica)):
            if workspace := self._open.pop(volume, None):
                await workspace.release()
            await self._cluster.delete("persistentvolumeclaims", volume.name)
            await self._keepers.evict(volume)

    async def workspaces(self) -> Sequence[str]:
        shared_or_ours = {"labelSelector": f"{REPLICA_LABEL} in (,{self._replica})"}
        claims = await self._cluster.find("persistentvolumeclaims", shared_or_ours)
        live = (c["metadata"] for c in claims if "deletionTimestamp" not in c["metadata"])
        return sorted({each["annotations"][WORKSPACE_NOTE] for each in live})

    async def close(self) -> None:
        await end(self._tidying)
        await asyncio.gather(*(workspace.release() for workspace in self._open.values()))
        await self._cluster.close()

    async def _volume_of(self, spec: WorkspaceSpec) -> Volume:
        """A base workspace is locked only within a process, so each replica has its own."""
        shared, own = Volume(spec.name), Volume(spec.name, self._replica)
        if own in self._open:
            return own
        if not spec.fills_cache:
            return shared
        # A name keeps its files, whatever it is opened as later.
        exists = await self._cluster.find("persistentvolumeclaims", named(shared.name))
        return shared if exists else own


async def _tidy(keepers: Keepers) -> None:
    await keepers.replica.renew()
    await keepers.replica.bury_others()
    await keepers.sweep()


async def _keep_tidy(keepers: Keepers) -> None:
    while True:
        await asyncio.sleep(RENEW_SECONDS)
        try:
            await _tidy(keepers)
        except Unavailable as error:
            log.warning("cluster_not_tidied", error=str(error))
