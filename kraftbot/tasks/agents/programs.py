"""Lending a CLI of the server's to a sandbox, whose image need not have it, or Node."""

import re
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from kraftbot.tasks.agents.roster import Agent, CannotRun


@dataclass(frozen=True)
class Program:
    argv: tuple[str, ...]
    """Relative to the folder that holds `tools`."""
    tools: Mapping[str, Path] = field(default_factory=dict)
    loader: str = ""
    """Runs Node on the server's libraries, in an image that lacks them."""


def lend(agent: Agent, node: Path | None) -> Program:
    """Blocks."""
    file = _native(agent.program, agent.harness.native) or agent.program
    root = Path(agent.harness.folder).resolve() if agent.harness.folder else _package_of(file)
    if not file.is_relative_to(root):
        raise CannotRun("has a harness whose `folder` does not hold its `program`")
    # A file keeps its name, which some programs go by.
    name = "cli" if root.is_dir() else file.name
    inside = str(name / file.relative_to(root))
    if not _is_for_node(file):
        return Program((inside,), {name: root})
    if node is None:
        raise CannotRun(f"needs Node to run {file.name}, and the server's PATH has none")
    libraries = _libraries(node)
    loader = next((library for library in libraries if library.startswith("ld-")), "")
    return Program(("node", inside), {name: root, "node": node, **libraries}, loader)


def _native(launcher: Path, pattern: str) -> Path | None:
    """Looked for where Node would: in the launcher's package, then beside it."""
    if not pattern or "node_modules" not in launcher.parts:
        return None
    folders = (parent / "node_modules" for parent in launcher.parents)
    return next((found.resolve() for f in folders for found in sorted(f.glob(pattern))), None)


def _package_of(file: Path) -> Path:
    """No more than that: the folders around it may hold the operator's credentials."""
    package = re.match(r".*/node_modules/(?:@[^/]+/)?[^/]+", str(file))
    return Path(package[0]) if package else file


def _is_for_node(file: Path) -> bool:
    with file.open("rb") as opened:
        return bool(re.match(rb"#!.*\bnode\b", opened.read(128)))


@cache
def _libraries(binary: Path) -> dict[str, Path]:
    try:
        listing = subprocess.run(["ldd", binary], capture_output=True, text=True, check=False)
    except FileNotFoundError:
        return {}
    return {Path(path).name: Path(path) for path in re.findall(r"(/\S+) \(0x", listing.stdout)}
