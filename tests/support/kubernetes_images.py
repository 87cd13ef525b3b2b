"""The images of the tests' cluster, as an archive that containerd can import."""

import compileall
import hashlib
import io
import json
import platform
import shutil
import tarfile
from pathlib import Path

import structlog

import kraftbot
from kraftbot.sandbox.kubernetes.manifests import KEEPER
from tests.support.docker import IMAGE
from tests.support.kubernetes_node import PAUSE

WORKER = "localhost/kraftbot-worker:latest"
"""`IMAGE`, with as much of kraftbot as a keeper imports."""
ROOTFS = Path(__file__).parents[2] / ".tools/image.tar"

_PACKAGES = "usr/lib/python3/dist-packages"
_ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]


def write_images(folder):
    code = _code_layer(folder)
    images = {
        PAUSE: ([ROOTFS], {"Entrypoint": ["/usr/bin/sleep", "infinity"]}),
        IMAGE: ([ROOTFS], {"Env": ["PATH=/opt/own/bin:/usr/bin", "OWN=the image's"]}),
        WORKER: ([ROOTFS, code], {"Env": ["PATH=/usr/bin"]}),
    }
    digests = {layer: _digest(layer) for layer in (ROOTFS, code)}
    manifest = []
    with tarfile.open(folder / "images.tar", "w") as archive:
        for layer in digests:
            archive.add(layer, layer.name)
        for number, (name, (layers, config)) in enumerate(images.items()):
            rootfs = {"type": "layers", "diff_ids": [digests[layer] for layer in layers]}
            facts = {"os": "linux", "architecture": _ARCHITECTURE, "rootfs": rootfs}
            _add_json(archive, f"{number}.json", {**facts, "config": config})
            names = [layer.name for layer in layers]
            manifest.append({"Config": f"{number}.json", "RepoTags": [name], "Layers": names})
        _add_json(archive, "manifest.json", manifest)


def _code_layer(folder):
    for package in (kraftbot, structlog):
        shutil.copytree(Path(package.__file__).parent, folder / "code" / package.__name__)
    for used in ("kraftbot/sandbox", "kraftbot/git", "structlog"):
        compileall.compile_dir(folder / "code" / used, quiet=2)
    with tarfile.open(folder / "code.tar", "w") as layer:
        layer.add(folder / "code", _PACKAGES)
        python = tarfile.TarInfo(KEEPER[0].lstrip("/"))
        python.type, python.linkname = tarfile.SYMTYPE, "/usr/bin/python3"
        layer.addfile(python)
    return folder / "code.tar"


def _digest(path):
    with path.open("rb") as file:
        return f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"


def _add_json(archive, name, value):
    entry, content = tarfile.TarInfo(name), json.dumps(value).encode()
    entry.size = len(content)
    archive.addfile(entry, io.BytesIO(content))
