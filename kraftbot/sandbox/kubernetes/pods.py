"""What a pod's status means for the work in it. No I/O."""

import re

from kraftbot.errors import Unavailable
from kraftbot.sandbox import images
from kraftbot.sandbox.kubernetes.manifests import Object
from kraftbot.sandbox.protocol import SandboxMissing

_NEVER_PULLED = ("InvalidImageName", "ErrImageNeverPull")
_NOT_PULLED = ("ErrImagePull", "ImagePullBackOff")
_KILLED = 137
# The kubelet's three ways to say so. A node that is short of storage is put in other words.
_OVER_OWN_STORAGE = re.compile(
    "ephemeral local storage usage exceeds|exceeded its local ephemeral storage|Usage of EmptyDir"
)


def running(found: list[Object]) -> Object | None:
    """The pod, once it runs. Raises if it never will."""
    state = _state(found)
    if "terminated" in state:
        raise Unavailable(f"The workspace's pod ended: {_last_words(state['terminated'])}")
    return found[0] if "running" in state and found[0]["status"].get("podIPs") else None


def ended(found: list[Object]) -> Object | None:
    """How the pod ended, once it has. Raises unless that was its own doing."""
    status = found[0]["status"] if found else {}
    if status.get("reason") == "Evicted" and _OVER_OWN_STORAGE.search(status.get("message", "")):
        return _ending(_KILLED, status, out_of_storage=True)
    ending = _state(found).get("terminated")
    if ending is None:
        return None
    if ending["exitCode"] == _KILLED and ending.get("reason") != "OOMKilled":
        # An eviction's reason may come only with the pod's last phase.
        if status.get("phase") != "Failed":
            return None
        raise Unavailable("The task's pod was stopped from outside.")
    return _ending(ending["exitCode"], ending)


def why_pending(found: list[Object]) -> str:
    unmet = (c.get("message") for pod in found for c in pod["status"].get("conditions", ()))
    return next(filter(None, unmet), "no reason was given")


def _ending(code: int, told: Object, *, out_of_storage: bool = False) -> Object:
    return {
        "code": code,
        "out_of_memory": told.get("reason") == "OOMKilled",
        "out_of_storage": out_of_storage,
        "said": _last_words(told).strip(),
    }


def _state(found: list[Object]) -> Object:
    if not found or "deletionTimestamp" in found[0]["metadata"]:
        raise Unavailable("A pod of the workspace was deleted from outside.")
    status = found[0]["status"]
    # Only the cluster gives the pod as a whole a reason: an eviction, or a node's shutdown.
    if "reason" in status:
        raise Unavailable(f"A pod of the workspace was stopped: {status.get('message')}")
    state: Object = next((c["state"] for c in status.get("containerStatuses", ())), {})
    _check_image(found[0]["spec"]["containers"][0]["image"], state.get("waiting", {}))
    return state


def _check_image(image: str, waiting: Object) -> None:
    reason, message = waiting.get("reason"), waiting.get("message", "")
    # A kubelet may put "code = Unknown" before any cause, which is not the registry's "unknown".
    is_absent = images.is_absent(message.rpartition("desc = ")[2])
    if reason in _NEVER_PULLED or (reason in _NOT_PULLED and is_absent):
        raise SandboxMissing(
            f"The cluster has no image {image!r}. Check its name and its registry: {message}"
        )
    if reason in _NOT_PULLED:
        raise Unavailable(f"The image {image!r} could not be pulled: {message}")


def _last_words(ending: Object) -> str:
    return str(ending.get("message") or ending.get("reason"))[-500:]
