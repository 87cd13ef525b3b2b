"""Where an isolated task finds its folders. The places never vary, so a venv keeps working."""

from pathlib import Path
from typing import NamedTuple

from kraftbot.sandbox.protocol import Paths
from kraftbot.sandbox.runner import Job, View

PROXY_PORT = 47128
ENDPOINT_PORT = 47129
PROXY = f"http://127.0.0.1:{PROXY_PORT}"
INSIDE = View(
    Paths(
        tree="/kraft/tree",
        home="/kraft/home",
        inputs="/kraft/inputs",
        result="/kraft/result/result.json",
        tools="/kraft/tools",
        endpoint=f"http://127.0.0.1:{ENDPOINT_PORT}",
    ),
    objects="/kraft/objects",
    tmp="/tmp",
)


class Mount(NamedTuple):
    source: Path
    target: str
    writable: bool = False


def task_mounts(job: Job) -> list[Mount]:
    folders, paths = job.folders, INSIDE.paths
    objects = folders.mirror / "objects"
    return [
        Mount(folders.run / "tmp", INSIDE.tmp, writable=True),
        Mount(folders.tree, paths.tree, writable=True),
        Mount(folders.home, paths.home, writable=True),
        Mount(folders.run / "result", str(Path(paths.result).parent), writable=True),
        Mount(folders.run / "inputs", paths.inputs),
        Mount(objects, INSIDE.objects),
        *(Mount(borrowed, str(borrowed)) for borrowed in _alternates(objects)),
        *(Mount(tool.resolve(), f"{paths.tools}/{n}") for n, tool in job.command.tools.items()),
    ]


def _alternates(objects: Path) -> list[Path]:
    """The mirror of a local checkout may borrow that checkout's objects."""
    try:
        lines = (objects / "info/alternates").read_text().splitlines()
    except FileNotFoundError:
        return []
    borrowed = [Path(line) for line in lines if line.startswith("/") and Path(line).is_dir()]
    return [found for path in borrowed for found in (path, *_alternates(path))]
