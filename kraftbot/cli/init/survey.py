"""Finding the ecosystems of a repository."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from kraftbot.cli.init import go, node, python, rust
from kraftbot.cli.init.parts import Part
from kraftbot.cli.init.project import Project

ECOSYSTEMS: dict[Sequence[str], Callable[[Project], Part]] = {
    python.MARKERS: python.survey,
    node.MARKERS: node.survey,
    go.MARKERS: go.survey,
    rust.MARKERS: rust.survey,
}
_NO_PROJECTS = ("doc", "example", "test", "bench", "fuzz", "fixture", "sample")


def survey(root: Path) -> list[Part]:
    """Each ecosystem at the root, or else in the folders right under it. Some have no checks."""
    return list(_parts(Project(root)))


def _parts(top: Project) -> Iterator[Part]:
    below = {file.partition("/")[0] for file in top.files if "/" in file}
    folders = sorted(name for name in below if not name.startswith((".", *_NO_PROJECTS)))
    for markers, survey_one in ECOSYSTEMS.items():
        if top.has(*markers):
            yield survey_one(top)
            continue
        for folder in folders:
            if (project := Project(top.root / folder)).has(*markers):
                yield replace(survey_one(project), folder=folder)
