"""What holds of an image's name, whoever pulls it. No I/O."""

import re

from kraftbot.sandbox.protocol import SandboxMissing

_NAME = re.compile(r"[a-z0-9][A-Za-z0-9_.:/@-]*")
# How engines word a pull that can never succeed, when they do not say so by status.
_NO_SUCH_IMAGE = ("not found", "unknown", "denied", "unauthorized", "invalid reference", "404")


def check_name(image: str) -> None:
    if not _NAME.fullmatch(image) or ".." in image:
        raise SandboxMissing(f"{image!r} is not the name of an image.")


def may_pull(image: str, worker_image: str) -> bool:
    # Under a bare name, a registry would give us a stranger's worker image.
    return image != worker_image or "/" in image


def is_absent(complaint: str) -> bool:
    """Whether a pull that failed with these words is not worth another try."""
    return any(words in complaint.lower() for words in _NO_SUCH_IMAGE)
