"""This replica's name, and a lease that owns the volumes which are its alone."""

import contextlib
import secrets
from datetime import UTC, datetime, timedelta
from pathlib import Path

from kraftbot.sandbox.kubernetes.cluster import Cluster, labelled
from kraftbot.sandbox.kubernetes.manifests import REPLICA_LABEL, Object, reference

RENEW_SECONDS = 600
_GONE_AFTER = timedelta(hours=6)


class Replica:
    def __init__(self, cluster: Cluster, root: Path) -> None:
        self._cluster = cluster
        self.id = _remembered_id(root / "replica")

    async def renew(self) -> Object:
        """Returns the reference by which the lease owns a volume."""
        name = f"kraft-replica-{self.id}"
        fresh = {"spec": {"renewTime": datetime.now(UTC).isoformat(timespec="microseconds")}}
        metadata = {"name": name, "labels": {REPLICA_LABEL: self.id}}
        while not (lease := await self._cluster.patch("leases", name, fresh)):
            await self._cluster.create("leases", {"metadata": metadata, **fresh})
        return reference("coordination.k8s.io/v1", "Lease", lease)

    async def bury_others(self) -> None:
        """Kubernetes then deletes the volumes of the replicas that are long gone."""
        for lease in await self._cluster.find("leases", labelled(REPLICA_LABEL)):
            if datetime.fromisoformat(lease["spec"]["renewTime"]) < datetime.now(UTC) - _GONE_AFTER:
                await self._cluster.delete("leases", lease["metadata"]["name"])


def _remembered_id(file: Path) -> str:
    """It lasts as long as the replica's disk, and so as its notes on what those volumes hold."""
    with contextlib.suppress(FileNotFoundError):
        if known := file.read_text():
            return known
    file.write_text(id := secrets.token_hex(6))
    return id
