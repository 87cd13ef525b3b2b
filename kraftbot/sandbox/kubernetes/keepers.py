"""Starting and ending the pod that keeps a workspace."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass

from kraftbot.errors import Unavailable
from kraftbot.git.blocking import uninterrupted
from kraftbot.sandbox.kubernetes import manifests, pods
from kraftbot.sandbox.kubernetes.cluster import Cluster, labelled, named
from kraftbot.sandbox.kubernetes.keeper import START_SECONDS
from kraftbot.sandbox.kubernetes.link import Link
from kraftbot.sandbox.kubernetes.manifests import VOLUME_LABEL, Object, Volume
from kraftbot.sandbox.kubernetes.replica import Replica
from kraftbot.sandbox.kubernetes.settings import ClusterSettings
from kraftbot.sandbox.kubernetes.stream import linked
from kraftbot.sandbox.kubernetes.tasks import Tasks

_END_SECONDS = 60


@dataclass(frozen=True)
class Keeper:
    link: Link
    tasks: Tasks


@dataclass(frozen=True)
class Keepers:
    cluster: Cluster
    replica: Replica
    settings: ClusterSettings
    worker_image: str

    @contextlib.asynccontextmanager
    async def started(self, volume: Volume) -> AsyncIterator[Keeper]:
        """Whoever had the volume loses it: the caller has the item, so theirs is stale work."""
        await self.evict(volume)
        await self._claim(volume)
        async with contextlib.AsyncExitStack() as stack:
            await uninterrupted(self._create(volume, stack))
            pod = await self._running(volume)
            stream = await self.cluster.execute(volume.name, manifests.KEEPER)
            link = await stack.enter_async_context(linked(stream, volume.name))
            await link.call("open_canary")
            yield Keeper(link, Tasks(self.cluster, link, volume, pod))

    async def evict(self, volume: Volume) -> None:
        """Delete the volume's pods, and wait until their node says that they have ended."""
        selector = labelled(VOLUME_LABEL, volume.name)
        if not (found := await self.cluster.find("pods", selector)):
            return
        for pod in found:
            await self._delete(pod)
        try:
            async with asyncio.timeout(_END_SECONDS):
                await self.cluster.until("pods", selector, lambda left: not left)
        except TimeoutError:
            raise Unavailable(f"The pods of {volume.name} have not ended yet.") from None

    async def sweep(self) -> None:
        """Delete the keepers that ended by themselves, because their replica had died."""
        ended = {**labelled(VOLUME_LABEL), "fieldSelector": "status.phase=Succeeded"}
        for pod in await self.cluster.find("pods", ended):
            if pod["metadata"]["name"] == pod["metadata"]["labels"][VOLUME_LABEL]:
                await self._delete(pod)

    async def _claim(self, volume: Volume) -> None:
        owner = await self.replica.renew() if volume.replica else None
        manifest = manifests.claim(volume, self.settings, owner)
        while not await self.cluster.create("persistentvolumeclaims", manifest):
            found = await self.cluster.find("persistentvolumeclaims", named(volume.name))
            if found and "deletionTimestamp" not in found[0]["metadata"]:
                return
            # A discarded one keeps its name for a moment.
            await asyncio.sleep(0.5)

    async def _create(self, volume: Volume, stack: contextlib.AsyncExitStack) -> None:
        pod = await self.cluster.create("pods", manifests.keeper_pod(volume, self.worker_image))
        if pod is None:
            raise Unavailable(f"Another replica has just taken {volume.name}.")
        stack.push_async_callback(self._let_go, pod)

    async def _running(self, volume: Volume) -> Object:
        try:
            async with asyncio.timeout(START_SECONDS):
                return await self.cluster.until("pods", named(volume.name), pods.running)
        except TimeoutError:
            why = pods.why_pending(await self.cluster.find("pods", named(volume.name)))
            raise Unavailable(f"The pod {volume.name} did not start: {why}") from None

    async def _let_go(self, pod: Object) -> None:
        # If this fails, the pod ends by itself.
        with contextlib.suppress(Unavailable):
            await uninterrupted(self._delete(pod))

    async def _delete(self, pod: Object) -> None:
        await self.cluster.delete("pods", pod["metadata"]["name"], pod["metadata"]["uid"])
