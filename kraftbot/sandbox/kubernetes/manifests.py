"""The objects that we ask for. No I/O."""

import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from kraftbot.sandbox import images
from kraftbot.sandbox.kubernetes.keeper import ALIVE, VOLUME, canary
from kraftbot.sandbox.kubernetes.settings import ClusterSettings
from kraftbot.sandbox.launcher import CANARY
from kraftbot.sandbox.protocol import MIB
from kraftbot.sandbox.runner import digest

Object = dict[str, Any]

KEEPER = ("/opt/kraftbot/bin/python", "-I", "-m", "kraftbot.sandbox.kubernetes.keeper")
VOLUME_LABEL = "kraftbot/volume"
REPLICA_LABEL = "kraftbot/replica"
WORKSPACE_NOTE = "kraftbot/workspace"
POLICY_SECONDS = 10
"""For the network plugin to apply the NetworkPolicy to a task's pod."""

_USER = 10001
# The keeper renews the file while it hears from the server, so a dead replica's pod ends itself.
_WHILE_ALIVE = f"trap exit TERM; while sleep 60 & wait; rm {ALIVE}; do :; done"
_KEEPER_RESOURCES = {"requests": {"cpu": "50m", "memory": "128Mi"}, "limits": {"memory": "2Gi"}}
_TASK_MEMORY_REQUEST = 1024 * MIB


@dataclass(frozen=True)
class Volume:
    workspace: str
    replica: str | None = None
    """Set if it is one replica's alone."""

    @property
    def name(self) -> str:
        """Of the claim, and of the keeper's pod too, so that there is never a second."""
        readable = re.sub(r"[^a-z0-9]+", "-", self.workspace.lower())[:40]
        return f"kraft-{readable}-{digest((self.workspace, self.replica))}"


@dataclass(frozen=True)
class TaskMount:
    folder: str
    """Relative to the volume."""
    target: str
    writable: bool


def claim(volume: Volume, settings: ClusterSettings, owner: Object | None) -> Object:
    metadata = _metadata(volume.name, volume, owner)
    metadata["labels"][REPLICA_LABEL] = volume.replica or ""
    metadata["annotations"] = {WORKSPACE_NOTE: volume.workspace}
    spec = {
        "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": f"{settings.volume_gb}Gi"}},
        "storageClassName": settings.storage_class,
    }
    return {"metadata": metadata, "spec": spec}


def keeper_pod(volume: Volume, worker_image: str) -> Object:
    container = {
        **_image(worker_image, worker_image),
        "command": ["sh", "-c", _WHILE_ALIVE],
        "resources": _KEEPER_RESOURCES,
        "volumeMounts": [
            {"name": "workspace", "mountPath": str(VOLUME)},
            {"name": "tmp", "mountPath": "/tmp"},
        ],
    }
    spec = _pod_spec(volume, container)
    spec["volumes"].append({"name": "tmp", "emptyDir": {}})
    # Only a new volume needs it, and otherwise the kubelet would go over every file each time.
    spec["securityContext"] |= {"fsGroup": _USER, "fsGroupChangePolicy": "OnRootMismatch"}
    return {"metadata": _metadata(volume.name, volume, None), "spec": spec}


def task_pod(
    volume: Volume,
    keeper: Object,
    image: str | None,
    argv: Sequence[str],
    mounts: Sequence[TaskMount],
    memory_bytes: int,
) -> Object:
    """The command and its environment are not here: the launcher reads them from the volume."""
    worker_image = keeper["spec"]["containers"][0]["image"]
    addresses = [each["ip"] for each in keeper["status"]["podIPs"]]
    memory = max(memory_bytes, 32 * MIB)
    container = {
        **_image(image or worker_image, worker_image),
        "command": [*argv, CANARY, str(POLICY_SECONDS), str(canary.PORT), *addresses],
        "workingDir": "/",
        "env": [{"name": "LD_PRELOAD", "value": ""}],
        "resources": {
            "requests": {"memory": str(min(memory, _TASK_MEMORY_REQUEST))},
            "limits": {"memory": str(memory)},
        },
        "volumeMounts": [
            {
                "name": "workspace",
                "subPath": m.folder,
                "mountPath": m.target,
                "readOnly": not m.writable,
            }
            for m in mounts
        ],
    }
    spec = _pod_spec(volume, container) | {"affinity": _beside(keeper)}
    name = f"{volume.name}-{secrets.token_hex(4)}"
    return {"metadata": _metadata(name, volume, reference("v1", "Pod", keeper)), "spec": spec}


def reference(api: str, kind: str, owner: Object) -> Object:
    """What has this among its owners is deleted with it."""
    name, uid = owner["metadata"]["name"], owner["metadata"]["uid"]
    return {"apiVersion": api, "kind": kind, "name": name, "uid": uid}


def _metadata(name: str, volume: Volume, owner: Object | None) -> Object:
    owners = [owner] if owner else []
    return {"name": name, "labels": {VOLUME_LABEL: volume.name}, "ownerReferences": owners}


def _image(image: str, worker_image: str) -> Object:
    policy = "IfNotPresent" if images.may_pull(image, worker_image) else "Never"
    return {"image": image, "imagePullPolicy": policy}


def _pod_spec(volume: Volume, container: Object) -> Object:
    """Within the `restricted` Pod Security Standard."""
    confined = {
        "name": "main",
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
    }
    return {
        "containers": [container | confined],
        "volumes": [{"name": "workspace", "persistentVolumeClaim": {"claimName": volume.name}}],
        "restartPolicy": "Never",
        # At 0, a deleted pod would vanish before its processes had.
        "terminationGracePeriodSeconds": 1,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": _USER,
            "runAsGroup": _USER,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    }


def _beside(keeper: Object) -> Object:
    """Not `nodeName`, with which a full node would fail the pod rather than keep it waiting."""
    node = {"key": "metadata.name", "operator": "In", "values": [keeper["spec"]["nodeName"]]}
    required = {"nodeSelectorTerms": [{"matchFields": [node]}]}
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}
